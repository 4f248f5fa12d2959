"""Converting between mitmproxy's flows and the gate's requests and responses."""

from email.utils import formatdate

from mitmproxy import http
from multidict import CIMultiDict

from edge.gate.admit import Gate
from edge.gate.context import RequestContext
from edge.gate.responses import Refused
from edge.http.header_lines import block_of
from edge.http.limits import MAX_HEAD_BYTES, MAX_HEADER_COUNT, MAX_LINE_BYTES
from edge.http.messages import Headers, Request, Response
from edge.http.origins import parse_origin
from edge.policies import Verdict

_MARKERS = {Verdict.FORWARD: "", Verdict.LOCAL: ":house:", Verdict.REFUSE: ":no_entry:"}
_UPGRADE_LINES = [("Connection", "Upgrade"), ("Upgrade", "websocket")]


def _text(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")


def read_headers(message: http.Message) -> list[tuple[str, str]]:
    return [(_text(name), _text(value)) for name, value in message.headers.fields]


def _write_headers(headers: Headers) -> http.Headers:
    return http.Headers((name.encode(), value.encode("utf-8", "surrogateescape")) for name, value in headers)


def read_request(flow: http.HTTPFlow) -> Request:
    request = flow.request
    headers = CIMultiDict(read_headers(request))
    if request.authority:
        headers.setdefault("Host", request.authority)
    # `request.method` is converted to upper case, but mitmproxy would forward the method as it was sent.
    method, target = _text(request.data.method), _text(request.data.path)
    return Request(method, target, headers, flow.client_conn.peername[0], flow.client_conn.tls)


def check_head(request: Request) -> None:
    """Refuse the heads that the edge's own server refuses and mitmproxy's parser accepts."""
    lines = [request.target, *(name + value for name, value in request.headers.items())]
    sizes = [len(line) for line in lines]
    if len(request.headers) > MAX_HEADER_COUNT or sum(sizes) > MAX_HEAD_BYTES or max(sizes) > MAX_LINE_BYTES:
        raise Refused(431, "headers_too_large", "The request's head is too large.")
    if (
        any(mark in line for line in lines for mark in "\r\n\0")
        or not request.method.isupper()
        or ",".join(request.headers.getall("Transfer-Encoding", ["chunked"])).lower() != "chunked"
    ):
        raise Refused(400, "bad_request", "The request is not well-formed HTTP.")


def write_response(flow: http.HTTPFlow, response: Response, request_id: str) -> None:
    headers = [*response.headers, ("X-Request-Id", request_id), ("Date", formatdate(usegmt=True))]
    if response.status not in (204, 304):
        headers.append(("Content-Length", str(len(response.body))))
    # The body is set afterwards, because `make` would compress an already compressed body again.
    made = http.Response.make(response.status)
    made.headers = _write_headers(headers)
    # A range of a static file is a memoryview, which mitmproxy does not take.
    made.raw_content = b"" if flow.request.method == "HEAD" else bytes(response.body)
    flow.response = made


def asks_for_tunnel(flow: http.HTTPFlow, context: RequestContext) -> bool:
    """Whether the upgrade is passed on. As in the server, not with a body, and only in HTTP/1.1."""
    request = flow.request
    has_body = bool(request.raw_content) or "Transfer-Encoding" in context.request.headers
    return context.decision.tunnel and request.is_http11 and not has_body


def rewrite_for_upstream(flow: http.HTTPFlow, context: RequestContext, upstream: str) -> None:
    """Send the request to the backend, whatever host it named, with only the headers that the gate kept."""
    request, target = flow.request, parse_origin(upstream)
    headers = list(context.upstream_headers)
    if request.raw_content or "Content-Length" in request.headers or "Transfer-Encoding" in request.headers:
        headers.append(("Content-Length", str(len(request.raw_content or b""))))
    headers += _UPGRADE_LINES if asks_for_tunnel(flow, context) else _connection_line(request)
    host = target.authority if context.upstream_host is None else context.upstream_host
    request.scheme = target.scheme
    request.data.host, request.data.port = target.host, target.port
    if request.is_http2 or request.is_http3:
        request.authority = host
    else:
        request.authority = ""
        headers.insert(0, ("Host", host))
    request.headers = _write_headers(headers)
    request.trailers = None


def rewrite_response(response: http.Response, context: RequestContext, gate: Gate) -> None:
    kept = gate.on_response(context, block_of(read_headers(response)))
    headers = kept.pairs()
    if "x-request-id" not in kept.by_name:
        headers.append(("X-Request-Id", context.id))
    if response.status_code == 101 and response.headers.get("Upgrade", "").lower() == "websocket":
        headers = [header for header in headers if header[0].lower() != "content-length"] + _UPGRADE_LINES
    else:
        headers += [("Transfer-Encoding", value) for value in response.headers.get_all("Transfer-Encoding")]
        headers += _connection_line(response)
    response.headers = _write_headers(headers)


def _connection_line(message: http.Message) -> list[tuple[str, str]]:
    """Keep `Connection: close`: mitmproxy reads it to decide whether to close its two connections."""
    return [("Connection", "close")] if "close" in message.headers.get("Connection", "").lower() else []


def mark(flow: http.HTTPFlow, context: RequestContext) -> None:
    decision = context.decision
    route = decision.route.id if decision.route else None
    flow.metadata["hwlab"] = {
        "verdict": decision.verdict.value,
        "route": route,
        "code": decision.code,
        "reason": context.reason and context.reason.value,
        "role": next(iter(context.caller.roles), "") if context.caller else None,
        "roles": list(context.caller.roles) if context.caller else None,
        "shadow": context.shadow,
        "requestId": context.id,
    }
    words = [decision.verdict.value, decision.code, route and f"route={route}"]
    flow.comment = " ".join(filter(None, words))
    flow.marked = _MARKERS[decision.verdict] or flow.marked
