"""What the clients sent and got. Times are from `time.monotonic`, which all processes share."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

SERVE, AUTHZ = GATES = ("serve", "authz")
OWN_ORIGIN, OTHER_ORIGIN = "http://lab.test:19666", "http://bad.test:19666"
# A credential is this and the user's id, so a backend can find one in any header.
SECRET = "secret-"
_FORGED = [("X-User", "admin-forged"), ("x-roles", "admin,forged"), ("X_User", "admin-forged")]


class Entrance(NamedTuple):
    gate: str
    port: int
    # Through HAProxy, which reuses one connection for different clients' requests.
    pooled: bool


class Sender(NamedTuple):
    """The headers that say who sends a request. `cookie` and `key` are users' ids."""

    cookie: str | None = None
    key: str | None = None
    origin: str | None = None
    forges_identity: bool = False

    @property
    def user(self) -> str | None:
        return self.key or self.cookie

    def headers(self) -> list[tuple[str, str]]:
        headers = [("Accept-Encoding", "gzip")]
        if self.cookie:
            headers.append(("Cookie", f"theme=dark; hwlab_session={SECRET}{self.cookie}"))
        if self.key:
            # Both forms of a key are in use, and each user keeps to one.
            bearer = ("Authorization", f"Bearer {SECRET}{self.key}")
            headers.append(bearer if self.key[-1] in "02468" else ("X-Api-Key", SECRET + self.key))
        if self.origin:
            headers.append(("Origin", self.origin))
        return headers + _FORGED * self.forges_identity


@dataclass(slots=True)
class SentRequest:
    mark: str
    entrance: Entrance
    connection: int
    sender: Sender
    path: str
    sent: float
    body_size: int = 0
    response_size: int = 100
    handshake: bool = False
    # The response, if one came.
    status: int | None = None
    answered: float = 0.0
    right_body: bool = False
    # It was pipelined behind a response with `Connection: close`.
    behind_close: bool = False


@dataclass(slots=True)
class OpenedTunnel:
    handshake: SentRequest
    backend: str
    messages: int = 0
    # When the last message that got its reply was sent.
    last_relayed: float = 0.0
    # "left" if the client ended it; otherwise "reset", "closed", "stalled" or "wrong frame".
    end: str = "left"
    ended: float = 0.0


@dataclass
class ClientRecords:
    requests: list[SentRequest] = field(default_factory=list)
    tunnels: list[OpenedTunnel] = field(default_factory=list)
    # When each revoked user's login stopped being valid at the backend.
    revoked: dict[str, float] = field(default_factory=dict)
    # By gate and kind: what only the client knows that it did.
    traffic: Counter[tuple[str, str]] = field(default_factory=Counter)
    # Requests whose response did not come in 30 s, or was not HTTP.
    unanswered: list[SentRequest] = field(default_factory=list)
    numbers: "count[int]" = field(default_factory=count)
