"""The kinds of traffic that a run must have had. A check with nothing to work on would pass by default."""

from collections import Counter
from collections.abc import Iterator

from bench.soak.audit import REFUSAL_STATUSES
from bench.soak.faults import PolicyHistory
from bench.soak.records import GATES, SERVE, ClientRecords, SentRequest
from bench.soak.rules import BACKENDS, CHANGING, LOGIN_TTL_SECONDS

_THROUGH_EACH_GATE = [
    *(f"requests that reached {backend}" for backend in BACKENDS),
    "responses with status 200, direct",
    "responses with status 200, through HAProxy",
    "writes",
    "refused requests",
    "writes refused from another origin",
    "pipelined requests",
    "requests whose client vanished",
    "keys in a trailer",
    "forwarded with forged identity headers",
    "kept connection: the same headers",
    "kept connection: the same request, byte for byte",
    "kept connection: another caller",
    "kept connection: the cookie dropped",
    "kept connection: another origin",
    "kept connection: the same headers after a reload",
    "kept connection: refused after a revocation",
    *(f"WebSockets to {backend}" for backend in BACKENDS),
    "WebSockets through HAProxy",
    "refused handshakes",
    "handshakes refused from another origin",
    "WebSocket messages",
    "WebSockets whose client vanished",
    "WebSockets that outlived a reload",
]
REQUIRED = [(gate, kind) for kind in _THROUGH_EACH_GATE for gate in GATES] + [
    (SERVE, f"WebSockets on {path} that a reload ended") for path in CHANGING if path.startswith("/ws/")
]


def count_traffic(records: ClientRecords, histories: dict[str, PolicyHistory]) -> Counter[tuple[str, str]]:
    """By gate and kind. Only requests that got a response count."""
    traffic = Counter[tuple[str, str]]()
    # By connection: its last request, and the last one whose policy is certain, with that policy's number.
    last: dict[int, SentRequest] = {}
    certain: dict[int, tuple[SentRequest, int]] = {}
    accepted = set[tuple[int, str]]()
    for request in records.requests:
        if request.status is None:
            continue
        gate, connection, user = request.entrance.gate, request.connection, request.sender.user or ""
        kinds = list(_kinds(request))
        # Behind HAProxy, the client's connection is not the one that the gate sees.
        if not request.entrance.pooled:
            kinds += _changes(last[connection], request) if connection in last else ()
            last[connection] = request
            if len(numbers := histories[gate].between(request.sent, request.answered)) == 1:
                before, number = certain.get(connection, (request, numbers[0]))
                if number != numbers[0] and before.sender == request.sender and request.path in CHANGING:
                    kinds.append("kept connection: the same headers after a reload")
                certain[connection] = request, numbers[0]
        if user in records.revoked and request.status == 200:
            accepted.add((connection, user))
        elif (connection, user) in accepted and request.status == 401:
            expired = request.sent > records.revoked[user] + LOGIN_TTL_SECONDS
            kinds += ["kept connection: refused after a revocation"] if expired else []
        traffic.update((gate, kind) for kind in kinds)
    return traffic


def _kinds(request: SentRequest) -> Iterator[str]:
    if request.status == 200:
        yield f"responses with status 200, {'through HAProxy' if request.entrance.pooled else 'direct'}"
        if request.body_size:
            yield "writes"
    elif request.status == 101 and request.entrance.pooled:
        yield "WebSockets through HAProxy"
    elif request.status in REFUSAL_STATUSES:
        yield "refused handshakes" if request.handshake else "refused requests"
        # These routes have no other reason for a 403.
        if request.status == 403 and request.path in ("/v1/x", "/app/x", "/ws/x", "/ws/app"):
            yield f"{'handshakes' if request.handshake else 'writes'} refused from another origin"


def _changes(before: SentRequest, request: SentRequest) -> Iterator[str]:
    old, new = before.sender, request.sender
    if (old, before.body_size, before.handshake) == (new, request.body_size, request.handshake):
        yield "kept connection: the same headers"
    if before.mark == request.mark:
        yield "kept connection: the same request, byte for byte"
    if old.user and new.user and old.user != new.user:
        yield "kept connection: another caller"
    if old.cookie and not new.user:
        yield "kept connection: the cookie dropped"
    if old.origin != new.origin and old.user == new.user:
        yield "kept connection: another origin"
