"""What the carrier allows a client."""

from dataclasses import dataclass

# Longer than the 60 s for which frp pools a connection, so that it never reuses one as we close it.
KEEP_ALIVE_SECONDS = 90
# An upload earns one more second of patience with this many bytes.
MIN_UPLOAD_RATE = 256
# After the last response has been sent, how long we go on reading, so that a reset does not destroy it.
LINGER_SECONDS = 2


@dataclass(frozen=True, slots=True)
class ConnectionLimits:
    connections: int
    # For a PROXY header, a TLS handshake, and a request's head from its first byte.
    head_seconds: float
    # For a client that sends none of its body, or takes none of its answer.
    stall_seconds: float
