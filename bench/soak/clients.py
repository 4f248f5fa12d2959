"""Many users' mixed requests, and what became of each."""

import asyncio
import gzip
import random
from collections import Counter
from dataclasses import dataclass, field
from itertools import count

from bench.soak.backend import document
from tests.wire import Client, Message, chunk

POLICY = """\
version: 1
defaults: {max_body: 64KiB, idle_timeout: 1s}
routes:
  - {id: api, methods: [GET, POST], path: "/v1/{rest...}", access: authenticated}
  - {id: admin, methods: [GET, POST], path: /v1/admin, access: authenticated, roles: [admin]}
  - {id: leases, path: /v1/leases, access: deny}
  - {id: poll, methods: [GET, POST], path: /v1/poll, access: public, compress: true}
"""
# Reloads add and remove this route.
FLAPPING = "  - {id: flapping, path: /v1/flapping, access: deny}\n"

PATHS = ["/v1/x"] * 6 + ["/v1/poll"] * 3 + ["/v1/admin", "/v1/leases", "/v1/flapping", "/v1/x/../admin"]
FAULTS = ["none"] * 150 + ["hang"] + ["reset", "garbage", "cut", "twice", "close", "drip"] * 4
USERS = (
    [f"user-{n}" for n in range(300)] + [f"admin-{n}" for n in range(30)] + [f"junk-{n}" for n in range(5)]
)
# A valid key that is only ever sent in a trailer, so nobody may be taken for this user.
TRAILER_USER = "admin-in-a-trailer"


@dataclass
class Ledger:
    outcomes: Counter[str] = field(default_factory=Counter)
    shapes: Counter[str] = field(default_factory=Counter)
    writes: set[str] = field(default_factory=set)
    # Those that the policy forbids, and those that the edge said it refused.
    refused: set[str] = field(default_factory=set)
    wrong_answers: list[str] = field(default_factory=list)
    marks: "count[int]" = field(default_factory=count)


def is_forbidden(path: str, user: str) -> bool:
    if path == "/v1/poll":
        return False
    closed = path in ("/v1/leases", "/v1/x/../admin")
    return closed or user.startswith("junk") or (path == "/v1/admin" and not user.startswith("admin"))


@dataclass
class Asked:
    mark: str
    user: str
    path: str
    size: int


async def keep_asking(port: int, rng: random.Random, ledger: Ledger, until: float) -> None:
    loop = asyncio.get_running_loop()
    while loop.time() < until:
        async with Client(port) as client:
            while loop.time() < until and await ask_some(client, rng, ledger):
                await asyncio.sleep(0.01)


async def ask_some(client: Client, rng: random.Random, ledger: Ledger) -> bool:
    """One request, or several without waiting. Whether the connection can be used again."""
    batch = [send_one(client, rng, ledger) for _ in range(rng.choice([1] * 6 + [2, 5]))]
    ledger.shapes["pipelined"] += len(batch) - 1
    if rng.random() < 0.03:
        await asyncio.sleep(rng.random() / 100)
        ledger.outcomes["the client vanished"] += len(batch)
        return False
    while batch:
        try:
            got = await client.receive()
        except (asyncio.IncompleteReadError, ConnectionError):
            ledger.outcomes["a broken connection"] += len(batch)
            return False
        judge(batch.pop(0), got, ledger)
        if got.get("connection") == "close":
            # RFC 9112, section 9.6: the client may send these again, so none may have been served.
            ledger.refused.update(asked.mark for asked in batch)
            ledger.outcomes["behind a last response"] += len(batch)
            return False
    return True


def send_one(client: Client, rng: random.Random, ledger: Ledger) -> Asked:
    mark, user, path = f"m{next(ledger.marks)}", rng.choice(USERS), rng.choice(PATHS)
    fault, body = rng.choice(FAULTS), rng.choice([None, None, b"x" * rng.choice([10, 60_000, 70_000])])
    size = 0 if fault == "twice" else rng.choice([100] * 30 + [500_000])
    headers = [("X-Mark", mark), ("X-Fault", fault), ("X-Size", size), ("Accept-Encoding", "gzip")]
    headers.append(rng.choice([("Cookie", f"hwlab_session={user}"), ("X-Api-Key", user)]))
    too_large = len(body or b"") > 65_536
    if body:
        ledger.writes.add(mark)
    if is_forbidden(path, user) or too_large:
        ledger.refused.add(mark)
    if body and not too_large and rng.random() < 0.2:
        ledger.shapes["with a trailer"] += 1
        client.send("POST", path, [*headers, ("Transfer-Encoding", "chunked")])
        client.writer.write(chunk(body) + f"0\r\nX-Api-Key: {TRAILER_USER}\r\n\r\n".encode())
    else:
        client.send("POST" if body else "GET", path, headers, body)
    return Asked(mark, user, path, size)


def judge(asked: Asked, got: Message, ledger: Ledger) -> None:
    ledger.outcomes[str(got.status)] += 1
    if got.status in (400, 401, 403, 413, 429, 503):
        ledger.refused.add(asked.mark)
        deserved = is_forbidden(asked.path, asked.user) or asked.path == "/v1/flapping"
        right = deserved or got.status in (413, 503)
    else:
        right = got.status in (502, 504) or plain_body(got) == document(asked.mark, asked.user, asked.size)
    if not right:
        ledger.wrong_answers.append(asked.mark)


def plain_body(got: Message) -> bytes:
    try:
        return gzip.decompress(got.body) if got.get("content-encoding") else got.body
    except (OSError, EOFError):
        return b"a cut gzip stream"
