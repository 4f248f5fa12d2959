"""Login cookies that are JWTs, verified with a shared secret or with a JWKS."""

import asyncio
import json
import time

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from edge.logins.caller import CheckUnavailable
from edge.logins.fetch import Fetcher
from edge.logins.jwks import KeySet
from tests.wire import Backend, ask, raw_response, until

SECRET = "s" * 64


def token(key=SECRET, algorithm="HS256", kid=None, **changes):
    """A JWT. An integer `exp`, `iat` or `nbf` is in seconds from now, and None omits a claim."""
    claims = {"sub": "usr_a", "role": "admin", "exp": 600} | changes
    for name in ("exp", "iat", "nbf"):
        if isinstance(claims.get(name), int):
            claims[name] += int(time.time())
    payload = json.dumps({name: value for name, value in claims.items() if value is not None}).encode()
    return jwt.PyJWS().encode(payload, key, algorithm, {"kid": kid} if kid else None)


async def status(edge, cookie, path="/v1/admin"):
    return (await ask(edge, "GET", path, [("Cookie", f"hwlab_session={cookie}")])).status


@pytest.fixture
def secret_file(tmp_path):
    (path := tmp_path / "secret").write_text(SECRET + "\n")
    return path


CLAIMS = {
    "plain": ({}, 200, ""),
    "iat two seconds ahead": ({"iat": 2}, 200, ""),
    "just expired": ({"exp": -5}, 200, ""),
    "an audience when none is configured": ({"aud": "web"}, 200, ""),
    "another role": ({"role": "user"}, 403, ""),
    "no role": ({"role": None}, 403, ""),
    "expired": ({"exp": -31}, 401, "expired"),
    "not yet valid": ({"nbf": 120}, 401, "future"),
    "no exp": ({"exp": None}, 401, "no exp claim"),
    "an exp that is a list": ({"exp": []}, 401, "well-formed"),
    "an infinite exp": ({"exp": float("inf")}, 401, "well-formed"),
    "no sub": ({"sub": None}, 401, "no sub claim"),
    "a numeric sub": ({"sub": 7}, 401, "must be a string"),
    "an empty sub": ({"sub": ""}, 401, "not empty"),
    "another secret": ({"key": "t" * 64}, 401, "signature"),
    "another algorithm": ({"algorithm": "HS512"}, 401, "algorithm"),
    "unsigned": ({"key": None, "algorithm": "none"}, 401, "algorithm"),
}


@pytest.mark.parametrize("changes,want,reason", CLAIMS.values(), ids=CLAIMS)
async def test_a_token_is_verified_with_the_secret(
    start_edge, backend, secret_file, caplog, changes, want, reason
):
    edge = await start_edge(jwt_secret_file=secret_file)
    cookie = token(**changes)
    assert await status(edge, cookie) == want
    assert reason in caplog.text
    assert cookie.split(".")[1] not in caplog.text
    assert not backend.checks


@pytest.mark.parametrize("saved", ["{}", "{}\r\n", "\ufeff{}\n", "{}\n\n"])
async def test_the_secret_is_the_same_however_its_file_was_saved(start_edge, secret_file, saved):
    secret_file.write_bytes(saved.format(SECRET).encode())
    assert await status(await start_edge(jwt_secret_file=secret_file), token()) == 200


@pytest.mark.parametrize("secret", [f"{SECRET} ", f"\n{SECRET}"])
async def test_other_white_space_is_part_of_the_secret_and_is_logged(start_edge, secret_file, caplog, secret):
    secret_file.write_text(secret + "\n")
    assert await status(await start_edge(jwt_secret_file=secret_file), token(secret)) == 200
    assert "white space" in caplog.text


async def test_issuer_and_audience_are_checked_when_configured(start_edge, secret_file):
    edge = await start_edge(jwt_secret_file=secret_file, jwt_issuer="lab", jwt_audience="web")
    tries = [("lab", ["web", "cli"]), ("la", "web"), ("lab", "cli"), (None, "web"), ("lab", None)]
    assert [await status(edge, token(iss=iss, aud=aud)) for iss, aud in tries] == [200, 401, 401, 401, 401]


async def test_api_keys_are_still_checked_by_the_backend_and_invalid_tokens_lock_out_no_valid_one(
    start_edge, backend, secret_file
):
    edge = await start_edge(jwt_secret_file=secret_file)
    assert (await ask(edge, "GET", "/v1/x", [("X-Api-Key", "ada")])).status == 200
    assert (await ask(edge, "GET", "/v1/x", [("X-Api-Key", token())])).status == 401
    assert {await status(edge, f"junk.{number}.x") for number in range(70)} == {401}
    assert await status(edge, token()) == 200


KEYS = {"old": rsa.generate_private_key(65537, 2048), "new": ec.generate_private_key(ec.SECP256R1())}
ALGORITHM = {"old": "RS256", "new": "ES256"}


def published(*kids, use="sig"):
    keys = [
        jwt.get_algorithm_by_name(ALGORITHM[kid]).to_jwk(KEYS[kid].public_key(), as_dict=True)
        | {"kid": kid, "use": use}
        for kid in kids
    ]
    symmetric = {"kty": "oct", "kid": "hmac", "k": jwt.utils.base64url_encode(SECRET.encode()).decode()}
    return raw_response(json.dumps({"keys": [*keys, symmetric, {"kty": "future"}]}).encode())


def signed(kid, **changes):
    return token(KEYS[kid], ALGORITHM[kid], kid, **changes)


@pytest.fixture
async def issuer():
    async with Backend() as running:
        running.reply = published("old")
        yield running


async def test_a_new_key_causes_one_refetch_and_unknown_key_ids_cause_no_more(start_edge, issuer):
    edge = await start_edge(jwks_url=issuer.url + "/jwks")
    assert await status(edge, signed("old")) == 200
    issuer.reply = published("old", "new")
    assert set(await asyncio.gather(*(status(edge, signed("new", jti=str(n))) for n in range(20)))) == {200}
    assert {await status(edge, token(KEYS["old"], "RS256", f"made-up-{n}")) for n in range(5)} == {401}
    assert len(issuer.seen) == 2


async def test_no_published_key_is_accepted_as_an_hmac_secret(start_edge, issuer):
    edge = await start_edge(jwks_url=issuer.url)
    assert [await status(edge, token(kid=kid)) for kid in ("hmac", "old", None)] == [401, 401, 401]


@pytest.mark.parametrize("kids,want", [(["old"], 200), (["old", "new"], 401)])
async def test_a_token_with_no_kid_needs_a_set_of_one_key(start_edge, issuer, kids, want):
    issuer.reply = published(*kids)
    assert await status(await start_edge(jwks_url=issuer.url), token(KEYS["old"], "RS256")) == want


@pytest.mark.parametrize(
    "reply",
    [published("old", use="enc"), published("old").replace(b" 200 ", b" 404 ", 1)],
    ids=["keys for encryption", "keys in an error's body"],
)
async def test_a_set_with_no_signing_key_is_an_outage(start_edge, issuer, caplog, reply):
    issuer.reply = reply
    assert await status(await start_edge(jwks_url=issuer.url), signed("old")) == 503
    assert "the JWKS failed" in caplog.text


async def test_a_token_in_quotes_is_the_same_token(start_edge, secret_file):
    assert await status(await start_edge(jwt_secret_file=secret_file), f'"{token()}"') == 200


async def test_old_keys_work_while_a_refetch_hangs(start_edge, issuer):
    edge = await start_edge(jwks_url=issuer.url)
    assert await status(edge, signed("old")) == 200
    issuer.reply = lambda *_: asyncio.Event().wait()
    waiting = asyncio.create_task(status(edge, signed("new")))
    await until(lambda: len(issuer.seen) == 2)
    assert await status(edge, signed("old", jti="2")) == 200
    assert not waiting.done()
    assert await waiting == 503


@pytest.mark.parametrize(
    "broken",
    [raw_response(b"", 500), raw_response(b"<html>"), raw_response(b'{"keys": [1]}'), raw_response(b"[]")],
)
async def test_cached_keys_survive_an_outage_and_a_withdrawn_key_is_removed(issuer, broken):
    now = [0.0]
    fetcher = Fetcher(10)
    keys = KeySet(fetcher, issuer.url, lambda: now[0])
    assert await keys("old")
    issuer.reply, now[0] = broken, 301
    with pytest.raises(CheckUnavailable):
        await keys("new")
    assert await keys("old")
    issuer.reply, now[0] = published("new"), 400
    async with asyncio.timeout(20):
        while await keys("old"):
            await asyncio.sleep(0.01)
    assert len(issuer.seen) == 3
    await fetcher.close()
