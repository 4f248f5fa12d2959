"""Runs the steps of the GitHub workflow and the pre-commit hooks in a temporary repository."""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

from edge.cli.main import main
from tests import launch
from tests.policies.builders import route, text_of
from tests.rig import EDGE

ROOT = Path(__file__).parents[2]
WORKFLOW = ROOT / ".github/workflows/policy.yml"
SHIPPED = "edge/policies/hwlab-v02.yaml"


TESTS = SHIPPED.replace(".yaml", ".tests.yaml")
ELSEWHERE = {"HWLAB_EDGE": "git+https://git.example/hwlab-edge"}


def commit(repository):
    author = ["-c", "user.name=engineer", "-c", "user.email=engineer@lab.test"]
    for command in (["init", "-q"], ["add", "."], [*author, "commit", "--allow-empty", "-qm."]):
        subprocess.run(["git", *command], cwd=repository, check=True)


@pytest.fixture
def repository(tmp_path):
    """The base branch of a repository like this one."""
    for name in (SHIPPED, TESTS, WORKFLOW.relative_to(ROOT), "tests/devapi/print_openapi.py"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, tmp_path / name)
    commit(tmp_path)
    return tmp_path


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def make_json_rpc_public(repository):
    edit(repository / SHIPPED, "/json-rpc\n    access: authenticated", "/json-rpc\n    access: public")


def failing_steps(repository, fail_on="widened", fork=True, **settings):
    """Commit the folder as a pull request, and run the workflow on it."""
    commit(repository)
    return run_workflow(WORKFLOW, repository, fail_on, fork, **settings)


def run_workflow(path, repository, fail_on="widened", fork=False, **settings):
    """The names of the steps that fail."""
    workflow = yaml.safe_load(path.read_text())
    env = os.environ | workflow["env"] | {"FAIL_ON": fail_on, "RUNNER_TEMP": str(repository)} | settings
    env["GITHUB_STEP_SUMMARY"] = "summary.md"
    env["PATH"] = f"{launch.PROGRAMS}{os.pathsep}{env['PATH']}"
    if fork:
        env |= launch.bash_function("hwlab-edge")
    env |= {"GITHUB_REPOSITORY": "lab/edge", "GITHUB_ENV": str(exported := repository / "exported")}
    env["GITHUB_WORKFLOW_REF"] = "lab/edge/.github/workflows/policy.yml@refs/pull/1/merge"
    exported.write_text("")
    failing = []
    for step in workflow["jobs"]["review"]["steps"]:
        if "run" in step and step["name"] != "Install":
            env |= dict(line.split("=", 1) for line in exported.read_text().splitlines())
            if subprocess.run(
                ["bash", "-eo", "pipefail", "-c", step["run"]], cwd=repository, env=env
            ).returncode:
                failing.append(step["name"])
    return failing


def test_the_workflow_passes_an_untouched_policy(repository):
    assert failing_steps(repository, fork=False) == []
    assert "behave alike" in (repository / "summary.md").read_text()


@pytest.mark.parametrize(
    ("fail_on", "failing"),
    [("widened", ["Check", "Test", "Base tests", "Diff"]), ("never", ["Check", "Test"])],
)
def test_the_workflow_shows_a_widening(repository, fail_on, failing):
    make_json_rpc_public(repository)
    assert failing_steps(repository, fail_on) == failing
    summary = (repository / "summary.md").read_text()
    assert "anyone can now `POST /json-rpc`" in summary and "openapi: `POST /json-rpc`" in summary
    assert "anyone can now <code>POST /json-rpc" in (repository / "policy-diff.html").read_text()


@pytest.mark.parametrize(("fail_on", "failing"), [("widened", ["Base tests"]), ("never", [])])
def test_a_pull_request_cannot_delete_the_tests_that_it_breaks(repository, fail_on, failing):
    edit(repository / SHIPPED, "compress: false", "compress: true")
    edit(repository / TESTS, "compress: false", "max_body: 1MiB")
    assert failing_steps(repository, fail_on) == failing
    summary = (repository / "summary.md").read_text()
    assert re.search(r"(?m)^    HEAD.*'keys are never compressed' is broken by POST /v1/api-keys/x", summary)


def test_a_file_that_is_named_like_the_base_branchs_does_not_stand_for_it(repository):
    edit(repository / SHIPPED, "compress: false", "compress: true")
    edit(repository / TESTS, "compress: false", "max_body: 1MiB")
    shutil.copytree(repository / "edge", repository / "HEAD^1:edge")
    assert failing_steps(repository) == ["Base tests", "Diff"]


def test_elsewhere_no_code_of_the_pull_request_runs_and_its_document_must_stay(repository):
    (repository / "openapi.json").write_text("{}")
    commit(repository)
    (repository / "openapi.json").unlink()
    (repository / "tests/devapi/print_openapi.py").write_text("open('ran', 'w')")
    assert failing_steps(repository, **ELSEWHERE) == ["Drift"]
    assert not (repository / "ran").exists()


@pytest.mark.parametrize(("fail_on", "failing"), [("widened", ["Test"]), ("never", [])])
def test_deleting_the_test_file_needs_the_label(repository, fail_on, failing):
    (repository / TESTS).unlink()
    assert failing_steps(repository, fail_on) == failing


def test_moving_the_files_does_not_escape_the_base_branch(repository):
    edit(
        repository / SHIPPED,
        "m3/io\n    access: authenticated",
        "m3/io\n    rate_limit: 1/s\n    access: public",
    )
    (repository / SHIPPED).rename(repository / "moved.yaml")
    (repository / TESTS).unlink()
    (repository / "new.yaml").write_text("version: 1\ntests: [{request: GET /, expect: local}]")
    assert failing_steps(repository, POLICY="moved.yaml", POLICY_TESTS="new.yaml") == ["Base tests", "Diff"]


def test_a_new_route_needs_no_test_on_the_base_branch(repository):
    with (repository / SHIPPED).open("a") as policy, (repository / TESTS).open("a") as tests:
        policy.write("  - {id: no-debug, path: /v1/debug, access: deny}\n")
        tests.write("  - {request: GET /v1/debug, expect: route_denied}\n")
    assert failing_steps(repository) == []


@pytest.mark.parametrize(
    ("base", "fail_on", "failing"),
    [(None, "widened", []), ("routes: [", "widened", ["Diff"]), ("routes: [", "never", [])],
    ids=["the first policy", "a broken one is replaced", "with the label"],
)
def test_another_repository_with_nothing_but_a_policy(tmp_path, base, fail_on, failing):
    if base:
        (tmp_path / "my policy.yaml").write_text(base)
    commit(tmp_path)
    (tmp_path / "my policy.yaml").write_text(text_of([route("GET /a")]))
    assert failing_steps(tmp_path, fail_on, POLICY="my policy.yaml", **ELSEWHERE) == failing
    assert "| `/a` | GET | signed-in users |" in (tmp_path / "summary.md").read_text()


def test_the_workflow_needs_no_file_of_a_python_project():
    steps = yaml.safe_load(WORKFLOW.read_text())["jobs"]["review"]["steps"]
    assert not any("cache" in step.get("with", {}) for step in steps)


@pytest.mark.system
def test_the_workflow_passes_actionlint():
    subprocess.run(["actionlint", WORKFLOW], check=True)


def test_the_hooks_fail_when_a_write_becomes_public(repository):
    published, published_test = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    local = yaml.safe_load((ROOT / ".pre-commit-config.yaml").read_text())["repos"][0]["hooks"]
    assert all(re.search(hook["files"], SHIPPED) for hook in (published, published_test, *local))
    assert not re.search(published["files"], SHIPPED.replace(".yaml", ".tests.yaml"))
    commands = [shlex.split(hook["entry"])[1:] for hook in local]
    commands.append([*shlex.split(published["entry"])[1:], *published["args"], SHIPPED])
    commands.append([*shlex.split(published_test["entry"])[1:], SHIPPED, TESTS])

    def statuses():
        return [launch.run([EDGE, *command], cwd=repository).returncode for command in commands]

    assert statuses() == [0, 0, 0, 0]
    make_json_rpc_public(repository)
    assert statuses() == [1, 1, 1, 1]


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("\ufeffapiVersion: networking.k8s.io/v1\r\nkind: NetworkPolicy\r\n---\r\nkind: Service\r\n", 0),
        ("{{- if .Values.on }}\napiVersion: traefik.io/v1alpha1\nspec:\n  routes: []\n{{- end }}", 0),
        ("Version: '2012-10-17'\nStatement: [{Effect: Allow}]", 0),
        ("version: 1\nrules: []", 0),
        ("---\n- hosts: all\n  tasks: []", 0),
        ("- {id: a, path: /a, access: deny}", 2),
        ("", 2),
        ("version: 1", 2),
        ("routes: [", 2),
        ("Routes：\n", 2),
        ("version: 1\nrotues:\n- {id: a, path: /a, access: deny}", 2),
        ('{"version": 1, "routes": [{"id": "a"}]}', 2),
    ],
)
def test_the_hook_skips_other_kinds_of_policy_but_no_broken_one_of_ours(tmp_path, text, status):
    hook, _ = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    (file := tmp_path / "network-policy.yaml").write_text(text, "utf-8")
    assert re.search(hook["files"], file.name)
    command = [*shlex.split(hook["entry"])[1:], *hook["args"], str(file)]
    assert CliRunner().invoke(main, command).exit_code == status
