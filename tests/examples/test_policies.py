"""The examples' policies, which need none of the applications."""

import json

import pytest

from tests import launch
from tests.examples.rig import EXAMPLES
from tests.rig import EDGE

FOLDERS = {name: EXAMPLES / name for name in ("jupyterlab", "gitea", "prometheus", "authz")}


def policy(*arguments):
    done = launch.run([EDGE, "policy", *arguments])
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("folder", FOLDERS.values(), ids=FOLDERS)
def test_the_policy_has_no_warning_and_its_tests_cover_every_route(folder):
    assert "0 warnings" in policy("check", "--strict", folder / "policy.yaml")
    assert "(100%)" in policy("test", folder / "policy.yaml", folder / "policy.tests.yaml")


def test_the_workbench_beside_prometheus_has_the_shipped_policy():
    shipped = EXAMPLES.parent / "edge/policies/hwlab-v02.yaml"
    diff = policy("diff", shipped, FOLDERS["prometheus"] / "policy.yaml", "--fail-on=never", "--format=json")
    assert {change["example"]["path"].split("/")[1] for change in json.loads(diff)["changes"]} == {
        "prometheus"
    }
