"""The docs' commands run, their flags exist, and their links lead somewhere."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import click
import pytest

from tests.commands import PROGRAMS, commands, options
from tests.policies.test_pull_requests import ELSEWHERE, run_workflow
from tests.rig import Demo
from tests.test_packaging import ROOT, copy_of_checkout

PAGES = {str(page.relative_to(ROOT)): page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}
FENCE = re.compile(r"(?ms)^```(\w*)\n(.*?)^```$")


def blocks(page, *languages):
    return [code for language, code in FENCE.findall(page.read_text("utf-8")) if language in languages]


def pages_with(language):
    return [name for name, page in PAGES.items() if blocks(page, language)]


def prose(page):
    return FENCE.sub("", page.read_text("utf-8"))


def run_page(name, clone, **more):
    """Run a page's `sh` blocks as one script, and return all that it prints."""
    env = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "HOME": str(clone.parent)}
    for who in ("AUTHOR", "COMMITTER"):
        env |= {f"GIT_{who}_NAME": "engineer", f"GIT_{who}_EMAIL": "engineer@lab.test"}
    command = [shutil.which("bash"), "-exo", "pipefail", "-c", "\n".join(blocks(PAGES[name], "sh"))]
    env |= {"LANG": "C.UTF-8"} | more
    done = subprocess.run(command, cwd=clone, env=env, stdin=subprocess.DEVNULL, capture_output=True)
    assert done.returncode == 0, (done.stdout[-1000:] + done.stderr[-2000:]).decode(errors="replace")
    return (done.stdout + done.stderr).decode(errors="replace")


@pytest.mark.system
@pytest.mark.parametrize("name", pages_with("sh"))
def test_a_pages_commands_run_in_order(name, tmp_path):
    clone = copy_of_checkout(tmp_path / "clone")
    env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "HWLAB_EDGE_PACE": "0.05", "LANG": "C.UTF-8"}
    with Demo(tmp_path / "data", env=env) as demo:
        lab = {"HWLAB_RUNTIME_WEB_URL": demo.url, "HWLAB_API_KEY": demo.users[0].api_key}
        run_page(name, clone, HWLAB_EDGE_PACE="0.05", **lab)


@pytest.mark.system
def test_the_first_policy_prints_what_its_page_shows_and_the_workflow_fails_its_pull_request(tmp_path):
    page, clone = "docs/first-policy.md", copy_of_checkout(tmp_path / "clone")
    printed = run_page(page, clone)
    shown = "".join(blocks(PAGES[page], "text")).splitlines()
    assert shown and [line for line in shown if line not in printed] == []
    copied = clone / "my-lab/.github/workflows/policy.yml"
    assert run_workflow(copied, clone / "my-lab", **ELSEWHERE) == ["Base tests", "Diff"]
    assert "is broken by GET /v1/admin/x as user" in (clone / "my-lab/summary.md").read_text()


@pytest.mark.system
def test_the_readme_takes_an_engineer_from_a_url_and_a_key_to_a_reply(tmp_path):
    (code,) = (code for code in blocks(PAGES["README.md"], "shell") if code.startswith("hwlab-cli"))
    env = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "HOME": str(tmp_path)}
    with Demo(tmp_path / "data", env=env | {"HWLAB_EDGE_PACE": "0"}) as demo:
        command = [shutil.which("bash"), "-ec", code.replace("http://127.0.0.1:8080", demo.url)]
        done = subprocess.run(command, env=env, input=demo.users[0].api_key, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    # With no saved URL, `-p` would use a backend of its own, and say that its agent is scripted.
    assert "sim-f103-01" in done.stdout and "scripted" not in done.stderr


def test_the_readme_has_each_readers_first_command_on_its_first_screen():
    screen = "\n".join(PAGES["README.md"].read_text("utf-8").splitlines()[:35]).partition("![")[0]
    for command in ("make run", "make test", "hwlab-cli", "hwlab-edge serve", "hwlab-edge policy diff"):
        assert f"\n{command} " in screen


def test_the_python_examples_run(tmp_path):
    for code in blocks(PAGES["docs/interfaces.md"], "python"):
        subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)


def command_lines(page):
    typed = [
        line for code in blocks(page, "console") for line in re.findall(r"(?m)^\$ ((?:.*\\\n)*.*)", code)
    ]
    text = "\n".join([*typed, *blocks(page, "sh", "shell"), *re.findall(r"`([^`\n]+)`", prose(page))])
    programs = "|".join(PROGRAMS)
    word = r"""(?:"[^"\n]*"|'[^'\n]*'|[^\s"'|;&#<>()\\])+"""
    return re.findall(rf"(?<![\w/.-])(?:{programs})(?: +{word})+", text.replace("\\\n", " "))


@pytest.mark.parametrize("name", PAGES)
def test_every_command_and_flag_exists(name):
    known = commands()
    for line in command_lines(PAGES[name]):
        command, *words = shlex.split(line)
        while words and f"{command} {words[0]}" in known:
            command += f" {words.pop(0)}"
        if isinstance(known[command], click.Group) and words:
            assert not re.fullmatch("[a-z][a-z-]*", words[0]), line
        flags = {"--help", *(flag for option in options(known[command]) for flag in option.opts)}
        assert {word.partition("=")[0] for word in words if re.match("--[a-z]", word)} <= flags, line


@pytest.mark.parametrize("name", PAGES)
def test_every_link_leads_somewhere(name):
    text = re.sub(r"`[^`\n]*`", "", prose(PAGES[name]))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = PAGES[name].parent / path if path else PAGES[name]
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", prose(target))
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def test_every_statement_about_cloud_api_has_a_mark():
    _, _, statements = PAGES["docs/cloud-api.md"].read_text("utf-8").partition("\n## ")
    for block in statements.split("\n\n")[1:]:
        if block.startswith("|"):
            head, _, *rows = block.splitlines()
            assert head.endswith("| Mark |"), head
            marks = [row.rsplit("|", 2)[1] for row in rows]
        else:
            marks = [] if block.startswith("#") else [block]
        assert all(re.search("observed|inferred|assumed", mark) for mark in marks), block


def test_the_readme_lists_every_page():
    assert [
        name for name in PAGES if name != "README.md" and f"]({name})" not in prose(PAGES["README.md"])
    ] == []
