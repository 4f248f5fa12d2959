"""Installed outside the checkout, the demo runs with no Node."""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.request import Request, urlopen

import pytest

from tests.rig import Demo

ROOT = Path(__file__).parents[1]


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@pytest.fixture
def clone(tmp_path):
    """A repository with the working tree's files, less those that git ignores."""
    names = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).split("\0")
    for name in filter(lambda name: (ROOT / name).is_file(), names):
        (tmp_path / "clone" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, tmp_path / "clone" / name)
    for arguments in (
        "init -q",
        "add -A",
        "-c user.name=test -c user.email=test@example.invalid commit -qm test",
    ):
        run("git", *arguments.split(), cwd=tmp_path / "clone")
    return tmp_path / "clone"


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
    shutil.rmtree(clone)
    monkeypatch.chdir(tmp_path)
    env = {"PATH": str(programs), "HOME": str(tmp_path), "HWLAB_EDGE_PACE": "0"}

    with Demo(tmp_path / "data", env=env, command=[programs / "hwlab-edge"]) as demo:
        assert urlopen(demo.url).read() == (ROOT / "static" / "index.html").read_bytes()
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
