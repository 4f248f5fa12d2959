"""The head of a request, and a complete response, as plain values."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from multidict import MultiMapping

# In the order and letter case in which they were sent. The text is UTF-8 with `surrogateescape`, so any
# byte can be written back unchanged.
Headers = Sequence[tuple[str, str]]


@dataclass(slots=True)
class Request:
    """A request's head as the client sent it, and the connection that it came on."""

    method: str
    # The path and the query, not decoded.
    target: str
    # Names are case-insensitive.
    headers: MultiMapping[str]
    # The IP address at the other end of the connection, or the one in the connection's PROXY header.
    peer: str
    # The connection uses TLS.
    secure: bool = False
    # `peer` is the client, even if it is a trusted proxy: as on `--direct-port`.
    direct: bool = False
    # The bytes that `headers` was read from. Empty if the carrier does not have them.
    raw_headers: bytes = field(default=b"", repr=False)


@dataclass(frozen=True, slots=True)
class Response:
    """A response whose body is all in memory. The carrier adds the framing headers and the request id."""

    status: int
    headers: Headers
    # A view for a range of a static file, which is not copied.
    body: bytes | memoryview
