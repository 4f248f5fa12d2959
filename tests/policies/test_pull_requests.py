"""Runs the steps of the GitHub workflow and the pre-commit hooks in a temporary repository."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[2]
WORKFLOW = ROOT / ".github/workflows/policy.yml"
SHIPPED = "edge/policies/hwlab-v02.yaml"


@pytest.fixture
def repository(tmp_path):
    (tmp_path / "edge/policies").mkdir(parents=True)
    for file in (ROOT / "edge/policies").glob("hwlab-v02*"):
        shutil.copy(file, tmp_path / "edge/policies")
    commit = [
        "-c",
        "user.name=engineer",
        "-c",
        "user.email=engineer@lab.test",
        "commit",
        "--allow-empty",
        "-qm.",
    ]
    for command in (["init", "-q"], ["add", "."], commit, commit):
        subprocess.run(["git", *command], cwd=tmp_path, check=True)
    return tmp_path


def make_json_rpc_public(repository):
    path = repository / SHIPPED
    path.write_text(
        path.read_text().replace("/json-rpc\n    access: authenticated", "/json-rpc\n    access: public")
    )


def failing_steps(repository, fail_on="widened"):
    workflow = yaml.safe_load(WORKFLOW.read_text())
    env = os.environ | workflow["env"] | {"FAIL_ON": fail_on, "RUNNER_TEMP": str(repository)}
    env |= {"GITHUB_STEP_SUMMARY": "summary.md", "PYTHONPATH": str(ROOT)}
    env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}"
    return [
        step["name"]
        for step in workflow["jobs"]["review"]["steps"]
        if "hwlab-edge" in step.get("run", "")
        and subprocess.run(["bash", "-eo", "pipefail", "-c", step["run"]], cwd=repository, env=env).returncode
    ]


def test_the_workflow_passes_an_untouched_policy(repository):
    assert failing_steps(repository) == []
    assert "behave alike" in (repository / "summary.md").read_text()


@pytest.mark.parametrize(
    ("fail_on", "failing"), [("widened", ["Check", "Test", "Diff"]), ("never", ["Check", "Test"])]
)
def test_the_workflow_shows_a_widening(repository, fail_on, failing):
    make_json_rpc_public(repository)
    assert failing_steps(repository, fail_on) == failing
    assert "anyone can now `POST /json-rpc`" in (repository / "summary.md").read_text()


@pytest.mark.system
def test_the_workflow_passes_actionlint():
    subprocess.run(["actionlint", WORKFLOW], check=True)


def test_the_hooks_fail_when_a_write_becomes_public(repository):
    [published] = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    local = yaml.safe_load((ROOT / ".pre-commit-config.yaml").read_text())["repos"][0]["hooks"]
    assert all(re.search(hook["files"], SHIPPED) for hook in (published, *local))
    assert not re.search(published["files"], SHIPPED.replace(".yaml", ".tests.yaml"))
    commands = [shlex.split(hook["entry"])[1:] for hook in local]
    commands.append([*shlex.split(published["entry"])[1:], *published["args"], SHIPPED])

    def statuses():
        program = Path(sys.executable).with_name("hwlab-edge")
        return [subprocess.run([program, *command], cwd=repository).returncode for command in commands]

    assert statuses() == [0, 0, 0]
    make_json_rpc_public(repository)
    assert statuses() == [1, 1, 1]
