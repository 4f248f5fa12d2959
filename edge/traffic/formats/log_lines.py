"""Parsing one line of an access log. Each line is recognised alone, so a file may mix formats.

A query, a header or a URL's password may be a secret. None of them is kept, apart from the few headers that
the gate's checks read.
"""

import re
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, NamedTuple

import orjson

from edge.http.messages import Headers
from edge.http.origins import is_host
from edge.policies.core.routes import METHODS
from edge.traffic.formats.entries import GateOutcome, ascii_target, split_url
from edge.traffic.formats.logged_headers import UPGRADE, LoginSign, gate_headers, login_sign

LOG_FORMATS = "the edge's own, nginx's or Apache's combined or common, and Caddy's or Traefik's JSON"
# Why a line is skipped.
NOT_A_REQUEST = "a line that is no request"
NO_PATH = "a request for no path, such as CONNECT or OPTIONS *"

_METHOD = r"[\w!#$%&'*+.^`|~-]{1,32}"
_USUAL_METHODS = frozenset(METHODS)
_IS_METHOD = re.compile(_METHOD, re.ASCII).fullmatch
# The target ends at a space, not at a quote: Traefik does not escape the quotes in a query.
_COMBINED = re.compile(
    rf'(.*?) \[([^\[\]]{{1,40}})\] "({_METHOD}) ([^ ]++) HTTP/\d(?:\.\d)?" (\d{{1,3}}|-) (?:\d++|-)(?!\S)',
    re.ASCII,
).match
_IS_PLAIN_PATH = re.compile(r"/[!-~]*").fullmatch
_ESCAPE = re.compile(r"\\(?:x([0-9A-Fa-f]{2})|([\\\"bnrtv]))")
_ESCAPED = {"b": "%08", "n": "%0A", "r": "%0D", "t": "%09", "v": "%0B", "\\": "\\", '"': '"'}
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_COMBINED_TIME = re.compile(r"(\d\d)/(\w{3})/(\d{4}):(\S+) (\S+)").fullmatch
_NUMBERS = (int, float)
_MAX_NAME_CHARS = 128
_MAX_HOST_CHARS = 300


class LogLine(NamedTuple):
    """A request as an access log shows it. An empty text or a 0 means that the log does not show it."""

    method: str
    # ASCII, not decoded, and without the query.
    path: str
    status: int
    # When the request began, in seconds since the epoch.
    started: float
    client: str
    host: str
    user: str
    login: LoginSign
    # Only those that the gate's checks read.
    headers: Headers = ()
    # Of the request's body.
    size: int = 0
    # The rest is only in the edge's own log. `roles` is None if no login was accepted, or the line is older
    # than that field.
    outcome: GateOutcome | None = None
    roles: tuple[str, ...] | None = None


def parse_line(text: str) -> LogLine | str:
    """The request in `text`, which has no white space around it, or else the reason why there is none."""
    if not text.startswith("{"):
        return _combined(text)
    try:
        fields = orjson.loads(text)
        if "verdict" in fields:
            return _own(fields)
        return _traefik(fields, '"request_' in text) if "RequestMethod" in fields else _caddy(fields)
    # The text is not JSON, or a field is missing or has the wrong type.
    except (ValueError, LookupError, TypeError, AttributeError):
        return NOT_A_REQUEST


def _combined(text: str) -> LogLine | str:
    if (found := _COMBINED(text)) is None:
        return NOT_A_REQUEST
    start, time, method, target, status = found.groups()
    # `start` is "[HOST] CLIENT - USER". A user name may hold spaces, and a collector may add a prefix.
    before, dash, user = start.partition(" - ")
    if not dash:
        before, _, user = start.rpartition(" ")
        before = before.rpartition(" ")[0]
    # A line that was cut, and to which the next one was appended, would mix two requests.
    if not before or '] "' in start:
        return NOT_A_REQUEST
    host, _, client = before.rpartition(" ")
    if "\\" in target:
        target = _ESCAPE.sub(_unescaped, target)
    path, url_host = _split_target(target)
    if not path:
        return NO_PATH
    # Only Traefik writes a lone 0: nginx writes 000.
    code = _traefik_zero(method) if status == "0" else 0 if status == "-" else int(status)
    user = "" if user in ("-", '""') else user
    return LogLine(
        method,
        path,
        code,
        _combined_time(time),
        client[:_MAX_NAME_CHARS],
        _host(host or url_host),
        user,
        "present" if user else "unknown",
        UPGRADE if code == 101 else (),
    )


def _unescaped(found: re.Match[str]) -> str:
    if found[2]:
        return _ESCAPED[found[2]]
    byte = int(found[1], 16)
    return chr(byte) if 0x20 < byte < 0x7F else f"%{byte:02X}"


def _own(fields: dict[str, Any]) -> LogLine | str:
    status = _status(fields["status"])
    if (method := fields["method"]) not in _USUAL_METHODS and not _IS_METHOD(method):
        return NOT_A_REQUEST
    if not (path := _split_target(fields["path"])[0]):
        return NO_PATH
    if (roles := fields.get("roles")) is not None:
        if type(roles) is not list:
            return NOT_A_REQUEST
        roles = tuple(map(str.__str__, roles))
    user = fields.get("actorId")
    return LogLine(
        method,
        path,
        status,
        _began(_iso_time(fields.get("time")), fields.get("durationMs"), 1000),
        _name(fields.get("client")),
        "",
        "" if user is None else str(user),
        "unknown" if user is None and roles is None else "present",
        UPGRADE if fields.get("websocket") else (),
        0,
        _outcome(fields["verdict"], status, _name(fields.get("code")), _name(fields.get("route"))),
        roles,
    )


@lru_cache(maxsize=1024)
def _outcome(verdict: str, status: int, code: str, route: str) -> GateOutcome:
    if verdict in ("forward", "local"):
        return GateOutcome(verdict, None, None, route or None)
    if verdict != "refuse":
        raise ValueError("not a verdict")
    # A browser gets a redirect to the sign-in page in place of the 401.
    return GateOutcome(verdict, 401 if code == "unauthenticated" else status, code or None, route or None)


def _caddy(fields: dict[str, Any]) -> LogLine | str:
    request = fields["request"]
    # Caddy's error and debug lines repeat a request, with its status.
    if not fields.get("logger", "http.log.access").startswith("http.log.access"):
        return NOT_A_REQUEST
    if (method := request["method"]) not in _USUAL_METHODS and not _IS_METHOD(method):
        return NOT_A_REQUEST
    if not (path := _split_target(target := request["uri"])[0]):
        return NO_PATH
    status, user, sent = _status(fields["status"]), fields.get("user_id"), request.get("headers") or {}
    login: LoginSign
    if user or "Cookie" in sent or "client_common_name" in request.get("tls", ()):
        login = "present"
    else:
        login = "unknown" if request.get("headers") is None else login_sign(sent, target.partition("?")[2])
    size = fields.get("bytes_read")
    if "Content-Length" in sent and (length := str(sent["Content-Length"][0])).isdecimal():
        size = int(length)
    time = fields.get("ts")
    return LogLine(
        method,
        path,
        status,
        _began(_iso_time(time) if type(time) is str else _epoch_time(time), fields.get("duration")),
        _name(request.get("client_ip") or request.get("remote_ip") or request.get("remote_addr")),
        _host(request.get("host") or ""),
        str(user) if user else "",
        login,
        gate_headers(sent, status),
        int(_number(size)) if size else 0,
    )


def _traefik(fields: dict[str, Any], has_headers: bool) -> LogLine | str:
    if (method := fields["RequestMethod"]) not in _USUAL_METHODS and not _IS_METHOD(method):
        return NOT_A_REQUEST
    if not (path := _split_target(fields["RequestPath"])[0]):
        return NO_PATH
    status = _status(fields["DownstreamStatus"]) or _traefik_zero(method)
    user, size = str(fields.get("ClientUsername") or "-"), fields.get("RequestContentSize")
    login: LoginSign = "unknown" if user == "-" else "present"
    headers: Headers = UPGRADE if status == 101 else ()
    if has_headers:
        sent = {name[8:]: [value] for name, value in fields.items() if name[:8] == "request_"}
        headers = gate_headers(sent, status)
        # Traefik logs only the headers that it is told to keep, so a missing one shows nothing.
        if login_sign(sent, "") == "present":
            login = "present"
    return LogLine(
        method,
        path,
        status,
        _iso_time(fields.get("StartUTC") or fields.get("StartLocal") or fields.get("time")),
        # Behind a trusted proxy, this is the whole `X-Forwarded-For` header.
        _name(fields.get("ClientHost")).rpartition(",")[2].strip(),
        _host(fields.get("RequestAddr") or fields.get("RequestHost") or ""),
        "" if user == "-" else user,
        login,
        headers,
        int(_number(size)) if size else 0,
    )


def _traefik_zero(method: str) -> int:
    """Traefik logs an upgraded connection with status 0. A client that left gets 499."""
    return 101 if method == "GET" else 0


def _split_target(target: str) -> tuple[str, str]:
    """The path, or "" if there is none, and the host if the target is a whole URL."""
    path, host = target.partition("?")[0], ""
    if _IS_PLAIN_PATH(path):
        return path, host
    if not path.startswith("/"):
        if (url := split_url(path)) is None:
            return "", ""
        path, host = url[1], url[0].partition("://")[2]
    return ascii_target(path), host


def _host(text: str) -> str:
    return text.lower() if text and len(text) <= _MAX_HOST_CHARS and is_host(text) else ""


def _name(value: str | None) -> str:
    """Raises `TypeError` for another type, as slicing alone would not for a list."""
    return "" if value is None else "" + value[:_MAX_NAME_CHARS]


def _status(value: Any) -> int:
    """A log shipper may have turned the number into text, or into 200.0."""
    status: int = value if type(value) is int else int(str(value).removesuffix(".0"))
    if not 0 <= status < 1000:
        raise ValueError("not a status")
    return status


def _number(value: Any) -> float:
    return value if type(value) in _NUMBERS and 0 < value < 2**63 else 0


def _began(ended: float, duration: Any, per_second: int = 1) -> float:
    known = type(duration) in _NUMBERS and 0 < duration < ended
    return ended - duration / per_second if known else ended


def _epoch_time(value: object) -> float:
    """Caddy can be set to write milliseconds or nanoseconds."""
    time = _number(value)
    while time > 1e11:
        time /= 1000
    return time


def _iso_time(text: Any) -> float:
    try:
        parsed = datetime.fromisoformat(text)
        return (parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)).timestamp()
    except (ValueError, TypeError):
        return 0


@lru_cache(maxsize=256)
def _combined_time(text: str) -> float:
    """`strptime` is not used: it is ten times slower, and its month names follow the locale."""
    if (found := _COMBINED_TIME(text)) and found[2] in _MONTHS:
        text = f"{found[3]}-{_MONTHS.index(found[2]) + 1:02}-{found[1]}T{found[4]}{found[5]}"
    return _iso_time(text)
