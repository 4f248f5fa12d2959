"""Inferring the edge's verdict and the caller from an entry's headers and body, if they were not recorded."""

import re
from functools import lru_cache

from edge.gate.responses import CODE_HEADER, SERVICE_ID
from edge.logins.caller import Caller, CheckUnavailable
from edge.logins.credentials import COOKIE, Credential, CredentialNames, PresentedCredentials, issued_cookie
from edge.logins.introspection import read_login_response
from edge.logins.settings import SESSION_PATH
from edge.traffic.formats.entries import Entry, GateOutcome, Message

SIGN_IN_PATH = "/auth/login"
LOGIN_PATHS = (SESSION_PATH, SIGN_IN_PATH)
FORWARDED = GateOutcome("forward")
# Error codes of refusals that are caused by temporary conditions, not by a policy.
INCIDENTAL_CODES = frozenset({"auth_unavailable", "overloaded", "request_timeout", "headers_too_large"})
_LOCAL = GateOutcome("local")
_REQUEST_ID = re.compile(r"req_[0-9a-f]{20,}")
_SERVICE_ID_BYTES = SERVICE_ID.encode()
_names = lru_cache(maxsize=16)(CredentialNames)


def recorded_outcome(entry: Entry) -> GateOutcome:
    """Return what the edge did with the request.

    An entry that another tool saved has no `gate_info`. It counts as forwarded, unless its headers or body
    show that the edge itself produced the response.
    """
    if entry.gate_info:
        return entry.gate_info.outcome
    response = entry.response
    if not _REQUEST_ID.fullmatch(response.header("x-request-id")):
        return FORWARDED
    if entry.status == 302 and (code := response.header(CODE_HEADER.lower())):
        return GateOutcome("refuse", 401, code)
    if response.header("cross-origin-resource-policy") and response.header("permissions-policy"):
        return _LOCAL
    if _SERVICE_ID_BYTES not in (response.body or b""):
        return FORWARDED
    match response.json():
        case {"serviceId": name, "error": {"code": str(code), "message": str(message)}} if name == SERVICE_ID:
            if code.startswith("upstream_"):
                return FORWARDED
            return _LOCAL if message.startswith("The bundle") else GateOutcome("refuse", entry.status, code)
        case {"serviceId": name} if name == SERVICE_ID:
            return _LOCAL
    return FORWARDED


def may_be_the_edges_own(entry: Entry) -> bool:
    """Whether the response came through an edge, and lacks the body that would show who wrote it."""
    response = entry.response
    return response.body is None and _REQUEST_ID.fullmatch(response.header("x-request-id")) is not None


def recorded_names(entry: Entry, given: CredentialNames) -> CredentialNames:
    """What the entry's logins are called. `given` counts unless the edge recorded names of its own."""
    if (info := entry.gate_info) and (info.cookie_name != COOKIE or info.key_schemes):
        return _names(info.cookie_name, info.key_schemes)
    return given


def presented_credential(entry: Entry, names: CredentialNames) -> Credential | None:
    presented = PresentedCredentials(entry.request.headers, names)
    return next(iter(presented.keys + presented.cookies), None)


def issued_credential(response: Message, names: CredentialNames) -> Credential | None:
    lines = (value for name, value in response.headers if name.lower() == "set-cookie")
    return next(filter(None, (issued_cookie(line, names.cookie) for line in lines)), None)


def caller_in_login_response(entry: Entry, target: str) -> Caller | None:
    """Return the caller that the backend reported, if the entry is a sign-in or a login check."""
    if not target.startswith(LOGIN_PATHS) or not entry.response.body:
        return None
    try:
        login = read_login_response(entry.status, entry.response.body)
    except CheckUnavailable:
        return None
    return login.caller if login else None
