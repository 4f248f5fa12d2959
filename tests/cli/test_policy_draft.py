"""`hwlab-edge policy draft` on files, and what `replay` says about the result."""

import json

import pytest
from click.testing import CliRunner

from edge.cli.main import main
from edge.policies import load_policy
from tests.policies.builders import ask
from tests.traffic.captures import entry, save
from tests.traffic.logs import caddy, combined, own, save_log

DOCUMENT = {
    "swagger": "2.0",
    "basePath": "/v1",
    "security": [{"key": []}],
    "paths": {"/串口": {"get": {}, "link": {}}, "/login": {"post": {"security": []}}},
}


def run(*arguments, **options):
    return CliRunner(**options).invoke(main, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def draft(tmp_path):
    def drafted(*arguments, **options):
        result = run("policy", "draft", *arguments, **options)
        assert result.exit_code == 0, result.stderr
        (file := tmp_path / "draft.yaml").write_bytes(result.stdout_bytes)
        assert run("policy", "check", "--strict", file).exit_code == 0
        return file, result.stderr

    return drafted


@pytest.fixture
def document(tmp_path):
    (file := tmp_path / "api.json").write_text(json.dumps(DOCUMENT))
    return file


def access(file, request):
    route = ask(load_policy(file), request).route
    return route and route.audience


def assert_replays(log, file, *flags):
    result = run("replay", log, "--policy", file, *flags)
    assert result.exit_code == 0, result.output + file.read_text()


def test_a_document_and_a_log_give_utf8_whatever_the_terminal(draft, document, tmp_path):
    log = save_log(tmp_path, combined("GET /a"), combined("BREW /a"))
    file, said = draft(log, document, "--base-path", "/lab", charset="ascii")
    assert [access(file, each) for each in ("GET /lab/串口", "POST /lab/login", "GET /a")] == [
        *("signed-in users", "anyone", "signed-in users")
    ]
    assert said.splitlines() == [
        "Not forwarded: BREW /a: no policy can forward this method.",
        "Drafted 3 routes from 2 operations and 2 requests: 1 public, 0 folded, 0 marked CHECK.",
    ]


def test_a_200_in_nginxs_log_opens_nothing_unless_as_says_so(draft, tmp_path):
    log = save_log(tmp_path, combined("GET /a"), combined("GET /b", user="ann"), combined("GET /c", 404))
    file, _ = draft(log)
    assert [access(file, f"GET /{path}") for path in "abc"] == ["signed-in users", "signed-in users", None]
    assert_replays(log, file, "--as", "user")
    file, _ = draft(log, "--as", "anonymous")
    assert [access(file, f"GET /{path}") for path in "ab"] == ["anyone", "signed-in users"]


def test_caddys_log_shows_who_had_no_credential(draft, tmp_path):
    lines = [caddy("GET /a"), caddy("GET /b", headers={"Cookie": "x"}), caddy("GET /c?token=x")]
    log = save_log(tmp_path, *lines, caddy("GET /d", host="other.test"))
    file, _ = draft(log, "--host", "lab.test")
    assert [access(file, f"GET /{path}") for path in "abcd"] == ["anyone", *["signed-in users"] * 2, None]
    assert_replays(log, file, "--as", "user", "--host", "lab.test")


def test_the_edges_own_log_replays_with_no_difference(draft, tmp_path):
    log = save_log(
        tmp_path,
        *(own(f"GET {path}", verdict="local") for path in ("/", "/app.js", "/_edge/health")),
        *(own("POST /auth/login", status) for status in (200, 401) * 50),
        own("GET /auth/start", 302),
        own("GET /v1/pods/7", role="user"),
        own("GET /v1/pods/7", 401, "unauthenticated"),
        own("GET /v1/pods/8", 429, "rate_limited", role="user"),
        own("GET /v1/pods/leases", 403, "route_denied"),
        own("GET /v1/missing", 404, role="user"),
        own("DELETE /v1/pods/7", 204, role="admin"),
        own("DELETE /v1/pods/8", 403, "role_required", role="user"),
        own("GET /v1/events", 101, role="user", websocket=True),
    )
    file, _ = draft(log)
    assert_replays(log, file)
    assert access(file, "DELETE /v1/pods/9") == "role admin"


def test_one_anonymous_success_opens_no_wildcard_and_the_log_replays(draft, tmp_path):
    lines = caddy("GET /a/1"), caddy("GET /a/2", 401), caddy("GET /a/2", headers={"Cookie": "x"})
    file, _ = draft(log := save_log(tmp_path, *lines, caddy("DELETE /a/3", 204)))
    assert [access(file, f"{method} /a/9") for method in ("GET", "DELETE")] == ["signed-in users"] * 2
    assert "2 by anonymous, 1 signed in; 1 refused" in file.read_text()
    assert_replays(log, file, "--as", "user")


def test_an_error_in_a_captured_body_is_a_failure(draft, tmp_path):
    error = {"error": {"code": "unauthenticated"}}
    signed_in = entry("POST", "/rpc", headers={"Authorization": "Bearer a"})
    failed = entry("POST", "/rpc", response_body=error), entry("GET", "/a", response_body=error)
    file, _ = draft(save(tmp_path, signed_in, *failed))
    assert [access(file, each) for each in ("POST /rpc", "GET /a")] == ["signed-in users", None]


def test_only_the_note_that_asks_for_a_caller_is_left_out(draft, tmp_path):
    _, said = draft(save_log(tmp_path, caddy(host="a--as.test"), caddy(), combined()))
    assert "several hosts" in said and "--as ROLE" not in said


def test_the_suggested_invariant_finds_an_admin_route_with_no_role(draft, tmp_path):
    file, _ = draft(save_log(tmp_path, combined("GET /v1/admin/users"), combined("PUT /orgs/7/admin")))
    (line,) = (each for each in file.read_text().splitlines() if "invariant" in each)
    (tests := tmp_path / "tests.yaml").write_text(f"version: 1\ninvariants: [{line[line.index('{') :]}]\n")
    assert run("policy", "test", file, tests).exit_code == 1
    file.write_text(file.read_text().replace("authenticated", "authenticated, roles: [admin]"))
    assert run("policy", "test", file, tests).exit_code == 0


MISTAKES = {
    "a URL": (["https://lab.test/api.json"], "save it to a file first"),
    "a missing file": (["missing.log"], "No such file"),
    "another kind of file": (["notes.txt"], "notes.txt"),
    "only failures": (["access.log"], "nothing that succeeded"),
    "--as with no traffic": (["api.json", "--as", "user"], "no source is one"),
    "--base-path with no document": (["access.log", "--base-path", "/a"], "no source is one"),
}


@pytest.mark.parametrize("arguments,message", MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_prints_no_policy(arguments, message, document, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_log(tmp_path, combined("GET /a", 404))
    (tmp_path / "notes.txt").write_text("some notes\n")
    result = run("policy", "draft", *arguments)
    assert (result.exit_code, result.stdout) == (2, "") and message in result.stderr
