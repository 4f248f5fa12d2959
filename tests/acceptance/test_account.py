"""Profiles, API keys, and text output."""

import json

import pytest

from tests.client.cli_and_tunnel import KEY, Cli
from tests.rig import wait_for


def test_two_profiles_of_one_account_share_its_workspace(demo, dialect, tmp_path):
    cli, user = Cli(tmp_path), demo.users[2]
    cli.ok("auth login --base-url", demo.url, stdin=f"{user.api_key}\r\n".encode())
    login = "--profile bench auth login --base-url", demo.url
    if dialect:
        cli.lacks(*login, "--username", user.username, stdin=user.password.encode())
        cli.ok(*login, stdin=user.api_key.encode())
    else:
        cli.ok(*login, "--username", user.username, stdin=user.password.encode())
    session_id = cli.ok("agent session create")["sessionId"]
    assert (
        cli.ok("workspace", HWLAB_PROFILE="bench")["body"]["workspace"]["selectedAgentSessionId"]
        == session_id
    )
    assert {path.stat().st_mode & 0o777 for path in (tmp_path / "config").rglob("*.json")} == {0o600}
    cli.ok("auth logout")
    cli.fails("api_key_required", "workspace")
    assert [each["name"] for each in cli.ok("auth profiles")["body"]["profiles"]] == ["bench"]


def test_a_wrong_key_is_not_saved_and_a_saved_key_is_sent_to_no_other_url(demo, tunnel, tmp_path):
    cli = Cli(tmp_path)
    cli.fails("unauthenticated", "auth login --base-url", demo.url, HWLAB_API_KEY=KEY)
    assert not list(tmp_path.rglob("*.json"))
    cli.ok("auth login --base-url", demo.url, HWLAB_API_KEY=demo.users[1].api_key)
    cli.fails("api_key_required", "workspace --base-url", tunnel.url)
    assert tunnel.seen == []


@pytest.mark.parametrize("in_variable,warns", [(0, True), (1, False)])
def test_a_login_warns_when_the_variable_will_override_it(demo, tmp_path, in_variable, warns):
    cli = Cli(tmp_path, demo.url, demo.users[in_variable].api_key)
    words = "client", "auth", "login", "--stdin", "--format", "text"
    done = cli.run(*words, stdin=demo.users[1].api_key.encode())
    assert (done.status, "HWLAB_API_KEY" in done.err) == (0, warns)


def test_a_key_is_shown_once_and_stops_working_when_revoked(cli, dialect):
    if dialect:
        for line in ("api-key create 夜间构建", "api-key list", "api-key revoke key_1"):
            cli.lacks(line)
        return
    key = cli.ok("api-key create 夜间构建")["body"]["key"]
    listed = json.dumps(cli.ok("api-key list"))
    assert key["id"] in listed
    assert key["secret"] not in listed
    assert cli.env["HWLAB_API_KEY"] not in listed
    cli.ok("auth status", HWLAB_API_KEY=key["secret"])
    cli.ok("api-key revoke", key["id"])
    wait_for(lambda: "unauthenticated" in cli.run("client", "workspace", HWLAB_API_KEY=key["secret"]).out)


def test_regenerating_a_profiles_key_keeps_the_profile_working(demo, dialect, tmp_path):
    cli = Cli(tmp_path)
    cli.ok("auth login --base-url", demo.url, HWLAB_API_KEY=demo.users[3].api_key)
    if dialect:
        cli.lacks("api-key regenerate default")
    secret = (
        demo.users[3].api_key if dialect else cli.ok("api-key regenerate default")["body"]["key"]["secret"]
    )
    assert secret in (tmp_path / "config/profiles/default.json").read_text()
    assert cli.ok("auth status")["body"]["actor"]["username"] == demo.users[3].username


def test_every_read_command_has_text_output(cli, dialect, session_id):
    trace_id = cli.ok("agent send --wait -m", "say: 好")["traceId"]
    expected = {
        "auth status": "engineer",
        "workspace": session_id,
        "agent session list": f"* {session_id}",
        "agent session status": "say: 好",
        "agent composer status": "starts a turn",
        "agent inspect": trace_id,
        "api-key list": "(default)",
        "device-pod list": "simulated",
        "device-pod status sim-esp32-04": "probe_disconnected",
        "device-pod job sim-f103-01 inspect": "dry run",
        "device-pod job sim-f103-01": "inspect",
    }
    if dialect:
        expected |= {"agent session status": trace_id, "device-pod status sim-esp32-04": "unknown"}
    for line, words in expected.items():
        done = cli.run("client", *line.split(), "--format", "text")
        if dialect and line.startswith(("agent session list", "api-key", "device-pod job")):
            assert (done.status, "does not offer" in done.err, done.out) == (1, True, ""), line
        else:
            assert (done.status, words in done.out, '"generatedAt"' in done.out) == (0, True, False), line
