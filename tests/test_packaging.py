"""Installed outside the checkout, the demo runs with no Node."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from urllib.request import Request, urlopen

import pytest

from tests.rig import Demo

ROOT = Path(__file__).parents[1]


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def copy_of_checkout(folder):
    """A repository with the working tree's files on `main` and `origin/main`, less those that git ignores."""
    names = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).split("\0")
    for name in filter(lambda name: (ROOT / name).is_file(), names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / name)
    setup = ("init -q -b main", "config user.name test", "config user.email test@example.invalid")
    for arguments in (*setup, "add -A", "commit -qm test", "update-ref refs/remotes/origin/main HEAD"):
        run("git", *arguments.split(), cwd=folder)
    return folder


@pytest.fixture
def clone(tmp_path):
    return copy_of_checkout(tmp_path / "clone")


@pytest.mark.system
@pytest.mark.timeout(900)
def test_make_run_starts_the_demo_in_a_new_clone(clone, tmp_path):
    env = os.environ | {"HWLAB_EDGE_PORT": "0", "HWLAB_EDGE_DATA_DIR": str(tmp_path / "data")}
    command = ["make", "run", "ARGS=", f"PYTHON={sys.executable}"]
    with subprocess.Popen(
        command, cwd=clone, env=env, stdout=subprocess.PIPE, text=True, start_new_session=True
    ) as make:
        try:
            (url,) = next(found for line in make.stdout if (found := re.findall(r"Open (\S+)", line)))
            assert urlopen(url).read() == (clone / "static" / "index.html").read_bytes()
        finally:
            os.killpg(make.pid, signal.SIGINT)


@pytest.mark.system
@pytest.mark.timeout(900)
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_installed_commands_need_no_checkout_and_no_node(clone, tmp_path, monkeypatch, source):
    package = f"git+{clone.as_uri()}"
    if source == "wheel":
        run(sys.executable, "-m", "build", "--outdir", tmp_path, clone)
        (package,) = tmp_path.glob("*.whl")
    programs = tmp_path / "venv" / "bin"
    run(sys.executable, "-m", "venv", programs.parent)
    run(programs / "pip", "install", "--quiet", package)
    page = (clone / "static" / "index.html").read_bytes()
    shutil.rmtree(clone)
    monkeypatch.chdir(tmp_path)
    env = {"PATH": str(programs), "HOME": str(tmp_path), "HWLAB_EDGE_PACE": "0"}

    with Demo(tmp_path / "data", env=env, command=[programs / "hwlab-edge"]) as demo:
        assert urlopen(demo.url).read() == page
        assert (
            b"/v1/agent/chat" in urlopen(Request(demo.url + "/help", headers={"Accept": "text/html"})).read()
        )
        env |= {"HWLAB_RUNTIME_WEB_URL": demo.url, "HWLAB_API_KEY": demo.users[0].api_key}
        assert run(programs / "hwlab-cli", "-p", "say: installed", env=env).splitlines()[-1] == "installed"
    assert "routes" in json.loads(run(programs / "hwlab-edge", "policy", "schema", env=env))["properties"]
    without_extra = subprocess.run(
        [programs / "hwlab-edge", "mitm", "--upstream", demo.url], capture_output=True, text=True, env=env
    )
    assert (without_extra.returncode, "[mitm]" in without_extra.stderr) == (1, True)
