"""Each variant of the edge in the benchmark runs what its name says."""

import json
import shlex
import subprocess
import sys
import sysconfig

import pytest

from bench.proxies import variants
from bench.proxies.testbed import ROOT, BenchError
from bench.proxies.variants import at_revision, edge_variant, on_pgo_python

ABI = sysconfig.get_config_var("SOABI")
OLD_EDGE = {
    "edge/__init__.py": "",
    "edge/logins/cache.py": "TTL_SECONDS = 5",
    "edge/cli/main.py": "from edge.logins.cache import TTL_SECONDS\n"
    "def main(arguments, prog_name): print('old', arguments[0], TTL_SECONDS)",
    "static/index.html": "",
}
# Run in a separate process, because `Testbed` pins its process to one core.
STILL_CACHED = """
from contextlib import ExitStack
from dataclasses import replace
from bench.proxies.testbed import EDGE, Testbed
from bench.proxies.load import requests_per_cpu_second
from bench.proxies.variants import NO_CACHE

with ExitStack() as stack:
    testbed = Testbed(stack)
    for proxy in (NO_CACHE, replace(EDGE, login_ttl=0)):
        with testbed.start(proxy) as running:
            requests_per_cpu_second(testbed, running, "/v1/small", testbed.content.small, 3)
            print(proxy.name)
"""


@pytest.fixture
def repository(tmp_path, monkeypatch):
    root = tmp_path / "a checkout"
    for name, text in OLD_EDGE.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    git = ["git", "-c", "user.name=a", "-c", "user.email=a@example.com", "-c", "commit.gpgsign=false"]
    for arguments in (["init"], ["add", "."], ["commit", "-m", "old"]):
        subprocess.run([*git, *arguments], cwd=root, check=True, capture_output=True)
    monkeypatch.setattr(variants, "ROOT", root)
    return root


def run(proxy):
    return subprocess.run(shlex.split(proxy.command), cwd=ROOT, capture_output=True, text=True)


def test_a_revision_runs_its_committed_code_and_not_the_installed_edge(repository, tmp_path):
    (repository / "edge/cli/main.py").write_text("raise SystemExit('not committed')")
    assert run(at_revision("HEAD", tmp_path)).stdout == "old serve 5\n"


def test_a_revision_that_git_lacks_is_explained(repository, tmp_path):
    with pytest.raises(BenchError, match=r"git has no commit d4ce075 .* `git fetch --unshallow`"):
        at_revision("d4ce075", tmp_path)


def test_a_folder_without_an_edge_does_not_fall_back_to_the_installed_one(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    assert f"not from {tmp_path}" in run(edge_variant("empty", tmp_path)).stderr


def test_the_ttl_of_a_login_can_be_zero(repository):
    assert run(edge_variant("uncached", repository, login_ttl=0)).stdout == "old serve 0\n"


def fake_python(folder, output):
    path = folder / "python"
    path.write_text(f"#!/bin/sh\necho {shlex.quote(json.dumps(output))}\n")
    path.chmod(0o755)
    return path


def test_the_pgo_row_runs_that_python_and_names_its_version(tmp_path):
    python = fake_python(tmp_path, ["3.11.99", ABI, "'--with-lto' '--enable-optimizations'"])
    proxy = on_pgo_python(python)
    assert proxy.login_check.endswith("Python 3.11.99 with PGO")
    assert "3.11.99" in run(proxy).stdout


REFUSED = {
    "no PGO": (["3.11.7", ABI, "'--enable-shared'"], "not configured with --enable-optimizations"),
    "another minor version": (["3.9.1", "cpython-39", "--enable-optimizations"], "is cpython-39, but"),
    "not a Python": ("hello", "no working Python"),
}


@pytest.mark.parametrize("output,message", REFUSED.values(), ids=REFUSED)
def test_an_unsuitable_python_is_refused(tmp_path, output, message):
    with pytest.raises(BenchError, match=message):
        on_pgo_python(fake_python(tmp_path, output))


@pytest.mark.system
def test_the_row_without_a_cache_checks_every_request_or_ends_the_run():
    ran = subprocess.run([sys.executable, "-c", STILL_CACHED], cwd=ROOT, capture_output=True, text=True)
    assert ran.stdout == "edge-no-cache\n", ran.stderr
    assert "edge: expected a login check for each request" in ran.stderr
