"""Routes for signing in, with a password or an OpenID provider, and for signing out."""

import logging
import math
import re
from urllib.parse import quote, urlsplit

from edge.devapi import accounts, oidc
from edge.devapi.options import OidcClient
from edge.devapi.routes.table import LOGIN_COOKIE, ApiRoutes, Body, RouteRequest, is_form
from edge.devapi.wire import Answer, ApiError, Json, json_response, redirect

log = logging.getLogger(__name__)
routes = ApiRoutes()

CALLBACK = "/auth/oidc/callback"
MAX_RETURN_URL = 2000


class SignIn(Body):
    username: str = ""
    password: str = ""
    return_to: str | None = None


@routes.add("GET", "/auth/session", public=True)
def get_login(request: RouteRequest) -> Answer:
    """The user that the cookie or API key belongs to, and the available ways to sign in."""
    return json_response(_login_view(request, request.caller))


@routes.add("POST", "/auth/login", 200, 303, public=True, form=True)
def sign_in(request: RouteRequest, body: SignIn) -> Answer:
    """Sign in with a password. The response to an HTML form is a redirect."""
    user = accounts.by_password(request.db, body.username, body.password)
    if user is None:
        if is_form(request.headers):
            return redirect(_return_url(body.return_to, "invalid_credentials"))
        raise ApiError(401, "invalid_credentials", "The username or the password is wrong.")
    caller, token = accounts.start_login(request.db, user, request.options.login_seconds)
    cookie = _cookie(request, LOGIN_COOKIE, token, request.options.login_seconds)
    if is_form(request.headers):
        return redirect(_return_url(body.return_to), 303, cookie)
    return json_response(_login_view(request, caller), 200, cookie)


@routes.add("POST", "/auth/logout", public=True)
async def sign_out(request: RouteRequest) -> Answer:
    """Revoke the cookie, and return the URL at which the browser can end the OpenID provider's login."""
    with request.db.transaction():
        tokens = request.cookies(LOGIN_COOKIE)
        caller = next(filter(None, (accounts.by_cookie(request.db, token) for token in tokens)), None)
        for token in tokens:
            accounts.end_login(request.db, token)
    client = request.options.oidc
    url = (
        await oidc.end_session_url(client, caller.user, f"{_origin(request)}/") if client and caller else None
    )
    return json_response({"ok": True, "endSessionUrl": url}, 200, _cookie(request, LOGIN_COOKIE, "", 0))


@routes.add("GET", "/auth/oidc/login", 302, 303, public=True, query=("returnTo", "prompt"))
async def begin_oidc(request: RouteRequest) -> Answer:
    """Redirect the browser to the OpenID provider. `prompt=login` is forwarded."""
    return_to = _return_url(request.query.get("returnTo"))
    reauthenticate = request.query.get("prompt") == "login"
    try:
        flow, url = await oidc.begin(
            request.db,
            _client(request),
            _origin(request) + CALLBACK,
            return_to,
            reauthenticate=reauthenticate,
        )
    except oidc.OidcFailure as failure:
        return _oidc_failed(failure, return_to)
    cookie = _cookie(request, _flow_cookie(flow["state"]), flow["browser"], oidc.FLOW_SECONDS, CALLBACK)
    return redirect(url, 302, cookie)


@routes.add("GET", CALLBACK, 303, public=True, query=("code", "state", "error"))
async def finish_oidc(request: RouteRequest) -> Answer:
    """Finish signing in, and redirect to the page that the user first requested."""
    client, state = _client(request), request.query.get("state", "")
    flow = oidc.take_flow(request.db, state, request.cookies(_flow_cookie(state)))
    if flow is None:
        return redirect(_return_url("/", "oidc_expired"))
    clear_flow_cookie = _cookie(request, _flow_cookie(state), "", 0, CALLBACK)
    try:
        if error := request.query.get("error"):
            code = "oidc_denied" if error == "access_denied" else "oidc_failed"
            raise oidc.OidcFailure(code, f"the provider said {error[:100]!r}")
        claims = await oidc.redeem(client, flow, request.query.get("code", ""))
    except oidc.OidcFailure as failure:
        return _oidc_failed(failure, flow["return_to"], clear_flow_cookie)
    with request.db.transaction():
        _, token = accounts.start_login(
            request.db, oidc.user_of(request.db, claims), request.options.login_seconds
        )
    cookie = _cookie(request, LOGIN_COOKIE, token, request.options.login_seconds)
    return redirect(flow["return_to"], 303, cookie, clear_flow_cookie)


def _login_view(request: RouteRequest, caller: accounts.AuthenticatedUser | None) -> Json:
    has_oidc, admin = request.options.oidc is not None, caller and caller.user["role"] == "admin"
    return {
        "authenticated": caller is not None,
        "actor": caller and accounts.actor(caller.user),
        "authMethod": caller and caller.method,
        "expiresAt": caller and caller.expires_at,
        "oidc": {"enabled": has_oidc, "loginUrl": "/auth/oidc/login" if has_oidc else None},
        "capabilities": ["admin.users", "device-pods.admin"] if admin else [],
    }


def _client(request: RouteRequest) -> OidcClient:
    if request.options.oidc is None:
        raise ApiError(404, "oidc_not_configured", "No OpenID provider is set; sign in with a password.")
    return request.options.oidc


def _oidc_failed(failure: oidc.OidcFailure, return_to: str, *headers: tuple[str, str]) -> Answer:
    log.warning("OIDC sign-in failed: %s", failure)
    return redirect(_return_url(return_to, failure.code), 303, *headers)


def _flow_cookie(state: str) -> str:
    """The name of a flow's cookie. Each flow has its own, so that two tabs can sign in at the same time."""
    return f"hwlab_oidc_{state[:8]}"


def _origin(request: RouteRequest) -> str:
    """The origin that the browser used, from the edge's `X-Forwarded-*` headers, or from `Host`."""
    scheme = "https" if request.headers.get("x-forwarded-proto") == "https" else "http"
    host = request.headers.get("x-forwarded-host") or request.headers.get("host", "")
    return f"{scheme}://{quote(host, safe=':[]', errors='replace')}"


def _cookie(request: RouteRequest, name: str, value: str, seconds: float, path: str = "/") -> tuple[str, str]:
    secure = "; Secure" if _origin(request).startswith("https:") else ""
    attributes = f"Path={path}; Max-Age={math.ceil(seconds)}; HttpOnly; SameSite=Lax{secure}"
    return "Set-Cookie", f"{name}={value}; {attributes}"


def _return_url(requested: str | None, error: str | None = None) -> str:
    """Return `requested` if it is a path on this origin, or else `/`. `error` is added as `authError`.

    This prevents an open redirect. Browsers read `//host` and `/\\host` as other sites, and ignore tab
    characters in a URL, so all of these are rejected.
    """
    same_origin = (
        requested and len(requested) <= MAX_RETURN_URL and re.fullmatch(r"/(?!/)[^\\\x00-\x1f]*", requested)
    )
    parts = urlsplit(quote(requested, safe="/?#&=%+:@,;") if requested and same_origin else "/")
    query = [pair for pair in parts.query.split("&") if pair and not pair.startswith("authError=")]
    return parts._replace(query="&".join([*query, f"authError={error}"] if error else query)).geturl()
