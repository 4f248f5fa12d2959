import json
import re

import psutil
import pytest

from tests.client.cli_and_tunnel import Cli

ASCII_LOCALE = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}


@pytest.mark.parametrize("env", [{}, {"HWLAB_RUNTIME_WEB_URL": ""}, ASCII_LOCALE])
def test_with_no_url_the_scripted_agent_replies_and_stderr_says_so(tmp_path, env):
    done = Cli(tmp_path).run("-p", "say: 固件已烧录", **env)
    assert (done.status, done.out) == (0, "固件已烧录\n")
    assert "scripted" in done.err


def test_the_session_is_saved_for_the_next_process(tmp_path):
    cli = Cli(tmp_path)
    session_id = re.search(r"ses_[\w-]+", cli.run("-p", "say: one").err)[0]
    second = json.loads(
        cli.run("-p", "-", "--session-id", session_id, "--format", "json", stdin=b"say: two").out
    )
    assert (second["sessionId"], second["assistantText"]) == (session_id, "two")
    messages = cli.ok("agent session status --built-in", session_id)["body"]["conversation"]["messages"]
    assert [message["text"] for message in messages] == ["say: one", "one", "say: two", "two"]


def test_a_failed_turn_exits_1_with_its_cause(tmp_path):
    done = Cli(tmp_path).run("-p", "failed turn")
    assert done.status == 1
    assert "ended as failed" in done.err


def test_requests_are_validated_as_over_http(tmp_path):
    done = Cli(tmp_path).run("-p", "-", stdin=b"x" * 200_001)
    assert (done.status, done.out) == (1, "")
    assert "[invalid_request]" in done.err


def test_it_opens_no_port(tmp_path):
    with Cli(tmp_path).start("-p", "long turn") as process:
        try:
            assert b"scripted" in process.stderr.readline()
            assert psutil.Process(process.pid).net_connections("inet") == []
        finally:
            process.terminate()
        assert process.wait(30) == 143
