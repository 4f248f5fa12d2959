"""Each way in which a login can fail has its own `reason` in the access line."""

import asyncio
import re
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from edge.logins import failures
from edge.logins.reasons import Reason
from tests.logins.services import json_reply
from tests.logins.test_tokens import SECRET, token
from tests.rig import free_port
from tests.wire import SIGNED_IN, Client, ask, raw_response, until


def cookie(value):
    return [("Cookie", f"hwlab_session={value}")]


async def line_of(edge, headers, path="/v1/admin", method="GET"):
    count = len(edge.log)
    response = await ask(edge, method, path, headers)
    await until(lambda: len(edge.log) > count)
    return edge.log[-1], response


# name: (the request's headers, the login service's response, code, reason)
ASKED = {
    "nothing": ([], None, "unauthenticated", "no_credential"),
    "another cookie": ([("Cookie", "sid=root")], None, "unauthenticated", "no_credential"),
    "another scheme": ([("Authorization", "token root")], None, "unauthenticated", "unknown_scheme"),
    "not ASCII": (cookie("根"), None, "unauthenticated", "malformed"),
    "an unknown cookie": (cookie("nobody"), None, "unauthenticated", "turned_down"),
    "two unknown cookies": (cookie("a; hwlab_session=b"), None, "unauthenticated", "turned_down"),
    "two users": (cookie("ada; hwlab_session=root"), None, "unauthenticated", "two_users"),
    "nobody, with 200": (cookie("a"), json_reply({"user": None}), "unauthenticated", "turned_down"),
    "an id elsewhere": (cookie("a"), json_reply({"user": {"id": 1}}), "unauthenticated", "no_id"),
    "another role": (cookie("ada"), None, "role_required", "wrong_role"),
    "no role": (cookie("a"), json_reply({"actor": {"id": 1}}), "role_required", "no_role"),
    "a failing service": (cookie("a"), raw_response(b"", 500), "auth_unavailable", "check_bad_response"),
    "a page": (cookie("a"), raw_response(b"<html>"), "auth_unavailable", "check_bad_response"),
    "let in": (cookie("root"), None, None, None),
}


@pytest.mark.parametrize("headers,reply,code,reason", ASKED.values(), ids=ASKED)
async def test_with_a_login_service(edge, backend, headers, reply, code, reason):
    backend.check_reply = reply
    for _ in ("checked", "cached"):
        line, _ = await line_of(edge, headers)
        assert (line["code"], line["reason"]) == (code, reason)


TOKENS = {
    "expired": {"exp": -31},
    "not_yet_valid": {"nbf": 120},
    "no_expiry": {"exp": None},
    "no_id": {"sub": None},
    "bad_signature": {"key": "t" * 64},
    "wrong_algorithm": {"algorithm": "HS512"},
    "wrong_issuer": {"iss": "other"},
    "wrong_audience": {"aud": None},
    "unreadable_claims": {"role": "r" * 8001},
    "malformed": {"exp": []},
}


@pytest.mark.parametrize("reason,changes", TOKENS.items(), ids=TOKENS)
async def test_with_a_token(start_edge, tmp_path, reason, changes):
    (secret := tmp_path / "secret").write_text(SECRET)
    edge = await start_edge(jwt_secret_file=secret, jwt_issuer="lab", jwt_audience="web")
    sent = token(**{"iss": "lab", "aud": "web"} | changes)
    line, response = await line_of(edge, cookie(sent))
    assert (line["code"], line["reason"]) == ("unauthenticated", reason)
    assert not any(part in str(line) for part in sent.split("."))
    assert reason not in response.body.decode()


async def test_a_valid_token_whose_id_is_elsewhere(start_edge, tmp_path):
    (secret := tmp_path / "secret").write_text(SECRET)
    edge = await start_edge(jwt_secret_file=secret, jwt_id_from="email")
    assert (await line_of(edge, cookie(token())))[0]["reason"] == "no_id"


async def test_a_login_service_or_a_jwks_that_is_down(start_edge):
    nowhere = f"http://127.0.0.1:{free_port()}/"
    for settings in ({"session_path": nowhere}, {"jwks_url": nowhere}):
        line, _ = await line_of(await start_edge(**settings), cookie(token()))
        assert (line["code"], line["reason"]) == ("auth_unavailable", "check_unreachable")


async def test_a_silent_login_service(start_edge, backend, monkeypatch):
    monkeypatch.setattr("edge.gate.build.CHECK_SECONDS", 0.2)
    backend.check_reply = lambda *_: asyncio.Event().wait()
    line, _ = await line_of(await start_edge(), SIGNED_IN)
    assert (line["reason"], line["loginMs"] >= 190) == ("check_timeout", True)


async def test_too_many_failures_differ_from_a_routes_rate_limit(edge, monkeypatch):
    monkeypatch.setattr(failures, "MAX_FAILURES", 1)
    limited = [(await line_of(edge, [], "/open/scarce"))[0] for _ in range(4)][-1]
    guessed = [(await line_of(edge, cookie(guess)))[0] for guess in "ab"][-1]
    assert (limited["code"], limited["reason"]) == ("rate_limited", None)
    assert (guessed["code"], guessed["reason"]) == ("rate_limited", "too_many_failures")


ROLES = {
    "some": (["viewer", "访客"], "Your roles: viewer, 访客."),
    "none": ([], "Your login has no role."),
    "many": ([f"role-{number}" for number in range(200)], "role-22, ...."),
    "a line break": (["a\nb"], "Your roles: a\\nb."),
}


@pytest.mark.parametrize("roles,words", ROLES.values(), ids=ROLES)
async def test_a_role_required_names_the_callers_roles(edge, backend, roles, words):
    backend.check_reply = json_reply({"actor": {"id": 1, "role": roles}})
    line, response = await line_of(edge, SIGNED_IN)
    assert line["roles"] == roles
    assert response.json["error"]["message"].startswith("This route is for role admin. ")
    assert response.json["error"]["message"].endswith(words)


async def test_a_cross_origin_line_names_the_origin(edge):
    line, _ = await line_of(edge, [*SIGNED_IN, ("Origin", "https://other.test")], "/v1/x", "POST")
    assert (line["code"], line["origin"], line["loginMs"]) == ("cross_origin", "https://other.test", None)


async def test_a_slow_check_shows_in_the_line_and_in_the_histogram(start_edge, backend):
    async def slowly(request, writer):
        await asyncio.sleep(0.3)
        writer.write(backend.login_response(request))

    backend.check_reply = slowly
    edge = await start_edge(admin_port=0)
    checked, cached = [(await line_of(edge, SIGNED_IN, "/v1/x"))[0] for _ in range(2)]
    public, _ = await line_of(edge, SIGNED_IN, "/open/x")
    assert cached["loginMs"] < 290 <= checked["loginMs"] <= checked["durationMs"]
    assert public["loginMs"] is None
    async with Client(edge.admin_port) as admin:
        families = text_string_to_metric_families((await admin.ask("GET", "/metrics")).body.decode())
    (histogram,) = (family for family in families if family.name == "hwlab_edge_login_seconds")
    buckets = {sample.labels.get("le"): sample.value for sample in histogram.samples}
    assert (buckets["0.25"], buckets["+Inf"]) == (0, 1)


def test_the_operations_page_lists_every_reason():
    page = (Path(__file__).parents[2] / "docs/operations.md").read_text("utf-8")
    rows = re.findall(r"(?m)^\|[^|]*\| (`.*?) \|", page.partition("## Reasons")[2].partition("\n## ")[0])
    assert set(re.findall(r"`(\w+)`", " ".join(rows[1:]))) == set(Reason)
