"""Sign-in and sign-out with an OpenID provider. This backend is the relying party (the OIDC client).

Sign-in uses the authorization code flow with PKCE (OpenID Connect Core 3.1, RFC 7636). Sign-out uses
RP-Initiated Logout. A *flow* is one sign-in attempt, stored in `oidc_flows` until the browser returns.
"""

import asyncio
import base64
import hashlib
import logging
import re
import secrets
from sqlite3 import Row
from typing import Annotated, Any, TypeVar
from urllib.parse import quote_plus, urlencode

from pydantic import BaseModel, Field, ValidationError

from edge.devapi import accounts
from edge.devapi.database import Database
from edge.devapi.fetch import FetchError, fetch
from edge.devapi.options import OidcClient
from edge.devapi.wire import Json, now

log = logging.getLogger(__name__)

FLOW_SECONDS = 900
MAX_FLOWS = 10_000
READ_TIMEOUT_SECONDS = 10
SIGN_OUT_SECONDS = 3
ALGORITHMS = ["RS256", "PS256", "ES256", "EdDSA"]

_Model = TypeVar("_Model", bound=BaseModel)
_URL = r"^https?://[!-~]+$"
_Url = Annotated[str, Field(pattern=_URL)]


class OidcFailure(Exception):
    """`code` goes in the redirect URL as `authError`. The message goes only to the operator's log."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


class _ProviderMetadata(BaseModel):
    issuer: str
    authorization_endpoint: _Url
    token_endpoint: _Url
    jwks_uri: _Url
    end_session_endpoint: str | None = None  # validated at sign-out, so a bad value cannot block sign-in


class _Tokens(BaseModel):
    id_token: str
    access_token: str | None = None


class _Keys(BaseModel):
    keys: list[Json]


class _Roles(BaseModel):
    roles: list[str] = []


class IdTokenClaims(_Roles):
    iss: str
    sub: str = Field(min_length=1)
    nonce: str
    azp: str | None = None
    preferred_username: str | None = None
    name: str | None = None
    realm_access: _Roles = _Roles()  # where Keycloak puts roles


class _KeycloakAccess(BaseModel):
    sub: str
    azp: str
    realm_access: _Roles


async def _fetch_json(model: type[_Model], method: str, url: str, **request: Any) -> _Model:
    try:
        status, body = await fetch(method, url, READ_TIMEOUT_SECONDS, **request)
        if status != 200:
            code = "oidc_failed" if method == "POST" and status < 500 else "oidc_unavailable"
            raise OidcFailure(code, f"{url} answered {status}")
        return model.model_validate_json(body)
    except FetchError as error:
        raise OidcFailure("oidc_unavailable", f"{url}: {error}") from error
    except ValidationError:
        raise OidcFailure("oidc_unavailable", f"{url} did not send a valid OpenID response") from None


async def _discover(client: OidcClient) -> _ProviderMetadata:
    issuer = client.issuer.rstrip("/")
    provider = await _fetch_json(_ProviderMetadata, "GET", f"{issuer}/.well-known/openid-configuration")
    if provider.issuer.rstrip("/") != issuer:
        raise OidcFailure("oidc_unavailable", f"the provider calls itself {provider.issuer!r}, not {issuer}")
    return provider


def _with_query(endpoint: str, query: dict[str, str]) -> str:
    return f"{endpoint}{'&' if '?' in endpoint else '?'}{urlencode(query)}"


async def begin(
    db: Database, client: OidcClient, redirect_uri: str, return_to: str, *, reauthenticate: bool
) -> tuple[Row, str]:
    """Store a new flow. Return the flow, and the provider's URL to redirect the browser to."""
    endpoint = (await _discover(client)).authorization_endpoint
    randoms = {name: secrets.token_urlsafe(32) for name in ("state", "browser", "verifier", "nonce")}
    with db.transaction():
        db.run(
            "DELETE FROM oidc_flows "
            "WHERE expires_at <= ? OR rowid <= (SELECT max(rowid) FROM oidc_flows) - ?",
            now(),
            MAX_FLOWS,
        )
        urls = {"redirect_uri": redirect_uri, "return_to": return_to}
        flow = db.insert("oidc_flows", expires_at=now(plus=FLOW_SECONDS), **urls, **randoms)
    challenge = base64.urlsafe_b64encode(hashlib.sha256(flow["verifier"].encode()).digest()).rstrip(b"=")
    query = {
        "response_type": "code",
        "client_id": client.client_id,
        "redirect_uri": redirect_uri,
        "scope": "openid profile",
        "state": flow["state"],
        "nonce": flow["nonce"],
        "code_challenge": challenge.decode(),
        "code_challenge_method": "S256",
    }
    if reauthenticate:
        query["prompt"] = "login"
    return flow, _with_query(endpoint, query)


async def end_session_url(client: OidcClient, user: Row, return_uri: str) -> str | None:
    """Return the URL at which the browser can end this user's login at the provider.

    Return None if the user is not from this provider, or the provider has no such URL, fails or times out.
    """
    if (user["issuer"] or "").rstrip("/") != client.issuer.rstrip("/"):
        return None
    try:
        async with asyncio.timeout(SIGN_OUT_SECONDS):
            return await _find_end_session_url(client, return_uri)
    except (OidcFailure, FetchError, TimeoutError) as error:
        log.warning("OIDC sign-out skipped the provider: %s", str(error) or "it timed out")
        return None


async def _find_end_session_url(client: OidcClient, return_uri: str) -> str | None:
    endpoint = (await _discover(client)).end_session_endpoint
    if endpoint is None or not re.fullmatch(_URL, endpoint):
        return None
    # No `id_token_hint`: a token must not be in a URL. The provider therefore asks the user to confirm.
    query = {"client_id": client.client_id}
    url = _with_query(endpoint, query | {"post_logout_redirect_uri": return_uri})
    # If the post-logout redirect URI is not registered, a provider shows an error and keeps its login. So
    # request the URL first to test it. This request has no cookie, so it ends no login.
    status, _ = await fetch("GET", url, READ_TIMEOUT_SECONDS)
    if status >= 500:
        raise OidcFailure("oidc_unavailable", f"{endpoint} returned {status}")
    if status != 400:
        return url
    log.warning("OIDC sign-out cannot return here: register %s as a post-logout redirect URI", return_uri)
    return _with_query(endpoint, query)


def take_flow(db: Database, state: str, browser_secrets: list[str]) -> Row | None:
    """Remove and return a flow, so that it can be finished only once, and only by the browser that began it.

    `browser_secrets` are the values of the flow's cookie in the request.
    """
    with db.transaction():
        flow = db.one("SELECT * FROM oidc_flows WHERE state = ? AND expires_at > ?", state, now())
        if flow is None or accounts.digest(flow["browser"]) not in map(accounts.digest, browser_secrets):
            return None
        db.run("DELETE FROM oidc_flows WHERE state = ?", state)
        return flow


async def redeem(client: OidcClient, flow: Row, code: str) -> IdTokenClaims:
    """Exchange the authorization code for tokens, and return the verified claims about the user."""
    provider = await _discover(client)
    form = {
        "grant_type": "authorization_code",
        "code": code,
        "redirect_uri": flow["redirect_uri"],
        "code_verifier": flow["verifier"],
        "client_id": client.client_id,
    }
    headers = {}
    if client.client_secret:
        # RFC 6749 2.3.1: the id and the secret are each form-encoded before they are joined.
        pair = f"{quote_plus(client.client_id)}:{quote_plus(client.client_secret)}"
        headers["Authorization"] = f"Basic {base64.b64encode(pair.encode()).decode()}"
    tokens = await _fetch_json(_Tokens, "POST", provider.token_endpoint, data=form, headers=headers)
    keys = await _fetch_json(_Keys, "GET", provider.jwks_uri)
    claims = verify(tokens.id_token, keys.keys, provider.issuer, client.client_id, flow["nonce"])
    return with_realm_roles(claims, tokens.access_token or "", keys.keys, client.client_id)


def _signed_claims(token: str, keys: list[Json], issuer: str, *, audience: str | None) -> Json:
    import jwt  # imported here because it loads `cryptography`, which only OIDC needs

    key_id, key_set = jwt.get_unverified_header(token).get("kid"), jwt.PyJWKSet(keys)
    return jwt.decode(
        token,
        (key_set[key_id] if key_id else key_set.keys[0]).key,
        ALGORITHMS,
        issuer=issuer,
        audience=audience,
        leeway=30,
        options={"require": ["exp", "iat", "sub"], "verify_aud": audience is not None},
    )


def verify(token: str, keys: list[Json], issuer: str, client_id: str, nonce: str) -> IdTokenClaims:
    import jwt

    try:
        claims = IdTokenClaims.model_validate(_signed_claims(token, keys, issuer, audience=client_id))
    except (jwt.PyJWTError, KeyError, TypeError, ValidationError) as error:
        raise OidcFailure("oidc_failed", f"the ID token was refused ({type(error).__name__})") from None
    if claims.nonce != nonce or claims.azp not in (None, client_id):
        raise OidcFailure("oidc_failed", "the ID token was made for another sign-in")
    return claims


def with_realm_roles(
    claims: IdTokenClaims, access_token: str, keys: list[Json], client_id: str
) -> IdTokenClaims:
    """Add the realm roles from the access token, unless the ID token has a roles claim of its own.

    By default, Keycloak puts realm roles only in the access token.
    """
    import jwt

    if claims.model_fields_set & {"roles", "realm_access"} or not _has_realm_access(access_token):
        return claims
    try:
        # Skip the audience check: an access token's `aud` names other services, such as `account`.
        # The `azp` check below confirms that the token was issued to this client.
        payload = _signed_claims(access_token, keys, claims.iss, audience=None)
        access = _KeycloakAccess.model_validate(payload)
    except (jwt.PyJWTError, KeyError, TypeError, ValidationError) as error:
        reason = type(error).__name__
    else:
        if (access.sub, access.azp) == (claims.sub, client_id):
            return claims.model_copy(update={"realm_access": access.realm_access})
        reason = "it is for another user or client"
    log.warning("OIDC sign-in ignored the access token's roles (%s); add them to the ID token", reason)
    return claims


def _has_realm_access(access_token: str) -> bool:
    """Whether this looks like Keycloak's token. Other providers' may be opaque, or JWTs for other readers."""
    import jwt

    try:
        return "realm_access" in jwt.decode(access_token, options={"verify_signature": False})
    except jwt.PyJWTError:
        return False


def user_of(db: Database, claims: IdTokenClaims) -> Row:
    """Update or create the user's account.

    The account is found by issuer and subject, never by name, so that a user named `admin` at the provider
    does not get the seeded `admin` account.
    """
    username = claims.preferred_username or claims.sub
    role = "admin" if "admin" in (*claims.roles, *claims.realm_access.roles) else "user"
    names = {"username": username, "display_name": claims.name or username, "role": role}
    db.update("users", {"issuer": claims.iss, "subject": claims.sub}, **names)
    user = db.one("SELECT * FROM users WHERE issuer = ? AND subject = ?", claims.iss, claims.sub)
    return user or accounts.add_user(db, **names, issuer=claims.iss, subject=claims.sub)
