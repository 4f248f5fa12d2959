"""Waiting for a turn: over a faulty tunnel, on a terminal, and when interrupted."""

import json
import signal

import pytest

from tests.client.cli_and_tunnel import drop, lose_response, respond
from tests.rig import wait_for

pytestmark = pytest.mark.usefixtures("session_id")


def test_a_wait_survives_a_bad_tunnel_and_sends_the_turn_once(cli, tunnel):
    tunnel.faults["POST /v1/agent/chat"] = [lose_response]
    tunnel.faults["GET /v1/agent/chat/result"] = [respond(404, b"<html>no tunnel</html>"), drop]
    tunnel.faults["GET /v1/agent/chat/trace"] = [respond(504), respond(200, b"{", length=9)]
    assert cli.ok("agent send --wait -m", "say: once")["assistantText"] == "once"
    assert len(tunnel.turns()) == 1
    assert not any(tunnel.faults.values())


def test_a_wait_continues_after_a_non_final_200_and_tries_a_missing_route_once(cli, tunnel):
    trace_id = cli.ok("agent send -m", "say: late")["traceId"]
    early = [
        respond(200, {"ok": True, "status": status}) for status in ("admitted", "admitted", "projecting")
    ]
    tunnel.faults["GET /v1/agent/chat/result"] = early
    done = cli.run("client", "agent", "result", "--wait", trace_id, "--format", "text")
    assert (done.status, "late" in done.out, "completed" in done.out, early) == (0, True, True, [])
    old, new = (sum(part in request.line for request in tunnel.seen) for part in ("/chat/trace/", "/traces/"))
    assert (old, new) in ((3, 0), (1, 3))


def test_a_script_that_retries_with_its_own_trace_id_sends_once(cli, tunnel):
    sends = [cli.ok("agent send --trace-id trc_nightly_1 -m hello") for _ in range(2)]
    assert ([each["duplicate"] for each in sends], len(tunnel.turns())) == ([False, True], 1)
    again = cli.run(
        "client",
        *["agent", "send", "--trace-id", "trc_nightly_1", "-m", "other", "--wait", "--format", "text"],
    )
    assert ("This message was not sent" in again.err, len(tunnel.turns())) == (True, 1)


def test_a_cancel_with_no_trace_id_names_the_session_that_it_used(cli, dialect):
    session_id = cli.ok("agent session create --title 夜间")["sessionId"]
    assert "has no turn" in cli.fails("trace_id_required", "agent trace")["error"]["message"]
    cli.ok("agent send -m", "long turn")
    assert (session_id if dialect else f"{session_id} (夜间)") in cli.run(
        "client", "agent", "cancel", "--format", "text"
    ).err
    cli.ok("agent session create")


def test_ctrl_c_leaves_the_turn_running_and_says_how_to_reattach(cli, tunnel):
    with cli.start("client", "agent", "send", "--wait", "-m", "long turn") as process:
        wait_for(lambda: any("/result/" in request.line for request in tunnel.seen))
        process.send_signal(signal.SIGINT)
        out, err = process.communicate(timeout=30)
    trace_id = json.loads(out)["traceId"]
    assert process.returncode == 130
    assert f"hwlab-cli client agent trace {trace_id} --follow" in err.decode()
    assert f"hwlab-cli client agent cancel {trace_id}" in err.decode()
    assert cli.fails("wait_timeout", "agent result --wait --timeout-ms 3500", trace_id)["traceId"] == trace_id
    assert cli.ok("agent result")["traceStatus"] == "running"
    cli.ok("agent cancel", trace_id)


def test_rows_reach_a_terminal_while_the_turn_runs_and_each_once(cli):
    cli.ok("agent send -m", "long turn")
    screen = cli.on_terminal("client", "agent", "trace", "--follow")
    next(seen for seen in screen if "✓" in seen)
    cli.ok("agent steer -m finish")
    *_, seen = screen
    assert seen.count("Request accepted") == 1
    assert "not live" in seen


def test_control_characters_never_reach_a_terminal(cli):
    message = "say: before \x1b]0;title\x07\x1b[2J\x9b6n\x08 after"
    for words in (["send", "--wait", "-m", message], ["trace"], ["result"], ["trace", "--format", "json"]):
        *_, seen = cli.on_terminal("client", "agent", *words)
        assert "after" in seen
        assert not any(bad in seen for bad in ("\x1b]", "\x07", "\x1b[2J", "\x9b", "\x08"))


def test_a_message_file_may_have_a_bom_and_crlf(cli, tunnel, tmp_path):
    (tmp_path / "task.txt").write_bytes("\ufeffsay: 第一行\r\n第二行\r\n".encode())
    cli.ok("agent send --message-file", tmp_path / "task.txt", LC_ALL="C")
    assert tunnel.turns()[0]["message"] == "say: 第一行\n第二行"
