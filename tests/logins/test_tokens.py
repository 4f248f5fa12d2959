"""Login cookies that are JWTs, verified with a shared secret or with a JWKS."""

import asyncio
import json
import time

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec, ed448, rsa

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


async def bearer_status(edge, secret, header="Authorization"):
    value = f"Bearer {secret}" if header == "Authorization" else secret
    return (await ask(edge, "GET", "/v1/admin", [(header, value)])).status


async def test_any_one_of_several_audiences_counts(start_edge, secret_file):
    edge = await start_edge(jwt_secret_file=secret_file, jwt_audience=["web", "cli"])
    audiences = ["web", "cli", ["x", "cli"], "we", None]
    assert [await status(edge, token(aud=aud)) for aud in audiences] == [200, 200, 200, 401, 401]


KEYCLOAK = {"jwt_roles_from": "realm_access.roles"}
EXPRESSIONS = {
    "a list of roles": ({}, {"role": ["user", "admin"]}, 200),
    "Keycloak": (KEYCLOAK, {"role": None, "realm_access": {"roles": ["offline_access", "admin"]}}, 200),
    "the usual claim no longer counts": (KEYCLOAK, {}, 403),
    "a numeric id and no sub": ({"jwt_id_from": "uid"}, {"uid": 7, "sub": None}, 200),
    "no id": ({"jwt_id_from": "uid"}, {}, 401),
    "an expression that fails": ({"jwt_roles_from": "keys(role)"}, {}, 401),
}


@pytest.mark.parametrize("settings,claims,want", EXPRESSIONS.values(), ids=EXPRESSIONS)
async def test_the_caller_is_read_from_the_claims(start_edge, secret_file, settings, claims, want):
    assert await status(await start_edge(jwt_secret_file=secret_file, **settings), token(**claims)) == want


async def test_a_bearer_jwt_is_verified_by_the_edge_alone(start_edge, backend, secret_file):
    edge = await start_edge(jwt_secret_file=secret_file, jwt_bearer=True)
    assert [await bearer_status(edge, each) for each in (token(), token(exp=-99))] == [200, 401]
    assert {await bearer_status(edge, token("t" * 64, jti=str(n))) for n in range(70)} == {401}
    assert await status(edge, "root") == 401
    assert not backend.checks
    backend.logins["a.b.c"] = backend.logins["root"]
    assert [await bearer_status(edge, key) for key in ("root", "a.b.c")] == [200, 200]
    assert await bearer_status(edge, token(), "X-Api-Key") == 401


async def test_a_bearer_jwt_needs_the_flag(start_edge, secret_file):
    assert await bearer_status(await start_edge(jwt_secret_file=secret_file), token()) == 401


async def test_bearer_jwts_go_with_a_login_service_for_cookies(start_edge, backend, secret_file):
    url = f"{backend.url}/auth/session"
    edge = await start_edge(jwt_secret_file=secret_file, jwt_bearer=True, session_path=url)
    assert [await status(edge, "root"), await status(edge, token())] == [200, 200]
    assert len(backend.checks) == 1


OTHER_RSA, ED448 = rsa.generate_private_key(65537, 2048), ed448.Ed448PrivateKey.generate()


def jwk(key, family, **fields):
    public = jwt.get_algorithm_by_name(family).to_jwk(key.public_key(), as_dict=True)
    return public | {"kid": "k"} | fields


def key_set(*keys):
    return raw_response(json.dumps({"keys": keys}).encode())


RSA_KEY = jwk(KEYS["old"], "RS256")
KEY_SETS = {
    "no alg, PS256": ([RSA_KEY], KEYS["old"], "PS256", 200),
    "no alg, RS512": ([RSA_KEY], KEYS["old"], "RS512", 200),
    "no alg, Ed448": ([jwk(ED448, "EdDSA")], ED448, "EdDSA", 200),
    "no alg, another family": ([RSA_KEY], KEYS["new"], "ES256", 401),
    "no alg, HMAC": ([RSA_KEY], SECRET, "HS256", 401),
    "an alg is kept to": ([RSA_KEY | {"alg": "RS256"}], KEYS["old"], "PS256", 401),
    "one kid, two types": ([RSA_KEY, jwk(KEYS["new"], "ES256")], KEYS["new"], "ES256", 200),
    "one kid, one type": ([RSA_KEY, jwk(OTHER_RSA, "RS256")], OTHER_RSA, "RS256", 200),
    "for encryption": ([RSA_KEY, jwk(OTHER_RSA, "RS256", key_ops=["encrypt"])], OTHER_RSA, "RS256", 401),
    "beside broken keys": ([1, {"kty": "RSA", "n": 1, "e": 1}, RSA_KEY], KEYS["old"], "RS256", 200),
}


@pytest.mark.parametrize("keys,key,algorithm,want", KEY_SETS.values(), ids=KEY_SETS)
async def test_each_key_of_a_kid_is_tried_within_its_family(start_edge, issuer, keys, key, algorithm, want):
    issuer.reply = key_set(*keys)
    assert await status(await start_edge(jwks_url=issuer.url), token(key, algorithm, "k")) == want


async def test_a_new_key_under_a_known_kid_causes_one_refetch(start_edge, issuer):
    issuer.reply = key_set(RSA_KEY)
    edge = await start_edge(jwks_url=issuer.url)
    assert await status(edge, token(KEYS["old"], "RS256", "k")) == 200
    issuer.reply = key_set(jwk(OTHER_RSA, "RS256"))
    assert await status(edge, token(OTHER_RSA, "RS256", "k")) == 200
    assert {await status(edge, token(KEYS["old"], "RS256", "k", jti=str(n))) for n in range(3)} == {401}
    assert len(issuer.seen) == 2
