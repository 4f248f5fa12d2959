"""The build step through its real command, on a small project that has the real tools and configuration."""

import re
import shutil
import subprocess
import sys
from pathlib import Path
from unittest.mock import patch

import pytest
from click.testing import CliRunner

from frontend_build import __main__ as commands
from frontend_build.bundle import build_files
from frontend_build.check import check_freshness
from frontend_build.project import Project

ROOT = Path(__file__).parents[2]
WORKBENCH = "frontend_build/workbench"
TEST_HEAD = 'import assert from "node:assert";\nimport { test } from "node:test";\n'
SOURCES = {
    "index.html": '<link href="{{icon}}"><link href="{{style}}"><script src="{{script}}"></script>',
    "icon.svg": "<svg/>",
    "style.css": "p { color: red }",
    "boot.ts": 'document.title = "boot";\n',
    "main.tsx": 'import "./style.css";\nimport { two } from "./core/index.ts";\nconsole.log(<p>{two}</p>);\n',
    "core/index.ts": "export const two = 2;\n",
    "core/embedded.ts": 'import { two } from "./index.ts";\nObject.assign(globalThis, { two });\n',
    "core/two.test.ts": TEST_HEAD + 'test("adds", () => assert.equal(1 + 1, 2));\n',
}


def write(root, name, text):
    path = root / WORKBENCH / name
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a", encoding="utf-8") as file:
        file.write(text)


def run(root, command, **options):
    return subprocess.run(
        [sys.executable, "-m", "frontend_build", command], cwd=root, capture_output=True, text=True, **options
    )


def run_here(root, command):
    """The same command in this process, which saves starting Python."""
    with patch.object(commands, "PROJECT", Project(root)):
        return CliRunner().invoke(commands.main, command, catch_exceptions=False)


def build(root):
    assert (done := run_here(root, "build")).exit_code == 0, done.output


def stages(report):
    return {name: verdict for verdict, name in re.findall(r"^(ok|FAIL) +(\w+)", report, re.MULTILINE)}


def failures(root):
    """The stages that failed, and the report."""
    done = run_here(root, "check")
    failed = [name for name, verdict in stages(done.stdout).items() if verdict == "FAIL"]
    assert done.exit_code == bool(failed), done.stderr
    assert done.stdout.count("To mend it:") == len(failed)
    return failed, done.stdout


def built_files(root):
    paths = [*root.glob("static/**/*.*"), root / "edge/client/core.js"]
    return {path.relative_to(root): path.read_bytes() for path in paths}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    root = tmp_path_factory.mktemp("built")
    skipped = shutil.ignore_patterns("node_modules", "workbench", "__pycache__")
    shutil.copytree(ROOT / "frontend_build", root / "frontend_build", ignore=skipped)
    (root / "frontend_build/node_modules").symlink_to(ROOT / "frontend_build/node_modules")
    shutil.copy(ROOT / "biome.json", root)
    for name, text in SOURCES.items():
        write(root, name, text)
    run(root, "build", check=True)
    return root


@pytest.fixture
def project(built, tmp_path):
    return shutil.copytree(built, tmp_path / "项目 two", symlinks=True)


def test_a_fresh_build_passes_four_stages_and_writes_nothing(project):
    before = built_files(project)
    done = run(project, "check")
    assert list(stages(done.stdout).items()) == [(s, "ok") for s in ("types", "tests", "bundle", "freshness")]
    assert (done.returncode, built_files(project)) == (0, before)


def test_the_page_names_its_hashed_files(built):
    urls = re.findall(r'"(/assets/\w+-\w{8}\.\w+)"', (built / "static/index.html").read_text())
    assert sorted(urls) == sorted(f"/assets/{path.name}" for path in built.glob("static/assets/*"))


def test_another_folder_and_windows_line_endings_build_the_same_bytes(built, project):
    shutil.rmtree(project / "static")
    for path in (project / WORKBENCH).rglob("*.ts*"):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    build(project)
    assert built_files(project) == built_files(built)


@pytest.mark.parametrize(
    "name,text,stage,named",
    [
        ("main.tsx", "console.log(neverDefined);", "types", "neverDefined"),
        ("boot.ts", "console.log(neverDefined);", "types", "neverDefined"),
        ("main.tsx", "export const loose: any = 1;", "types", "noExplicitAny"),
        ("core/index.ts", "export type Loose = Array<any>;", "types", "noExplicitAny"),
        ("main.tsx", "// @ts-ignore\nconsole.log(neverDefined);", "types", "noTsIgnore"),
        ("core/index.ts", "setTimeout(() => {});", "types", "no DOM"),
        ("core/index.ts", "Object.assign(globalThis, { n: two.toLocaleString() });", "bundle", "toLocale"),
        ("new/deep.test.ts", TEST_HEAD + 'test("is new", () => assert.equal(1, 2));', "tests", "is new"),
        ("crash.test.ts", 'throw new Error("at import");', "tests", "at import"),
        ("broken.test.ts", 'import "./gone.ts";', "tests", "broken.test.ts"),
        ("hollow.test.ts", "export {};", "tests", "No tests ran in hollow"),
    ],
)
def test_an_error_fails_only_its_own_stage(project, name, text, stage, named):
    write(project, name, text)
    build(project)
    failed, report = failures(project)
    assert failed == [stage]
    assert named in report


def test_the_word_any_outside_a_type_is_allowed(project):
    write(project, "main.tsx", '// as any\nexport const any = ": any";\n')
    build(project)
    assert failures(project)[0] == []


@pytest.mark.parametrize("text", [None, TEST_HEAD + 'test.skip("later", () => {});'], ids=["none", "skipped"])
def test_no_tests_is_a_failure(project, text):
    (project / WORKBENCH / "core/two.test.ts").unlink()
    if text:
        write(project, "skipped.test.ts", text)
    failed, report = failures(project)
    assert failed == ["tests"]
    assert "No test" in report


def edit(path):
    path.write_bytes(path.read_bytes() + b" ")


STALE = {
    "source changed": (
        lambda root: write(root, "main.tsx", "console.log(1);"),
        "missing: static/assets/main-",
    ),
    "page edited": (lambda root: edit(root / "static/index.html"), "differs: static/index.html"),
    "style edited": (lambda root: edit(next(root.glob("static/assets/*.css"))), "differs: static/assets/"),
    "file missing": (lambda root: (root / "static/boot.js").unlink(), "missing: static/boot.js"),
    "file extra": (lambda root: (root / "static/assets/.old").touch(), "extra: static/assets/.old"),
    "core edited": (lambda root: edit(root / "edge/client/core.js"), "differs: edge/client/core.js"),
    "core missing": (lambda root: (root / "edge/client/core.js").unlink(), "missing: edge/client/core.js"),
}


@pytest.mark.parametrize("make_stale,named", STALE.values(), ids=STALE)
def test_stale_files_are_named_and_a_build_fixes_them(project, make_stale, named):
    make_stale(project)
    failed, report = failures(project)
    assert failed == ["freshness"]
    assert named in report
    assert "python -m frontend_build build" in report
    build(project)
    # The other stages have just passed, on the same source.
    fresh = build_files(Project(project))
    assert check_freshness(Project(project), fresh) == "the committed files equal the build"


def test_a_failed_build_does_not_change_the_committed_files(built, project):
    write(project, "core/embedded.ts", "const = ;")
    write(project, "main.tsx", "console.log(1);")
    done = run(project, "build")
    assert (done.returncode, built_files(project)) == (1, built_files(built))
    assert "embedded.ts" in done.stderr


def test_missing_tools_are_named(project):
    assert "install Node 20" in run(project, "build", env={"PATH": ""}).stderr
    (project / "frontend_build/node_modules").unlink()
    assert "npm ci" in run(project, "build").stderr
