"""The `check` command, which needs no browser and no network.

Its stages are types, tests, bundle and freshness (whether the committed files equal a new build).
"""

import gzip
import re
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from frontend_build.bundle import CORE, REBUILD, STATIC, Files, build_files, committed_files, differences
from frontend_build.project import BuildError, Project

MAX_GZIPPED_BYTES = 100 * 1024

# Each tsconfig lists only its entry points, so tsc checks exactly the files that they import.
_TSCONFIGS = {
    "tsconfig.json": "correct the type errors above.",
    "tsconfig.core.json": "correct the errors above. The core may use only ES2023: no DOM, Node or timers.",
}
# tsc accepts these APIs as ES2023, but the CLI's JavaScript engine (QuickJS) has no locale data.
_UNPORTABLE = re.compile(r"\bIntl\.\w+|\.toLocale\w+|\.localeCompare")


@dataclass(frozen=True, slots=True)
class Stage:
    name: str
    ok: bool
    detail: str
    seconds: float


def run_check(project: Project) -> Iterator[Stage]:
    """Run every stage, so that one run shows all that is wrong."""
    built: Files = {}
    with ThreadPoolExecutor() as pool:
        types = pool.submit(_stage, "types", lambda: check_types(project))
        tests = pool.submit(_stage, "tests", lambda: run_tests(project))
        bundle = _stage("bundle", lambda: _bundle(project, built))
        yield types.result()
        yield tests.result()
    yield bundle
    yield _stage("freshness", lambda: check_freshness(project, built))


def _stage(name: str, run: Callable[[], str]) -> Stage:
    started = time.monotonic()
    try:
        ok, detail = True, run()
    except BuildError as error:
        ok, detail = False, str(error)
    return Stage(name, ok, detail, time.monotonic() - started)


def check_types(project: Project) -> str:
    for config, fix in _TSCONFIGS.items():
        project.run("tsc", "--project", config, "--pretty", "false", fix=fix)
    # tsc has no option that forbids an explicit `any`; Biome finds it in the syntax tree.
    project.run(
        "biome",
        *("lint", "--only=suspicious/noExplicitAny", "--only=suspicious/noTsIgnore", "--colors=off"),
        *("--error-on-warnings", "workbench"),
        fix="replace each explicit `any` with a real type or `unknown`, and remove each @ts-ignore.",
    )
    return "strict, with no explicit any"


def run_tests(project: Project) -> str:
    sources = sorted([*project.workbench.rglob("*.test.ts"), *project.workbench.rglob("*.test.tsx")])
    if not sources:
        raise BuildError("No tests were found.", "add a *.test.ts file under frontend_build/workbench/.")
    # Node 20 cannot run TypeScript, so each test is bundled first.
    with tempfile.TemporaryDirectory() as scratch:
        project.run(
            "esbuild",
            *sources,
            *("--bundle", "--platform=node", "--format=esm", "--sourcemap=inline", "--log-level=warning"),
            *("--tsconfig=tsconfig.json", "--loader:.css=empty", "--out-extension:.js=.mjs"),
            *("--outbase=workbench", f"--outdir={scratch}"),
            fix="correct the test named above.",
        )
        report = project.run(
            "node",
            *("--enable-source-maps", "--test", "--test-reporter=./reporter.mjs"),
            *sorted(Path(scratch).rglob("*.mjs")),
            fix="make the tests above pass.",
        )
    empty = re.findall(r"^empty: .*?([^/\\]+)\.mjs$", report, re.MULTILINE)
    if empty:
        raise BuildError(f"No tests ran in {', '.join(empty)}.", "add a test there, or delete the file.")
    return f"{report.strip()} in {len(sources)} files"


def _bundle(project: Project, built: Files) -> str:
    built |= build_files(project)
    if unportable := _UNPORTABLE.search(built[CORE].decode()):
        raise BuildError(
            f"The core uses {unportable[0]}, which differs between the browser and the CLI's engine.",
            "return plain values from the core, and format them in the workbench.",
        )
    size = sum(len(gzip.compress(content)) for name, content in built.items() if name.startswith(STATIC))
    if size > MAX_GZIPPED_BYTES:
        raise BuildError(
            f"The page is {size / 1024:.1f} KiB gzipped; the limit is {MAX_GZIPPED_BYTES // 1024} KiB.",
            "drop or replace the dependency that made it grow.",
        )
    return f"{len(built)} files; the page is {size / 1024:.1f} KiB gzipped"


def check_freshness(project: Project, built: Files) -> str:
    if not built:
        raise BuildError("There is no build to compare with.", "make the bundle stage pass first.")
    if stale := differences(built, committed_files(project)):
        raise BuildError(
            "\n".join(["The committed files are not what the source builds:", *stale]),
            f"{REBUILD}. Make changes in frontend_build/workbench/, never in built files.",
        )
    return "the committed files equal the build"
