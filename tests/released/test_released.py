"""Today's code runs each release's programs, and reads from its files all that the release itself read.

Each folder here is one release, as record.py wrote it. The tests need no git history.
"""

import gzip
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.released.observe import OBSERVERS, environment, run, unpack
from tests.rig import Demo, free_port

pytestmark = pytest.mark.system

RELEASES = [Path(__file__).with_name(name) for name in ["d4ce075"]]
PROGRAMS = [program for release in RELEASES for program in sorted((release / "programs").iterdir())]
# Fields that must still exist, but whose value is not promised.
MAY_CHANGE = (
    # The wording of messages. What the database and the capture store is compared to the letter.
    r"(policy_commands|deployment|capture\.replay).*\.(message|summary|reason)",
    r"profile.*\.error\.(message|details\.advice)",
    r".*\.lifecycle\.userMessage",
    r"deployment\.lines\[\d+\]\.bytes",
    # The release's version, its workbench, and what that workbench may load.
    r"(profile|deployment).*\.(output|body|/health/live)\.(version|bundle\.digest)",
    r"settings_and_routes\.settings\[\d\]\.csp",
)
# Wrong results of a release: where, what it gave, and what is right.
CORRECTED = (
    # A deep link with `;` opens the workbench. It is still not forwarded.
    (r"decisions\.\w+: (GET|HEAD) .*;.*", "REFUSE 400 ambiguous_path None", "LOCAL None None None"),
)


def is_kept(old, new, where):
    return (
        old in (new, f"<{type(new).__name__}>")
        or any(re.fullmatch(pattern, where) for pattern in MAY_CHANGE)
        or any(re.fullmatch(pattern, where) and [old, new] == change for pattern, *change in CORRECTED)
    )


def losses(old, new, where):
    """Each value of `old` that `new` lacks or has changed. A field that `new` adds is no loss."""
    if isinstance(old, dict) and isinstance(new, dict):
        yield from (f"{where}.{name} is gone" for name in old if name not in new)
        for name in filter(new.__contains__, old):
            yield from losses(old[name], new[name], f"{where}.{name}")
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from losses(*pair, f"{where}[{index}]")
    elif not is_kept(old, new, where):
        yield f"{where} was {old!r:.200}, and is {new!r:.200}"


@pytest.mark.parametrize("observer", OBSERVERS, ids=lambda each: each.__name__)
@pytest.mark.parametrize("release", RELEASES, ids=lambda each: each.name)
def test_nothing_that_the_release_showed_is_lost(release, observer, tmp_path):
    expected = json.loads(gzip.decompress((release / "expected.json.gz").read_bytes()))[observer.__name__]
    lost = list(losses(expected, observer(unpack(release, tmp_path)), observer.__name__))
    assert not lost, "\n".join(lost[:50])


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    with Demo(folder, "--pace", "0", env=environment(folder)) as running:
        yield running


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda each: f"{each.parents[1].name}/{each.name}")
def test_a_program_from_the_releases_docs_runs(program, demo, tmp_path):
    # The programs expect a clone, with the release's policy on `main`.
    (policies := tmp_path / "edge/policies").mkdir(parents=True)
    for file in (program.parents[1] / "files").glob("hwlab-*.yaml"):
        shutil.copy(file, policies)
    for line in ("init -b main", "add .", "-c user.name=test -c user.email=test@example.invalid commit -m a"):
        run(tmp_path, f"git {line}").check_returncode()

    code = re.sub(r"\b18080\b", str(free_port()), program.read_text("utf-8"))
    command = {".sh": ["bash", "-exo", "pipefail"], ".python": [sys.executable]}[program.suffix]
    env = environment(tmp_path, HWLAB_EDGE_PACE="0")
    env |= {"HWLAB_RUNTIME_WEB_URL": demo.url, "HWLAB_API_KEY": demo.users[0].api_key}
    options = {"cwd": tmp_path, "env": env, "stdin": subprocess.DEVNULL}
    done = subprocess.run([*command, "-c", code], capture_output=True, **options)
    assert done.returncode == 0, (done.stdout[-1000:] + done.stderr[-2000:]).decode(errors="replace")
