import gzip
import json
import time

import pytest

from tests.client.cli_and_tunnel import KEY, Cli, Tunnel, drop, respond
from tests.rig import free_port

BAD_RESPONSES = {
    "an HTML error page": ("html_response", respond(502, b"<!doctype html><h1>Bad gateway</h1>")),
    "a sign-in page": ("html_response", respond(200, b"<html>Sign in</html>")),
    "short of its length": ("truncated_response", respond(200, b'{"ok": true}', length=500)),
    "half a document": ("truncated_response", respond(200, b'{"workspace": {"a": 1}')),
    "half a gzip": ("truncated_response", respond(200, gzip.compress(b"{}")[:-5], Content_Encoding="gzip")),
    "a gzip bomb": (
        "response_too_large",
        respond(200, gzip.compress(bytes(65 << 20), 1), Content_Encoding="gzip"),
    ),
    "no object": ("invalid_response", respond(200, b"[" * 100_000)),
    "an empty 504": ("http_error", respond(504)),
    "a closed connection": ("connection_lost", drop),
    "the key quoted": ("bad_key", respond(401, {"error": {"code": "bad_key", "message": f"Unknown: {KEY}"}})),
}


@pytest.fixture
def server():
    with Tunnel() as tunnel:
        yield tunnel


@pytest.mark.parametrize("code,fault", BAD_RESPONSES.values(), ids=BAD_RESPONSES)
def test_each_bad_response_has_its_code(tmp_path, server, code, fault):
    server.faults["GET"] = [fault]
    envelope = Cli(tmp_path, server.url, KEY).fails(code, "workspace")
    assert envelope["action"] == "client.workspace"
    assert KEY not in json.dumps(envelope)


def test_an_unreachable_edge_fails_even_a_wait(tmp_path):
    cli = Cli(tmp_path, f"http://127.0.0.1:{free_port()}", KEY)
    cli.fails("edge_unreachable", "agent send --wait -m hello")
    done = cli.run("client", "workspace", "--format", "text")
    assert (done.status, done.out) == (1, "")
    assert "[edge_unreachable]" in done.err


def test_an_edge_that_does_not_respond_times_out(tmp_path, server):
    server.faults["GET"] = [lambda handler: time.sleep(3)]
    Cli(tmp_path, server.url, KEY).fails("request_timeout", "workspace --timeout-ms 500")


def test_the_key_is_not_sent_to_a_redirects_target(tmp_path, server):
    with Tunnel() as elsewhere:
        server.faults["GET"] = [respond(307, Location=f"{elsewhere.url}/v1/workbench/workspace")]
        Cli(tmp_path, server.url, KEY).fails("unexpected_redirect", "workspace")
        assert elsewhere.seen == []


MISTAKES = {
    "no key": ("api_key_required", "workspace", {"HWLAB_API_KEY": ""}),
    "no address": ("base_url_required", "workspace", {"HWLAB_RUNTIME_WEB_URL": ""}),
    "a clipped key": ("invalid_api_key", "workspace", {"HWLAB_API_KEY": "hwl_live_abc…"}),
    "no scheme": ("invalid_base_url", "workspace --base-url 127.0.0.1:1", {}),
    "an unknown profile": ("profile_not_found", "workspace --profile nope", {}),
    "an unknown flag": ("invalid_arguments", "agent send --massage x", {}),
    "an empty id": ("invalid_arguments", "agent send -m x --session-id=", {}),
    "a word for a number": ("invalid_arguments", "agent trace --limit ten", {}),
    "a number out of range": ("invalid_arguments", "workspace --timeout-ms 0", {}),
    "two traces": ("invalid_arguments", "agent cancel trc_1 --trace-id trc_2", {}),
    "two sessions": ("invalid_arguments", "agent session select ses_1 --session-id ses_2", {}),
    "two operations": ("invalid_arguments", "device-pod job pod reset --operation erase --execute", {}),
    "no operation": ("invalid_arguments", "device-pod job pod --execute", {}),
    "a dry run that executes": ("invalid_arguments", "device-pod job pod erase --dry-run --execute", {}),
    "no message": ("message_required", "agent send -m -", {}),
    "no such file": ("input_unreadable", "agent send --message-file missing.txt", {}),
    "a GBK message": ("input_not_utf8", "agent send -m -", {"stdin": "烧录固件".encode("gbk")}),
    "a huge message": ("input_too_large", "agent send -m -", {"stdin": b"x" * (1 << 20 | 1)}),
}


@pytest.mark.parametrize("code,line,more", MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_is_reported_before_anything_is_sent(tmp_path, server, code, line, more):
    Cli(tmp_path, server.url, KEY).fails(code, line, **more)
    assert server.seen == []
