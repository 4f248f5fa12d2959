"""`hwlab-edge policy`. To rewrite the golden reports, run with UPDATE_GOLDEN=1, and read the diff."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from click.testing import CliRunner

from edge.cli.main import main
from tests.policies.builders import route, text_of
from tests.rig import EDGE

GOLDEN = Path(__file__).parents[1] / "policies/golden"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    shutil.copytree(GOLDEN, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def run(command):
    return CliRunner().invoke(main, ["policy", *command.split()], catch_exceptions=False)


REPORTS = {
    "check-broken.txt": ("check broken.yaml", 2),
    "check-warnings.txt": ("check old.yaml new.yaml", 0),
    "check-github.txt": ("check --strict --format github new.yaml", 1),
    "explain-role.txt": ("explain old.yaml get /v1/admin/users --as user", 0),
    "explain-forward.txt": ("explain new.yaml POST https://lab.test/v1/device-pods/a/jobs?dry=1", 0),
    "explain-deny.txt": ("explain old.yaml POST /v1/device-pods/a/leases --as admin", 0),
    "explain-case.txt": ("explain old.yaml GET /v1/ADMIN --as user", 0),
    "test.txt": ("test new.yaml tests.yaml", 1),
    "test-github.txt": ("test new.yaml tests.yaml --format github", 1),
    "diff.txt": ("diff old.yaml new.yaml", 1),
    "diff.md": ("diff old.yaml new.yaml --format markdown", 1),
    "diff-json.txt": ("diff old.yaml new.yaml --format json", 1),
    "diff-operations.txt": ("diff old.yaml new.yaml --routes openapi.yaml", 1),
    "table-operations.txt": ("table new.yaml --routes openapi.yaml", 0),
    "apps-diff.txt": ("diff apps-old.yaml apps-new.yaml", 1),
    "apps-table.txt": ("table apps-new.yaml", 0),
    "apps-test.txt": ("test apps-new.yaml apps-tests.yaml", 1),
    "apps-explain-encoded.txt": ("explain apps-new.yaml GET /pub/secret;x", 0),
    "apps-explain-network.txt": ("explain apps-new.yaml POST /prom/-/reload", 0),
    "apps-explain-upgrade.txt": (
        "explain apps-new.yaml GET /v1/a --as a --as b --from ::1 --origin https://app.example --websocket",
        0,
    ),
    "drift.txt": ("drift old.yaml openapi.yaml", 1),
    "table.txt": ("table new.yaml", 0),
    "table.md": ("table new.yaml --as anonymous --format markdown", 0),
}


@pytest.mark.parametrize("name", REPORTS)
def test_report(name):
    command, status = REPORTS[name]
    result = run(command)
    if os.environ.get("UPDATE_GOLDEN"):
        (GOLDEN / name).write_text(result.output, "utf-8")
    assert result.output == (GOLDEN / name).read_text("utf-8")
    assert result.exit_code == status


@pytest.mark.parametrize("name", REPORTS)
def test_every_report_comes_as_json_with_the_same_status(name):
    command, status = REPORTS[name]
    result = run(f"{command} --format json")
    assert json.loads(result.stdout)
    assert result.exit_code == status


@pytest.mark.parametrize(
    ("arguments", "want"),
    {
        "GET /v1/a": ["refuse", 401, "unauthenticated", "read"],
        "GET /v1/a --as Anonymous": ["refuse", 401, "unauthenticated", "read"],
        "GET /v1/a --as user": ["forward", None, None, "read"],
        "GET /": ["local", None, None, None],
        "GET /v1/../a": ["refuse", 403, "path_traversal", None],
        "PUT /v1/a": ["refuse", 405, "method_not_allowed", None],
    }.items(),
)
def test_explain_as_json(arguments, want):
    report = json.loads(run(f"explain old.yaml {arguments} --format json").stdout)
    assert [report[key] for key in ("verdict", "status", "code", "route")] == want


def test_explain_takes_a_websocket_url_as_an_upgrade():
    assert run("explain old.yaml GET wss://lab.test/v1/a").stdout.startswith(
        "GET /v1/a as anonymous (WebSocket)"
    )


def test_fail_on_widened_lets_a_tightening_pass(folder):
    read = route("GET /v1/{rest...}")
    (folder / "open").write_text(text_of([read, route("GET /v1/status", "public")]))
    (folder / "shut").write_text(text_of([read]))
    commands = ("open open", "open shut", "open shut --fail-on widened", "shut open --fail-on widened")
    assert [run(f"diff {command}").exit_code for command in commands] == [0, 1, 0, 1]


@pytest.mark.parametrize(
    ("command", "want"),
    {
        "diff broken.yaml absent.yaml --fail-on never": "absent.yaml:1:1: cannot read the file",
        "diff main:old.yaml new.yaml": "no such git object",
        "diff old.yaml new.yaml --traffic old.yaml": "old.yaml",
        "diff old.yaml new.yaml --as user": "--traffic",
        "diff old.yaml new.yaml --base-path /api": "--routes",
        "table old.yaml --routes old.yaml": "not an OpenAPI document",
        "explain broken.yaml GET /": "broken.yaml:3:17",
        "explain old.yaml /v1 GET": "give a method first",
        "explain old.yaml GET v1": "starts with a slash",
        "test old.yaml old.yaml": "unknown key 'routes'",
        "drift old.yaml old.yaml": "not an OpenAPI document",
        "drift old.yaml https://lab.test/openapi.json": "save the document to a file",
        "table .": "Is a directory",
    }.items(),
)
def test_an_error_exits_2_and_prints_no_report(command, want):
    result = run(command)
    assert (result.exit_code, result.stdout) == (2, "")
    assert want in result.stderr


def test_either_side_may_be_a_git_object(folder):
    (folder / "huge.yaml").write_text("#" * 5_000_000)
    for command in (["init", "-q"], ["add", "."]):
        subprocess.run(["git", *command], check=True)
    shutil.copy("new.yaml", "old.yaml")
    assert (
        run("diff :old.yaml old.yaml").stdout.splitlines()[1:]
        == run("diff :old.yaml :new.yaml").stdout.splitlines()[1:]
    )
    assert run("diff :old.yaml old.yaml").exit_code == 1
    assert run("diff old.yaml :new.yaml").exit_code == 0
    assert "\n:tests.yaml:" in run("test new.yaml :tests.yaml").stdout
    for name in (":old.yaml", "a:b.yaml"):
        shutil.copy("new.yaml", name)
    assert "both a file and a git object" in run("check :old.yaml").stdout
    assert run("diff ./:old.yaml a:b.yaml").exit_code == 0
    assert "limit of 1 MiB" in run("diff old.yaml :huge.yaml").stderr


@pytest.mark.parametrize("text", ["", "version: 1", "version: 1\ntests:", "version: 1\ntests: []"])
def test_no_tests_is_a_failure(folder, text):
    (folder / "none.yaml").write_text(text)
    result = run("test old.yaml none.yaml")
    assert result.exit_code == 1 and "no tests" in result.stdout


def test_coverage_has_a_threshold(folder):
    (folder / "one.yaml").write_text("version: 1\nmin_coverage: 17\ntests: [{request: GET /v1, expect: 401}]")
    assert "1 of 6 routes covered (16%), below the 17% required" in run("test old.yaml one.yaml").stdout
    assert [run(f"test old.yaml one.yaml {flag}").exit_code for flag in ("", "--min-coverage 16")] == [1, 0]


def test_a_failing_test_fails_the_run_whatever_the_coverage(folder):
    (folder / "one.yaml").write_text("version: 1\ntests: [{request: GET /, expect: local, route: read}]")
    result = run("test old.yaml one.yaml")
    assert result.exit_code == 1
    assert "expected route 'read', got served by the edge with no route" in result.stdout
    assert "required" not in result.stdout


def test_unused_routes_can_be_allowed(folder):
    (folder / "one.json").write_text('{"paths": {"/json-rpc": {"post": {}}}}')
    assert [run(f"drift old.yaml one.json {flag}").exit_code for flag in ("", "--allow-unused")] == [1, 0]
    assert json.loads(run("drift old.yaml one.json --allow-unused --format json").stdout)["ok"] is True
    assert "name it with --base-path" in run("drift old.yaml one.json --base-path /api").stdout


def test_recorded_requests_are_counted_under_their_change(folder):
    requests = [("POST", "/v1/device-pods/a/jobs")] * 3 + [("GET", "/firmware/a?b"), ("GET", "/")]
    entries = [
        {
            "request": {"method": method, "url": f"http://lab.test{path}", "headers": []},
            "response": {"status": 200, "content": {"text": ""}},
        }
        for method, path in requests
    ]
    (folder / "visit.har").write_text(json.dumps({"log": {"entries": entries}}))
    command = "diff old.yaml new.yaml --traffic visit.har --as anonymous"
    report = json.loads(run(f"{command} --format json").stdout)
    assert report["traffic"] == {"requests": 5, "affected": 4}
    counts = {
        change["example"]["path"]: change["requests"] for change in report["changes"] if change["requests"]
    }
    assert counts == {"/v1/device-pods/x/x": 3, "/firmware/x": 1}
    assert "traffic: 3 of 5 recorded requests" in run(command).stdout


def test_a_log_counts_for_whichever_caller_a_change_affects(folder):
    line = '192.0.2.1 - - [30/Dec/2026:07:00:00 +0000] "{} HTTP/1.1" 200 5 "-" "curl"\n'
    requests = ["POST /v1/device-pods/a/jobs?token=secret"] * 2 + [
        "POST /v1/device-pods/hwl_live_secret",
        "GET /",
    ]
    (folder / "access.log").write_text("".join(map(line.format, requests)))
    report = run("diff old.yaml new.yaml --traffic access.log").stdout
    assert "traffic: 3 of 4 recorded requests\n               POST /v1/device-pods/a/jobs (2)\n" in report
    assert "secret" not in report


def test_a_split_allowance_fails_as_a_widening(folder):
    (folder / "one").write_text(text_of([route("POST,PUT /a")], rate_limit="5/minute"))
    (folder / "two").write_text(text_of([route("POST /a"), route("PUT /a")], rate_limit="5/minute"))
    assert [run(f"diff {files} --fail-on widened").exit_code for files in ("one two", "two one")] == [1, 0]


def test_an_annotation_cannot_start_another_command(folder):
    (folder / "a,b.yaml").write_text(text_of([route("POST /a", "public", id="%0A\n::error::forged")]))
    first, _ = run("check --format github a,b.yaml").stdout.splitlines()
    assert first.startswith("::warning file=a%2Cb.yaml,line=4,col=3::route '%250A\\n::error::forged'")


def test_chinese_loads_and_prints_in_an_ascii_locale():
    env = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    for more in ({}, {"PYTHONIOENCODING": "latin-1"}):
        done = subprocess.run([EDGE, "policy", "table", "new.yaml"], env=env | more, capture_output=True)
        assert (done.returncode, done.stderr) == (0, b"")
        assert b"/firmware/{image}" in done.stdout
