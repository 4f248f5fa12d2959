"""Offline replay and `policy diff --traffic` see the keys for other applications."""

import pytest
from click.testing import CliRunner

from edge.cli.main import main
from edge.traffic.replay.capture import read_capture
from edge.traffic.replay.offline import replay_offline
from tests.policies.builders import policy_of, route, text_of
from tests.traffic.captures import entry, save
from tests.traffic.replay.test_offline import FROM_THE_EDGE, outcomes
from tests.wire import Client, ask

APP = "https://app.test"
ROUTE = route("GET,PUT /a/{rest...}", "public", origins=APP, websocket=True, encoded_paths=True)
SWITCHED = b"HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"


@pytest.fixture
async def recorded(recording_edge, backend, policy_file):
    """An encoded path, a preflight, a write from another origin, and a WebSocket."""
    policy_file.write_text(text_of([ROUTE]))
    async with recording_edge() as edge:
        await ask(edge, "GET", "/a/b%2Fc")
        await ask(edge, "OPTIONS", "/a", [("Origin", APP), ("Access-Control-Request-Method", "PUT")])
        await ask(edge, "PUT", "/a", [("Origin", APP)], b"")
        backend.reply = SWITCHED
        async with Client(edge.port) as client:
            client.send("GET", "/a", [("Connection", "Upgrade"), ("Upgrade", "websocket")])
            assert (await client.head()).status == 101
    return edge.capture


async def test_each_key_shows_in_the_requests_that_depend_on_it(recorded):
    def differences(**keys):
        changed = {key: value for key, value in (ROUTE | keys).items() if value is not None}
        found = outcomes(replay_offline(read_capture(recorded), policy_of(changed)))
        return [each.rpartition("-> ")[2] for each in found]

    assert differences() == differences(networks="127.0.0.0/8") == ["same"] * 4
    assert differences(networks="10.0.0.0/8") == ["403 network_denied"] * 4
    assert differences(encoded_paths=False) == ["400 ambiguous_path", "same", "same", "same"]
    assert differences(origins=None) == ["same", "405 method_not_allowed", "403 cross_origin", "same"]
    assert differences(websocket=False) == ["same", "same", "same", "forwarded to upstream"]
    assert differences(pass_login=False)[0] == "forwarded to upstream with no login"
    assert differences(keep_host=True)[2] == "forwarded to upstream with CORS headers and the public Host"
    assert differences(backend="app")[::3] == ["forwarded to app", "tunnelled to app"]


async def test_a_capture_keeps_how_each_request_was_forwarded(recording_edge, policy_file):
    unusual = ROUTE | {"pass_login": False, "keep_host": True}
    policy_file.write_text(text_of([unusual]))
    async with recording_edge() as edge:
        await ask(edge, "GET", "/a")
    found = [
        outcomes(replay_offline(read_capture(edge.capture), policy_of(each))) for each in (unusual, ROUTE)
    ]
    assert found == [
        ["same"],
        ["forwarded to upstream with the public Host and no login -> forwarded to upstream"],
    ]


@pytest.mark.parametrize(
    "keys,flags,affected",
    [
        ({"websocket": False}, [], 1),
        ({"networks": "127.0.0.1"}, [], 0),
        ({"networks": "127.0.0.1"}, ["--from", "::1"], 3),
    ],
)
async def test_a_diff_counts_requests_by_their_facts(recorded, policy_file, tmp_path, keys, flags, affected):
    (new := tmp_path / "new.yaml").write_text(text_of([ROUTE | keys]))
    result = CliRunner().invoke(
        main, ["policy", "diff", str(policy_file), str(new), "--traffic", str(recorded), *flags]
    )
    assert f"this touches {affected} of 4 recorded requests" in result.output


def test_another_tools_capture_needs_an_address_for_a_route_with_networks(tmp_path):
    capture = read_capture(save(tmp_path, entry(url="/a")))
    policy = policy_of(route("GET /a", "public", networks=["10.0.0.0/8", "192.0.2.0/24"]))
    found = [outcomes(replay_offline(capture, policy, address=each))[0] for each in (None, "10.0.0.1", "::1")]
    assert found == [
        "the capture does not show the client's address; give --from ADDRESS",
        "same",
        "forwarded -> 403 network_denied",
    ]


def test_another_tools_capture_of_a_redirect_and_a_preflight_replays_the_same(tmp_path):
    redirect = FROM_THE_EDGE | {"Location": "/in", "X-Edge-Code": "unauthenticated"}
    preflight = {"Origin": APP, "Access-Control-Request-Method": "GET"}
    entries = [
        entry("GET", "/a", 302, response_headers=redirect, response_body=""),
        entry("OPTIONS", "/a", 204, headers=preflight, response_headers=FROM_THE_EDGE, response_body=""),
    ]
    report = replay_offline(read_capture(save(tmp_path, *entries)), policy_of(route("GET /a", origins=APP)))
    assert outcomes(report) == ["same", "same"]
