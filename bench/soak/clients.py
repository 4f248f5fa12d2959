"""Many users' mixed requests, and what became of each."""

import asyncio
import gzip
import random
from collections import Counter
from dataclasses import dataclass, field
from itertools import count

from bench.soak.backend import document
from tests.wire import Client, Message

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


@dataclass
class Ledger:
    outcomes: Counter[str] = field(default_factory=Counter)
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


async def keep_asking(port: int, rng: random.Random, ledger: Ledger, until: float) -> None:
    loop = asyncio.get_running_loop()
    while loop.time() < until:
        async with Client(port) as client:
            while loop.time() < until and await ask_once(client, rng, ledger):
                await asyncio.sleep(0.01)


async def ask_once(client: Client, rng: random.Random, ledger: Ledger) -> bool:
    """Whether the connection can be used again."""
    mark, user, path = f"m{next(ledger.marks)}", rng.choice(USERS), rng.choice(PATHS)
    fault, body = rng.choice(FAULTS), rng.choice([None, None, b"x" * rng.choice([10, 60_000, 70_000])])
    size = 0 if fault == "twice" else rng.choice([100] * 30 + [500_000])
    headers = [("X-Mark", mark), ("X-Fault", fault), ("X-Size", size), ("Accept-Encoding", "gzip")]
    headers.append(rng.choice([("Cookie", f"hwlab_session={user}"), ("X-Api-Key", user)]))
    if body:
        ledger.writes.add(mark)
    if is_forbidden(path, user) or len(body or b"") > 65_536:
        ledger.refused.add(mark)
    client.send("POST" if body else "GET", path, headers, body)
    if rng.random() < 0.03:
        await asyncio.sleep(rng.random() / 100)
        ledger.outcomes["the client vanished"] += 1
        return False
    try:
        got = await client.receive()
    except (asyncio.IncompleteReadError, ConnectionError):
        ledger.outcomes["a broken connection"] += 1
        return False
    ledger.outcomes[str(got.status)] += 1
    if got.status in (400, 401, 403, 413, 429, 503):
        ledger.refused.add(mark)
    elif got.status not in (502, 504) and plain_body(got) != document(mark, user, size):
        ledger.wrong_answers.append(mark)
    return bool(got.get("connection") != "close")


def plain_body(got: Message) -> bytes:
    try:
        return gzip.decompress(got.body) if got.get("content-encoding") else got.body
    except (OSError, EOFError):
        return b"a cut gzip stream"
