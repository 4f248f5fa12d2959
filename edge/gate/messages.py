"""What passes between a carrier and the gate."""

from dataclasses import dataclass
from itertools import count
from secrets import token_hex

import orjson
from multidict import MultiMapping

from edge.gate.upstream import Headers
from edge.logins.caller import Caller
from edge.logins.credentials import PresentedCredentials
from edge.policies import Decision

SERVICE_ID = "hwlab-cloud-web"

_PROCESS = token_hex(6)
_serial = count(1)


def new_request_id() -> str:
    return f"req_{_PROCESS}{next(_serial):08x}"


@dataclass(slots=True)
class Request:
    method: str
    # As sent: the path and the query.
    target: str
    # Case-insensitive.
    headers: MultiMapping[str]
    # The other end of the connection, or the address in its PROXY header.
    peer: str
    secure: bool = False
    # It came to the direct port, where no peer is a trusted proxy.
    direct: bool = False


@dataclass(frozen=True, slots=True)
class Response:
    """A whole answer of the edge's own. The carrier adds the framing and the request id."""

    status: int
    headers: Headers
    body: bytes


@dataclass(slots=True)
class RequestContext:
    id: str
    request: Request
    client: str
    # The path, decoded.
    segments: tuple[str, ...]
    decision: Decision
    caller: Caller | None = None
    # Set when the verdict is `refuse`.
    refusal: Response | None = None
    # Set when the verdict is `forward`: the headers that go on, and the origin that the client used.
    headers: Headers = ()
    origin: str = ""
    # The credentials of a logout, to be forgotten.
    signing_out: PresentedCredentials | None = None
    # The shadow policy's verdict, if it disagrees.
    shadow: str | None = None


def json_response(body: object, status: int = 200, headers: Headers = ()) -> Response:
    own = [
        ("Content-Type", "application/json"),
        ("Cache-Control", "no-store"),
        ("X-Content-Type-Options", "nosniff"),
    ]
    return Response(status, [*own, *headers], orjson.dumps(body))


def error_response(status: int, code: str, message: str, request_id: str, headers: Headers = ()) -> Response:
    if status == 401:
        headers = [*headers, ("WWW-Authenticate", f'Bearer realm="{SERVICE_ID}"')]
    body = {"error": {"code": code, "message": message}, "serviceId": SERVICE_ID, "requestId": request_id}
    return json_response(body, status, headers)
