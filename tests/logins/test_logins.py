"""Logins through a running edge, by introspection."""

import asyncio
import json
import time
from datetime import UTC, datetime

import pytest

from tests.wire import SIGNED_IN, ask, raw_response, until


def cookie(line):
    return [("Cookie", line)]


ANONYMOUS = {
    "nothing": [],
    "an expired cookie on a page's request": [*cookie("hwlab_session=old"), ("Accept", "text/html")],
    "an empty cookie": cookie("hwlab_session="),
    "a cookie of a longer name": cookie("xhwlab_session=ada"),
    "a cookie inside another": cookie("a=hwlab_session=ada"),
    "a cookie with a non-ASCII byte": cookie("hwlab_session=a\udcffda"),
    "two users' cookies": cookie("hwlab_session=ada; hwlab_session=bob"),
    "a wrong key beside a good cookie": [*SIGNED_IN, ("X-Api-Key", "wrong")],
    "another scheme": [("Authorization", "Basic ada")],
    "a key in another spelling": [("X_Api_Key", "ada")],
    "a cookie that Connection marks as hop-by-hop": [*SIGNED_IN, ("Connection", "Cookie")],
}


@pytest.mark.parametrize("headers", ANONYMOUS.values(), ids=ANONYMOUS)
async def test_a_request_without_a_valid_credential_is_a_401(edge, backend, headers):
    response = await ask(edge, "GET", "/v1/x", headers)
    assert response.error == (401, "unauthenticated")
    assert response.get("www-authenticate").startswith("Bearer")
    assert not backend.seen


FORWARDED_CREDENTIALS = {
    "after JSON": (
        cookie('a={"b": [1, 2]}; hwlab_session=ada'),
        cookie('a={"b": [1, 2]}; hwlab_session=ada'),
    ),
    "after a stray quote": (cookie('a="b; hwlab_session=ada; c=d'), cookie('a="b; hwlab_session=ada; c=d')),
    "stale first": (cookie("hwlab_session=old; a=1; hwlab_session=ada"), cookie("a=1; hwlab_session=ada")),
    "stale last": (cookie("hwlab_session=ada;hwlab_session=old"), SIGNED_IN),
    "in two lines": (cookie("hwlab_session=old") + SIGNED_IN, SIGNED_IN),
    "the same twice": (SIGNED_IN * 2, SIGNED_IN),
    "two of one user": (cookie("hwlab_session=ada; hwlab_session=ada2"), SIGNED_IN),
    "login cookies hidden in other cookies": (
        cookie("a=1 hwlab_session=root; b=2,hwlab_session=root; HWLAB_SESSION=root; hwlab_session=ada"),
        SIGNED_IN,
    ),
    "beside unchecked credentials": (
        [*SIGNED_IN, ("Authorization", "Basic cm9vdA"), ("X_Api_Key", "root")],
        SIGNED_IN,
    ),
    "a key takes precedence over a cookie": (
        [*cookie("a=1; hwlab_session=root"), ("Authorization", "bearer  bob")],
        [*cookie("a=1"), ("Authorization", "Bearer bob")],
    ),
    "one key twice": ([("X-Api-Key", "bob"), ("Authorization", "Bearer bob")], [("X-Api-Key", "bob")]),
}


@pytest.mark.parametrize("sent,want", FORWARDED_CREDENTIALS.values(), ids=FORWARDED_CREDENTIALS)
async def test_only_the_checked_credential_is_forwarded(edge, backend, sent, want):
    assert (await ask(edge, "GET", "/v1/x", sent)).status == 200
    assert [header for header in backend.seen[0].headers[1:] if "X-Forw" not in header[0]][:-1] == want


@pytest.mark.parametrize(
    "headers",
    [
        [("X-Api-Key", "ada"), ("Authorization", "Bearer bob")],
        [("X-Api-Key", "ada"), ("X-Api-Key", "bob")],
        cookie("; ".join(f"hwlab_session={number}" for number in range(9))),
    ],
)
async def test_conflicting_or_too_many_credentials_are_a_400(edge, backend, headers):
    assert (await ask(edge, "GET", "/v1/x", headers)).error == (400, "bad_request")
    assert not backend.checks


async def test_a_public_route_forwards_credentials_unchecked_and_unchanged(edge, backend):
    sent = [*cookie("hwlab_session=x;hwlab_session=y"), ("X-Api-Key", "a"), ("Authorization", "Bearer b")]
    await ask(edge, "GET", "/open", sent)
    assert (backend.seen[0].headers[1:4], backend.checks) == (sent, [])


async def test_roles_deny_routes_and_methods_are_enforced(edge, backend):
    root = cookie("hwlab_session=root")
    assert (await ask(edge, "GET", "/v1/admin/x", SIGNED_IN)).error == (403, "role_required")
    assert (await ask(edge, "GET", "/v1/leases", root)).error == (403, "route_denied")
    refused = await ask(edge, "DELETE", "/v1/x", root)
    assert (refused.error, refused.get("allow")) == ((405, "method_not_allowed"), "GET, HEAD, POST")
    assert not backend.seen
    assert (await ask(edge, "GET", "/v1/admin/x", root)).status == 200


async def test_a_login_without_a_valid_role_is_signed_in_but_has_no_role(edge, backend):
    backend.check_reply = raw_response(b'{"actor": {"id": 7, "role": {"admin": true}}}')
    assert (await ask(edge, "GET", "/v1/x", SIGNED_IN)).status == 200
    assert (await ask(edge, "GET", "/v1/admin", SIGNED_IN)).error == (403, "role_required")


@pytest.mark.parametrize(
    "reply",
    [
        raw_response(b"", 403),
        raw_response(b'{"authenticated": false, "actor": null}'),
        raw_response(b'{"authenticated": false, "actor": {"id": "a"}}'),
        raw_response(b"[]"),
    ],
)
async def test_check_responses_that_mean_invalid_credentials_are_a_401(edge, backend, reply):
    backend.check_reply = reply
    assert (await ask(edge, "GET", "/v1/x", SIGNED_IN)).error == (401, "unauthenticated")


OUTAGES = {
    "500": raw_response(b"{}", 500),
    "429": raw_response(b"{}", 429),
    "404": raw_response(b"{}", 404),
    "a redirect": raw_response(b"", 302, [("Location", "/auth/session")]),
    "HTML": raw_response(b"<html>"),
    "an actor with no id": raw_response(b'{"actor": {"id": ""}}'),
    "too large": raw_response(b'{"actor": {"id": "a"}}' + b" " * (2 << 20)),
    "not HTTP": b"hwlab_session=ada\r\n\r\n",
    "no response": lambda *_: asyncio.Event().wait(),
}


@pytest.mark.parametrize("reply", OUTAGES.values(), ids=OUTAGES)
async def test_a_login_check_outage_is_a_503_and_signs_nobody_out(edge, backend, caplog, reply):
    backend.check_reply = reply
    response = await ask(edge, "GET", "/v1/x", SIGNED_IN)
    assert (response.error, response.get("retry-after"), response.get("set-cookie")) == (
        (503, "auth_unavailable"),
        "2",
        None,
    )
    assert (len(backend.checks), backend.seen) == (1, [])
    assert "login check failed" in caplog.text
    assert "=ada" not in caplog.text
    backend.check_reply = None
    assert (await ask(edge, "GET", "/v1/x", SIGNED_IN)).status == 200


async def test_cookies_and_keys_are_checked_at_their_own_paths(start_edge, backend):
    edge = await start_edge(session_path="/auth/session/c", key_path="/auth/session/k")
    await ask(edge, "GET", "/v1/x", [*cookie("other=1; hwlab_session=ada"), ("X-Other", "1")])
    await ask(edge, "GET", "/v1/x", [("X-Api-Key", "ada")])
    assert [(check.target, check.get("cookie"), check.get("x-api-key")) for check in backend.checks] == [
        ("/auth/session/c", "hwlab_session=ada", None),
        ("/auth/session/k", None, "ada"),
    ]


async def test_concurrent_requests_share_one_login_check(edge, backend):
    responses = await asyncio.gather(*(ask(edge, "GET", "/v1/x", SIGNED_IN) for _ in range(50)))
    assert ({response.status for response in responses}, len(backend.checks)) == ({200}, 1)


@pytest.mark.parametrize(
    "format_time", [lambda at: datetime.fromtimestamp(at, UTC).isoformat(), lambda at: at * 1000]
)
async def test_a_login_is_not_cached_past_its_expiry(edge, backend, format_time):
    backend.check_reply = raw_response(
        json.dumps({"actor": {"id": "a"}, "expiresAt": format_time(time.time() + 0.2)}).encode()
    )
    assert (await ask(edge, "GET", "/v1/x", SIGNED_IN)).status == 200
    backend.check_reply = raw_response(b"", 401)
    await asyncio.sleep(0.3)
    assert (await ask(edge, "GET", "/v1/x", SIGNED_IN)).status == 401


async def test_a_logout_takes_effect_immediately_even_if_a_check_overlaps_it(edge, backend):
    may_end = asyncio.Event()

    async def logout(request, writer):
        backend.reply = raw_response()
        await may_end.wait()
        del backend.logins["ada"]
        writer.write(raw_response())

    backend.reply = logout
    logging_out = asyncio.create_task(ask(edge, "POST", "/auth/logout/", SIGNED_IN))
    await until(lambda: backend.seen)
    assert (await ask(edge, "GET", "/v1/x", SIGNED_IN)).status == 200
    may_end.set()
    await logging_out
    assert (await ask(edge, "GET", "/v1/x", SIGNED_IN)).status == 401


async def test_invalid_credentials_cannot_flood_the_backend_or_lock_out_a_new_sign_in(edge, backend):
    refusals = await asyncio.gather(
        *(ask(edge, "GET", "/v1/x", cookie(f"hwlab_session=j{n}")) for n in range(150))
    )
    assert [response.status for response in refusals].count(401) == len(backend.checks) == 60
    assert {response.error for response in refusals if response.get("retry-after")} == {(429, "rate_limited")}
    assert (await ask(edge, "GET", "/v1/x", SIGNED_IN)).status == 429
    backend.reply = raw_response(headers=[("Set-Cookie", "hwlab_session=ada; HttpOnly")])
    await ask(edge, "POST", "/open/login")
    assert (await ask(edge, "GET", "/v1/x", cookie("hwlab_session=stale; hwlab_session=ada"))).status == 200


@pytest.mark.parametrize("status", [400, 431])
async def test_credentials_that_the_backend_rejects_as_malformed_also_spend_the_failure_budget(
    edge, backend, status
):
    backend.check_reply = raw_response(b"", status)
    statuses = [(await ask(edge, "GET", "/v1/x", cookie(f"hwlab_session=j{n}"))).status for n in range(62)]
    assert (statuses, len(backend.checks)) == ([503] * 60 + [429] * 2, 60)


async def test_many_new_valid_callers_at_one_address_are_all_admitted(edge, backend):
    backend.logins = {f"c{n}": (f"usr_{n}", "user") for n in range(200)}
    requests = [ask(edge, "GET", "/v1/x", cookie(f"hwlab_session={secret}")) for secret in backend.logins]
    assert {response.status for response in await asyncio.gather(*requests)} == {200}


SETUPS = {
    "no id": (b'{"login": "secret", "uid": 7}', "no id at --id-from actor.id; its keys are login, uid"),
    "no role": (b'{"actor": {"id": "secret"}}', "no role at --roles-from actor.role; its keys are actor"),
    "signed out": (b'{"authenticated": false, "mode": "local"}', None),
    "nobody": (b'{"actor": null}', None),
    "a caller": (b'{"actor": {"id": "secret", "role": "user"}}', None),
}


@pytest.mark.parametrize("body,hint", SETUPS.values(), ids=SETUPS)
async def test_an_expression_that_finds_nothing_is_logged_once(edge, backend, caplog, body, hint):
    backend.check_reply = raw_response(body=body)
    for cookie in ("a", "b"):
        await ask(edge, "GET", "/v1/x", [("Cookie", f"hwlab_session={cookie}")])
    logged = [line for line in caplog.messages if line.startswith("the response of")]
    assert logged == ([f"the response of --session-path /auth/session has {hint}"] if hint else [])


async def test_a_failed_check_names_its_flag_and_path_but_no_query(start_edge, backend, caplog):
    edge = await start_edge(key_path="/auth/session?token=secret")
    backend.check_reply = backend.reply = raw_response(status=404)
    assert (await ask(edge, "GET", "/v1/x", [("X-Api-Key", "ada")])).status == 503
    assert "it responded with 404 (--key-path /auth/session)" in caplog.text
