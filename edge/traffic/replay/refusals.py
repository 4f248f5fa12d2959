"""Telling whether a recorded request was refused, and what the refusal depended on."""

import re
from enum import Enum, auto
from typing import Any

from edge.traffic.formats.inference import issued_credential
from edge.traffic.replay.callers import is_sign_in
from edge.traffic.replay.capture import RecordedExchange


class Refusal(Enum):
    # The edge saw no valid login.
    ANONYMOUS = auto()
    ROLE = auto()
    # The backend's reason is not known, and may be that another user owns the resource.
    USER = auto()
    # The backend did not accept the login, or the password.
    LOGIN = auto()
    # The client's address, the page's origin, a rate limit, a busy board or a failure.
    CIRCUMSTANCE = auto()
    # Perhaps none: a backend redirects both after a write that ran and after one that it refused.
    REDIRECT = auto()


# The edge's codes that depend only on the method, the path and the caller. Any other is a circumstance.
_EDGE_CODES = {"unauthenticated": Refusal.ANONYMOUS} | dict.fromkeys(
    (
        "role_required",
        "route_denied",
        "route_not_found",
        "method_not_allowed",
        "path_traversal",
        "ambiguous_path",
    ),
    Refusal.ROLE,
)
# The backend's statuses that the same request from the same user can be expected to get again.
_REPEATABLE_STATUSES = frozenset({400, 403, 404, 405, 406, 410, 415, 422})
_ROLE_CODES = frozenset({"admin_required", "role_required"})
_CIRCUMSTANCE_CODE = re.compile(
    r"network|address|(?<![a-z])ip(?![a-z])|origin|[cx]srf|limit|quota|busy|conflict|locked|offline"
    r"|unavailable|timeout|expired|scope",
    re.IGNORECASE,
)
_FAILED_STATUS = re.compile(r"error|fail(?:ed|ure)?|denied|forbidden|unauthori[sz]ed|[45]\d\d", re.IGNORECASE)
# A redirect to such a page may have refused the login itself, so the same role is not enough.
_ERROR_PAGE = re.compile(r"log[-_]?in|sign[-_]?in|error|denied|forbidden|unauthori", re.IGNORECASE)
_SIGN_OUT = re.compile(r"/(?:log|sign)[-_]?out/?$")


def is_signing_in_or_out(exchange: RecordedExchange) -> bool:
    return is_sign_in(exchange) or bool(_SIGN_OUT.search(exchange.target.partition("?")[0]))


def refusal_of(exchange: RecordedExchange, body: Any, *, shows_cookies: bool) -> Refusal | None:
    """Return None if the request was accepted. `body` is the recorded response's JSON."""
    if exchange.outcome.verdict == "refuse":
        return _EDGE_CODES.get(exchange.outcome.code or "", Refusal.CIRCUMSTANCE)
    status = exchange.entry.status
    if status == 401 or _sends_to_sign_in(exchange):
        return Refusal.LOGIN
    if is_sign_in(exchange):
        # A form's failed sign-in gets a redirect or the form again, and differs only in having no cookie.
        has_cookie = issued_credential(exchange.entry.response, exchange.names) is not None
        failed_form = shows_cookies and body is None and not has_cookie
        failed = is_failure(status, body) or (isinstance(body, dict) and body.get("authenticated") is False)
        return Refusal.LOGIN if failed or failed_form else None
    if not is_failure(status, body):
        return Refusal.REDIRECT if status // 100 == 3 else None
    code = error_code(body)
    if (status >= 400 and status not in _REPEATABLE_STATUSES) or _CIRCUMSTANCE_CODE.search(code):
        return Refusal.CIRCUMSTANCE
    return Refusal.ROLE if code in _ROLE_CODES else Refusal.USER


def is_failure(status: int, body: Any) -> bool:
    """JSON-RPC, GraphQL and some other APIs refuse with status 200, and say so in the body."""
    return status >= 400 or any(map(_reports_failure, body if isinstance(body, list) else [body]))


def _reports_failure(body: Any) -> bool:
    return isinstance(body, dict) and bool(
        body.get("error")
        or body.get("errors")
        or any(body.get(name) is False for name in ("ok", "success"))
        or (isinstance(status := body.get("status"), str | int) and _FAILED_STATUS.fullmatch(str(status)))
    )


def error_code(body: Any) -> str:
    match body:
        case (
            {"error": {"code": str(code)}}
            | {"error": {"data": {"code": str(code)}}}
            | {"error": str(code)}
            | {"errors": [{"extensions": {"code": str(code)}} | {"code": str(code)}, *_]}
            | {"code": str(code)}
        ):
            return code
    return ""


def _sends_to_sign_in(exchange: RecordedExchange) -> bool:
    entry = exchange.entry
    if entry.status // 100 != 3 or _SIGN_OUT.search(exchange.target.partition("?")[0]):
        return False
    # Not the host, which may be `login.example.org` for every page.
    location = entry.response.header("location").removeprefix(exchange.origin)
    return bool(_ERROR_PAGE.search(location))
