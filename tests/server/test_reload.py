import asyncio
import threading
from contextlib import AsyncExitStack, suppress
from unittest.mock import AsyncMock

import pytest

from edge.gate import reload, summary
from edge.policies import load_policy
from edge.server import StartError
from tests.edges import POLICY
from tests.policies.bombs import overlapping_denies
from tests.wire import SIGNED_IN, STREAM_HEAD, Client, ask, chunk, raw_response, until

POLICY_WITH_DENY = POLICY + '  - {id: closed, path: "/open/closed/{rest...}", access: deny}\n'


async def policy_of(edge):
    return (await ask(edge, "GET", "/health")).json["policy"]


async def until_policy(edge, condition):
    async with asyncio.timeout(30):
        while not condition(policy := await policy_of(edge)):
            await asyncio.sleep(0.02)
    return policy


async def test_a_changed_policy_file_is_reloaded_and_the_changes_are_logged(edge, policy_file, caplog):
    before = await policy_of(edge)
    assert (await ask(edge, "GET", "/help")).json["policyDigest"] == before["digest"]
    policy_file.write_text(POLICY_WITH_DENY)
    after = await until_policy(edge, lambda now: now != before)
    assert (await ask(edge, "GET", "/open/closed")).error == (403, "route_denied")
    assert (await ask(edge, "GET", "/help")).json["policyDigest"] == after["digest"]
    await until(lambda: "narrowed: " in caplog.text)
    assert "/open/closed" in caplog.text


async def test_a_configmap_symlink_swap_is_detected(start_edge, tmp_path):
    for name, text in (("..one", POLICY), ("..two", POLICY_WITH_DENY)):
        (tmp_path / name).mkdir()
        (tmp_path / name / "p.yaml").write_text(text)
    (tmp_path / "..data").symlink_to("..one")
    (tmp_path / "p.yaml").symlink_to("..data/p.yaml")
    edge = await start_edge(policy=tmp_path / "p.yaml")
    before = await policy_of(edge)
    await asyncio.sleep(2 * reload.POLL_SECONDS)
    (tmp_path / "..next").symlink_to("..two")
    (tmp_path / "..next").replace(tmp_path / "..data")
    assert (await until_policy(edge, lambda now: now != before))["routes"] == before["routes"] + 1


@pytest.mark.parametrize("text", [POLICY_WITH_DENY[:-20], "", None], ids=["half-written", "empty", "deleted"])
async def test_an_invalid_file_keeps_the_last_good_policy_and_is_reported(
    start_edge, policy_file, caplog, text
):
    edge = await start_edge(admin_port=0)
    good = await policy_of(edge)
    policy_file.unlink() if text is None else policy_file.write_text(text)
    assert (await until_policy(edge, lambda now: now["reloadError"]))["digest"] == good["digest"]
    assert (await ask(edge, "GET", "/open")).status == 200
    assert f"keeping the last good policy {good['digest']}:\n{policy_file}" in caplog.text
    async with Client(edge.admin_port) as admin:
        assert b'last_reload_ok{file="policy"} 0.0' in (await admin.ask("GET", "/metrics")).body
        assert (await admin.ask("GET", "/health/ready")).status == 200
    policy_file.write_text(POLICY)
    await until_policy(edge, lambda now: now == good)


ONLY_ADMINS = """\
version: 1
invariants:
  - {name: admins only, paths: "/v1/admin/{rest...}", methods: GET, unless: admin, never: forward}
"""
OPENED = POLICY.replace("/v1/admin/{rest...}", "/v1/admin/{rest}")


@pytest.mark.parametrize(
    ("tests", "want"),
    [
        (ONLY_ADMINS, "'admins only' is broken by GET /v1/admin/x/x as user"),
        ("version: 1\ntests: [{request: GET /open, expect: 401}]", "expected 401, got forwarded"),
        ("version: 1\nmin_coverage: 100\ntests: [{request: GET /v1, expect: 401}]", "below the 100%"),
        ("", "has no tests"),
        (None, "cannot read the file"),
    ],
)
async def test_a_policy_that_fails_its_tests_does_not_start(start_edge, policy_file, tmp_path, tests, want):
    policy_file.write_text(OPENED)
    if tests is not None:
        (tmp_path / "tests.yaml").write_text(tests)
    why = "has tests that cannot be run" if tests is None else "does not pass its tests"
    with pytest.raises(StartError, match=f"{why}:\n.*{want}"):
        await start_edge(policy_tests=tmp_path / "tests.yaml")


async def test_a_reload_waits_until_the_policy_and_its_tests_agree(start_edge, policy_file, tmp_path, caplog):
    (tests := tmp_path / "tests.yaml").write_text(ONLY_ADMINS)
    edge = await start_edge(policy_tests=tests)
    good = await policy_of(edge)
    policy_file.write_text(OPENED)
    refused = await until_policy(edge, lambda now: now["reloadError"])
    assert refused["digest"] == good["digest"] and "does not pass its tests" in refused["reloadError"]
    assert "admin" not in refused["reloadError"] and "GET /v1/admin/x/x as user" in caplog.text
    assert (await ask(edge, "GET", "/v1/admin/users/7", SIGNED_IN)).error == (403, "role_required")
    tests.write_text(ONLY_ADMINS.replace("{rest...}", "{rest}"))
    assert not (await until_policy(edge, lambda now: now["digest"] != good["digest"]))["reloadError"]


async def test_a_file_still_being_written_is_not_enforced(start_edge, policy_file, monkeypatch):
    monkeypatch.setattr(reload, "POLL_SECONDS", 0.5)
    policy_file.write_text(POLICY_WITH_DENY)
    edge = await start_edge()
    with policy_file.open("w") as file:
        file.write(POLICY)
        for _ in range(30):
            print("# more to come", file=file, flush=True)
            await asyncio.sleep(0.05)
            assert (await ask(edge, "GET", "/open/closed")).status == 403


@pytest.mark.parametrize("requested", [False, True], ids=["polled", "reload requested"])
async def test_a_pause_before_the_last_deny_route_is_written_does_not_open_that_route(
    start_edge, policy_file, requested
):
    policy_file.write_text(POLICY_WITH_DENY)
    edge = await start_edge()
    before = await policy_of(edge)
    with policy_file.open("w") as file:
        print(POLICY, file=file, flush=True)
        if requested:
            edge.reload()
        with suppress(TimeoutError):
            async with asyncio.timeout(0.9):
                while True:
                    assert (await ask(edge, "GET", "/open/closed")).status == 403
                    await asyncio.sleep(0.02)
        file.write(POLICY_WITH_DENY.removeprefix(POLICY))
    assert (await until_policy(edge, lambda now: now != before))["routes"] == before["routes"]


async def test_an_expensive_change_summary_stops_early(start_edge, policy_file, caplog):
    policy_file.write_text(overlapping_denies("a"))
    edge = await start_edge()
    policy_file.write_text(overlapping_denies("b"))
    await until(lambda: "the comparison was cut short" in caplog.text)
    assert (await ask(edge, "GET", "/v1/b/x/x/x/x/x/x/x")).error == (403, "route_denied")


async def test_shutdown_stops_the_change_summary(start_edge, policy_file, caplog, monkeypatch):
    monkeypatch.setattr(summary, "MAX_STEPS", 10**9)
    policy_file.write_text(overlapping_denies("a"))
    edge = await start_edge()
    policy_file.write_text(overlapping_denies("b"))
    await until(lambda: "reloaded the policy" in caplog.text)
    (thread,) = [each for each in threading.enumerate() if each.name == "policy-summary"]
    await edge.close()
    await until(lambda: not thread.is_alive())
    assert "the comparison was cut short" in caplog.text


async def test_open_streams_survive_unless_the_new_policy_refuses_them(edge, backend, policy_file):
    writers = {}

    async def stream(request, writer):
        writer.write(STREAM_HEAD)
        writers[request.target] = writer

    backend.reply = stream
    streams = {
        "/open/kept": ([], True),
        "/open/closed": (SIGNED_IN, False),
        "/open/private/signed-in": (SIGNED_IN, True),
        "/open/private/anonymous": ([], False),
    }
    async with AsyncExitStack() as stack:
        pieces = {}
        for path, (headers, _) in streams.items():
            client = await stack.enter_async_context(Client(edge.port))
            client.send("GET", path, headers)
            pieces[path] = (await client.head()).pieces()
        private = '  - {id: private, methods: GET, path: "/open/private/{x}", access: authenticated}\n'
        policy_file.write_text(POLICY_WITH_DENY + private)
        await until(lambda: len(edge.log) == 2)
        for path, (_, survives) in streams.items():
            if survives:
                writers[path].write(chunk(b"more"))
                assert await anext(pieces[path]) == b"more"
            else:
                with pytest.raises(ConnectionResetError):
                    await anext(pieces[path])


async def test_a_request_waiting_for_its_login_check_is_checked_against_the_new_policy(
    edge, backend, policy_file
):
    may_respond = asyncio.Event()

    async def check(request, writer):
        await may_respond.wait()
        writer.write(backend.login_response(request))

    backend.check_reply = check
    before = await policy_of(edge)
    async with Client(edge.port) as client:
        client.send("GET", "/v1/closed", SIGNED_IN)
        await until(lambda: backend.checks)
        policy_file.write_text(POLICY + "  - {id: closed, path: /v1/closed, access: deny}\n")
        edge.reload()
        await until_policy(edge, lambda now: now != before)
        may_respond.set()
        assert ((await client.receive()).status, backend.seen) == (403, [])


async def test_a_stream_is_closed_if_its_route_now_needs_a_login_and_the_login_check_fails(
    edge, backend, policy_file
):
    backend.reply, backend.check_reply = STREAM_HEAD, raw_response(b"", 500)
    async with Client(edge.port) as client:
        client.send("GET", "/open/private", SIGNED_IN)
        await client.head()
        private = "  - {id: private, methods: GET, path: /open/private, access: authenticated}\n"
        policy_file.write_text(POLICY + private)
        assert await client.closed() == b""


async def test_a_reload_requested_during_shutdown_does_not_delay_it(policy_file):
    for iterations in range(4):
        file = reload.PolicyWatcher("policy", policy_file, load_policy(policy_file), AsyncMock())
        await asyncio.sleep(0.01)
        file.reload_soon()
        for _ in range(iterations):
            await asyncio.sleep(0)
        await asyncio.wait_for(file.close(), 5)


async def test_a_requested_reload_reads_the_file_once_even_if_it_looks_unchanged(
    start_edge, policy_file, monkeypatch, caplog
):
    monkeypatch.setattr(reload.PolicyWatcher, "_stamp", lambda _: None)
    edge = await start_edge(admin_port=0)
    await asyncio.sleep(reload.SETTLE_SECONDS + 1)
    many = "".join(f"  - {{id: r{n}, methods: GET, path: /v1/r{n}, access: public}}\n" for n in range(53))
    for text, logged in ((POLICY + many, "and 3 more"), ("version: 99", "keeping the last good")):
        policy_file.write_text(text)
        edge.reload()
        await until(lambda logged=logged: logged in caplog.text)
    async with Client(edge.admin_port) as admin:
        metrics = (await admin.ask("GET", "/metrics")).body.decode()
    for result in ("ok", "failed"):
        assert f'policy_reloads_total{{file="policy",result="{result}"}} 1.0' in metrics


async def test_a_shadow_policy_is_evaluated_but_never_enforced(start_edge, backend, tmp_path, caplog):
    shadow = tmp_path / "shadow.yaml"
    private = "  - {id: private, methods: GET, path: /open/private, access: authenticated}\n"
    text = POLICY_WITH_DENY.replace("roles: [admin]", "roles: [admin, user]").replace(
        "id: open,", "id: renamed,"
    )
    shadow.write_text(text.replace("1KiB", "2KiB") + private)
    edge = await start_edge(shadow_policy=shadow, admin_port=0)
    requests = [("GET", "/open/same"), ("GET", "/open/closed?code=secret"), ("GET", "/open/private")]
    requests += [("POST", "/open/small"), ("GET", "/v1/admin")]
    assert [(await ask(edge, *request, SIGNED_IN)).status for request in requests] == [200] * 4 + [403]
    assert [entry.get("shadow") for entry in edge.log] == [
        None,
        "refuse",
        "needs_login",
        "forward",
        "forward",
    ]
    assert (caplog.text.count("shadow policy disagrees"), "secret" in caplog.text) == (4, False)
    assert "we forward (open); it would refuse with route_denied (closed)" in caplog.text
    assert caplog.text.count("with other limits") == 1
    async with Client(edge.admin_port) as admin:
        metrics = (await admin.ask("GET", "/metrics")).body.decode()
    assert 'shadow_disagreements_total{route="open",shadow="refuse",verdict="forward"} 1.0' in metrics
    shadow.write_text(POLICY)
    await until(lambda: "reloaded the shadow policy" in caplog.text)
    await ask(edge, "GET", "/open/closed")
    assert "shadow" not in edge.log[-1]
