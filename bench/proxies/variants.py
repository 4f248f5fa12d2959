"""Variants of the edge: another revision, no login cache, and a Python built with PGO."""

import json
import shlex
import subprocess
import sys
import sysconfig
from dataclasses import replace
from pathlib import Path

from bench.proxies.testbed import EDGE, ROOT, BenchError, Proxy, find

# The release that the targets are set against.
BASELINE = "d4ce075"
PGO_PYTHON = ROOT / ".tools/python-pgo/bin/python3"
_DESCRIBE = (
    "import json, platform, sysconfig;"
    "print(json.dumps([platform.python_version(), *sysconfig.get_config_vars('SOABI', 'CONFIG_ARGS')]))"
)


def edge_variant(
    name: str, source: Path = ROOT, python: str = sys.executable, login_ttl: int | None = None
) -> Proxy:
    """The edge in the folder `source`, with the packages that are installed for this Python."""
    packages = dict.fromkeys(sysconfig.get_path(kind) for kind in ("purelib", "platlib"))
    words = ["env"]
    if python != sys.executable:
        words.append(f"PYTHONPATH={':'.join(packages)}")
    words += [python, "-P", str(Path(__file__).with_name("launch.py")), str(source)]
    words.append("default" if login_ttl is None else str(login_ttl))
    return replace(
        EDGE,
        name=name,
        command=f"{shlex.join(words)} {EDGE.command.partition(' ')[2]}",
        workloads=frozenset({"signed-in", "latency"}),
        login_ttl=login_ttl,
    )


NO_CACHE = replace(edge_variant("edge-no-cache", login_ttl=0), login_check="asks the backend")


def export(revision: str, folder: Path) -> Path:
    """Copy a revision's edge from git into a subfolder, which is named by the commit's short hash."""
    git = [find("git"), "-C", str(ROOT)]
    lookup = [*git, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}"]
    found = subprocess.run(lookup, capture_output=True, text=True)
    if found.returncode:
        raise BenchError(
            f"git has no commit {revision} in {ROOT}. In a shallow clone, run `git fetch --unshallow`. "
            + found.stderr.strip()
        )
    commit = found.stdout.strip()
    archive = subprocess.run([*git, "archive", commit, "edge", "static"], capture_output=True)
    if archive.returncode:
        raise BenchError(f"cannot take the edge from {revision}: {archive.stderr.decode().strip()}")
    source = folder / commit[:7]
    source.mkdir()
    subprocess.run([find("tar"), "-x", "-C", str(source)], input=archive.stdout, check=True)
    return source


def at_revision(revision: str, folder: Path) -> Proxy:
    source = export(revision, folder)
    proxy = edge_variant(f"edge@{source.name}", source)
    return replace(proxy, workloads=proxy.workloads | {"distinct", "public", "bundle", "trace"})


def on_pgo_python(python: Path) -> Proxy:
    advice = "Run .ci/install-tools, or name another with --pgo-python."
    try:
        described = subprocess.run([python, "-I", "-c", _DESCRIBE], capture_output=True, check=True)
        version, abi, configure_flags = json.loads(described.stdout)
    except (OSError, subprocess.CalledProcessError, ValueError):
        raise BenchError(f"there is no working Python at {python}. {advice}") from None
    if "--enable-optimizations" not in (configure_flags or ""):
        raise BenchError(f"{python} was not configured with --enable-optimizations (PGO). {advice}")
    if abi != (ours := sysconfig.get_config_var("SOABI")):
        raise BenchError(f"{python} is {abi}, but the installed packages are built for {ours}. {advice}")
    proxy = edge_variant("edge-pgo", python=str(python.absolute()))
    return replace(proxy, login_check=f"{proxy.login_check}; Python {version} with PGO")
