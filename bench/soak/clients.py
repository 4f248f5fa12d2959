"""The HTTP clients. They only record what happens: `audit` judges it."""

import asyncio
import gzip
import random
import zlib
from pathlib import Path
from time import monotonic

from bench.soak.backend import expected_body
from bench.soak.records import (
    AUTHZ,
    OTHER_ORIGIN,
    OWN_ORIGIN,
    SECRET,
    ClientRecords,
    Entrance,
    Sender,
    SentRequest,
)
from bench.soak.rules import CHANGING, LOGIN_TTL_SECONDS, MAX_BODY, TRAVERSAL
from tests.wire import Client, Message, chunk

CHANGING_PATHS = [path for path in CHANGING if path.startswith("/v1/")]
PATHS = ["/v1/x"] * 5 + ["/v1/poll", "/app/x"] * 3 + ["/app/poll", "/v1/admin", "/v1/leases", TRAVERSAL]
PATHS += CHANGING_PATHS
# nginx relays a backend's invalid HTTP as HTTP/0.9, and waits 120 s for one that hangs. `authz` sees neither.
NGINX_FAULTS = ["none"] * 150 + ["reset", "truncate", "twice", "close", "drip"] * 4
FAULTS = NGINX_FAULTS + ["hang"] + ["garbage"] * 4
# Ids of one role have one length, so a switch of caller may change nothing but a digit.
USERS = [
    f"{role}-{n:03}" for role, many in (("user", 300), ("admin", 30), ("invalid", 5)) for n in range(many)
]
# A valid key that is only ever sent in a trailer, so no request may be authenticated as this user.
TRAILER_USER = "admin-in-a-trailer"
# The mixed clients use up their address's budget of failed checks, after which a new login would get 429.
POLLER_ADDRESS = ("127.0.0.2", 0)
_HANDSHAKE = [
    ("Connection", "Upgrade"),
    ("Upgrade", "websocket"),
    ("Sec-WebSocket-Version", "13"),
    ("Sec-WebSocket-Key", "dGhlIHNhbXBsZSBub25jZQ=="),
]


def new_sender(rng: random.Random) -> Sender:
    user, other = rng.choice(USERS), rng.choice(USERS)
    cookie, key = rng.choice([(user, None)] * 5 + [(None, user)] * 3 + [(other, user)])
    return Sender(cookie, key, rng.choice([None, OWN_ORIGIN]), rng.random() < 0.3)


def next_sender(sender: Sender, rng: random.Random) -> Sender:
    """Usually the same. Otherwise one header changes, which work kept from the last request would miss."""
    match rng.randrange(16):
        case 0 | 1:
            return sender._replace(**{"key" if sender.key else "cookie": rng.choice(USERS)})
        case 2:
            return sender._replace(cookie=None)
        case 3:
            return sender._replace(origin=OWN_ORIGIN if sender.origin == OTHER_ORIGIN else OTHER_ORIGIN)
        case 4:
            return sender._replace(forges_identity=not sender.forges_identity)
        case 5:
            return new_sender(rng)
    return sender


class RecordingClient(Client):
    """One connection."""

    def __init__(self, entrance: Entrance, records: ClientRecords, **options: object) -> None:
        super().__init__(entrance.port, **options)
        self.entrance, self.records = entrance, records
        self._number = next(records.numbers)

    def count(self, kind: str, times: int = 1) -> None:
        self.records.traffic[self.entrance.gate, kind] += times

    def request(
        self,
        sender: Sender,
        path: str,
        *,
        mark: str | None = None,
        fault: str = "none",
        body_size: int = 0,
        response_size: int = 100,
        handshake: bool = False,
        trailer: bool = False,
    ) -> SentRequest:
        mark = mark or f"m{next(self.records.numbers)}"
        sent = SentRequest(
            mark, self.entrance, self._number, sender, path, monotonic(), body_size, response_size, handshake
        )
        self.records.requests.append(sent)
        target, body = f"{path}?mark={mark}&fault={fault}&size={response_size}", b"x" * body_size
        headers = sender.headers() + _HANDSHAKE * handshake
        if trailer:
            self.count("keys in a trailer")
            self.send("POST", target, [*headers, ("Transfer-Encoding", "chunked")])
            self.writer.write(chunk(body) + f"0\r\nX-Api-Key: {SECRET}{TRAILER_USER}\r\n\r\n".encode())
        else:
            self.send("POST" if body else "GET", target, headers, body or None)
        return sent

    async def response_to(self, sent: SentRequest) -> Message | None:
        """Read and record the response. None if the connection broke."""
        try:
            response = await self.head()
            if response.status != 101:
                await asyncio.wait_for(response.read_body(), 30)
        except (asyncio.IncompleteReadError, ConnectionError):
            return None
        except (TimeoutError, ValueError, IndexError, asyncio.LimitOverrunError):
            self.records.unanswered.append(sent)
            return None
        sent.status, sent.answered = response.status, monotonic()
        if response.status == 101:
            sent.right_body = response.get("x-mark") == sent.mark
        elif response.status == 200:
            sent.right_body = _decompressed_body(response) == expected_body(sent.mark, sent.response_size)
        return response


def _decompressed_body(response: Message) -> bytes:
    try:
        return gzip.decompress(response.body) if response.get("content-encoding") else response.body
    except (OSError, EOFError, zlib.error):
        return b"a truncated gzip stream"


def is_reusable(response: Message | None) -> bool:
    return response is not None and response.get("connection") != "close"


class MixedClient:
    """Sends reads and writes as many users, alone or pipelined, and asks the backends for faults."""

    def __init__(self, entrance: Entrance, rng: random.Random, records: ClientRecords) -> None:
        self._entrance, self._rng, self._records = entrance, rng, records
        self._sender, self._path, self._body_size = new_sender(rng), PATHS[0], 0

    async def run(self, until: float) -> None:
        while monotonic() < until:
            async with RecordingClient(self._entrance, self._records) as client:
                while monotonic() < until and await self._send_batch(client):
                    await asyncio.sleep(0.01)

    async def _send_batch(self, client: RecordingClient) -> bool:
        """Send one request, or pipeline several. Return whether the connection can be reused."""
        batch = [self._send_one(client) for _ in range(self._rng.choice([1] * 6 + [2, 5]))]
        client.count("pipelined requests", len(batch) - 1)
        if self._rng.random() < 0.03:
            await asyncio.sleep(self._rng.random() / 100)
            client.count("requests whose client vanished", len(batch))
            return False
        while batch:
            response = await client.response_to(batch.pop(0))
            if not is_reusable(response):
                # RFC 9112, section 9.6: after `Connection: close` the client may retry the remaining
                # requests, so none may be forwarded.
                for sent in batch:
                    sent.behind_close = response is not None
                return False
        return True

    def _send_one(self, client: RecordingClient) -> SentRequest:
        rng = self._rng
        self._sender = next_sender(self._sender, rng)
        # Drawn apart, so that the same headers also go to another route, or with another method.
        if rng.random() < 0.3:
            self._path = rng.choice(PATHS)
        if rng.random() < 0.3 or self._body_size > MAX_BODY:
            self._body_size = rng.choice([0] * 6 + [10, 60_000, 70_000])
        fault = rng.choice(NGINX_FAULTS if self._entrance.gate == AUTHZ else FAULTS)
        return client.request(
            self._sender,
            self._path,
            fault=fault,
            body_size=self._body_size,
            response_size=0 if fault == "twice" else rng.choice([100] * 30 + [500_000]),
            trailer=0 < self._body_size <= MAX_BODY and rng.random() < 0.2,
        )


async def _poll(client: RecordingClient, sender: Sender, path: str, until: float, same_mark: bool) -> bool:
    """Repeat one request. Return whether the connection can be reused."""
    mark = None
    while monotonic() < until:
        sent = client.request(sender, path, mark=mark)
        if not is_reusable(await client.response_to(sent)):
            return False
        # After a 502 or 504 the request may still arrive, and would be taken for the next one.
        mark = sent.mark if same_mark and sent.status not in (502, 504) else None
        await asyncio.sleep(0.1)
    return True


async def poll_across_reloads(entrance: Entrance, path: str, records: ClientRecords, until: float) -> None:
    """Keep one connection, and send the same headers to a route that each reload changes."""
    sender = Sender(cookie=USERS[0], origin=OWN_ORIGIN)
    while monotonic() < until:
        async with RecordingClient(entrance, records, local_addr=POLLER_ADDRESS) as client:
            await _poll(client, sender, path, until, same_mark=True)


async def poll_across_revocations(
    entrance: Entrance, credential: str, revoked: Path, records: ClientRecords, until: float
) -> None:
    """Sign in with a new `cookie` or `key`, have it revoked at the backend, and keep using it."""
    same_mark = credential == "cookie"
    while monotonic() < until:
        user = f"user-revoked-{next(records.numbers)}"
        sender = Sender()._replace(**{credential: user})
        async with RecordingClient(entrance, records, local_addr=POLLER_ADDRESS) as client:
            if await _poll(client, sender, "/app/x", min(until, monotonic() + 0.5), same_mark):
                (revoked / user).touch()
                records.revoked[user] = monotonic()
                end = min(until, monotonic() + LOGIN_TTL_SECONDS + 1)
                await _poll(client, sender, "/app/x", end, same_mark)
