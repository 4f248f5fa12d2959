"""The limits and timeouts of a client's connection."""

from dataclasses import dataclass

# Longer than frp's 60 s idle timeout, so that frp never reuses a connection just as the edge closes it.
KEEP_ALIVE_SECONDS = 90
# Bytes per second. Each this many bytes of an upload add one second to its timeout, up to `stall_seconds`.
MIN_UPLOAD_RATE = 256
# How long the edge keeps reading after the last response, so that a TCP reset cannot destroy that response.
LINGER_SECONDS = 2


@dataclass(frozen=True, slots=True)
class ConnectionLimits:
    connections: int
    # The timeout for each of: a PROXY header, a TLS handshake, and a request's head from its first byte.
    head_seconds: float
    # The timeout for a client that stops sending its request's body, or stops reading its response.
    stall_seconds: float
