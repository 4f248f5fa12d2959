"""The soak test's clients. They send mixed requests as many users, and record each outcome."""

import asyncio
import gzip
import random
from collections import Counter
from dataclasses import dataclass, field
from itertools import count

from bench.soak.backend import expected_body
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
TOGGLED_ROUTE = "  - {id: flapping, path: /v1/flapping, access: deny}\n"

PATHS = ["/v1/x"] * 6 + ["/v1/poll"] * 3 + ["/v1/admin", "/v1/leases", "/v1/flapping", "/v1/x/../admin"]
FAULTS = ["none"] * 150 + ["hang"] + ["reset", "garbage", "truncate", "twice", "close", "drip"] * 4
USERS = (
    [f"user-{n}" for n in range(300)] + [f"admin-{n}" for n in range(30)] + [f"invalid-{n}" for n in range(5)]
)
# A valid key that is only ever sent in a trailer, so no request may be authenticated as this user.
TRAILER_USER = "admin-in-a-trailer"


@dataclass
class ClientRecords:
    outcomes: Counter[str] = field(default_factory=Counter)
    request_kinds: Counter[str] = field(default_factory=Counter)
    writes: set[str] = field(default_factory=set)
    # Marks of requests that must not reach the backend: the policy forbids them, or the edge refused them.
    refused: set[str] = field(default_factory=set)
    wrong_responses: list[str] = field(default_factory=list)
    marks: "count[int]" = field(default_factory=count)


def is_forbidden(path: str, user: str) -> bool:
    if path == "/v1/poll":
        return False
    closed = path in ("/v1/leases", "/v1/x/../admin")
    return closed or user.startswith("invalid") or (path == "/v1/admin" and not user.startswith("admin"))


@dataclass
class SentRequest:
    mark: str
    user: str
    path: str
    size: int


async def run_client(port: int, rng: random.Random, records: ClientRecords, until: float) -> None:
    loop = asyncio.get_running_loop()
    while loop.time() < until:
        async with Client(port) as client:
            while loop.time() < until and await send_batch(client, rng, records):
                await asyncio.sleep(0.01)


async def send_batch(client: Client, rng: random.Random, records: ClientRecords) -> bool:
    """Send one request, or pipeline several. Return whether the connection can be reused."""
    batch = [send_one(client, rng, records) for _ in range(rng.choice([1] * 6 + [2, 5]))]
    records.request_kinds["pipelined"] += len(batch) - 1
    if rng.random() < 0.03:
        await asyncio.sleep(rng.random() / 100)
        records.outcomes["the client disconnected"] += len(batch)
        return False
    while batch:
        try:
            response = await client.receive()
        except (asyncio.IncompleteReadError, ConnectionError):
            records.outcomes["a broken connection"] += len(batch)
            return False
        check_response(batch.pop(0), response, records)
        if response.get("connection") == "close":
            # RFC 9112, section 9.6: the client may retry the remaining requests, so none may be forwarded.
            records.refused.update(sent.mark for sent in batch)
            records.outcomes["pipelined behind Connection: close"] += len(batch)
            return False
    return True


def send_one(client: Client, rng: random.Random, records: ClientRecords) -> SentRequest:
    mark, user, path = f"m{next(records.marks)}", rng.choice(USERS), rng.choice(PATHS)
    fault, body = rng.choice(FAULTS), rng.choice([None, None, b"x" * rng.choice([10, 60_000, 70_000])])
    size = 0 if fault == "twice" else rng.choice([100] * 30 + [500_000])
    headers = [("X-Mark", mark), ("X-Fault", fault), ("X-Size", size), ("Accept-Encoding", "gzip")]
    headers.append(rng.choice([("Cookie", f"hwlab_session={user}"), ("X-Api-Key", user)]))
    too_large = len(body or b"") > 65_536
    if body:
        records.writes.add(mark)
    if is_forbidden(path, user) or too_large:
        records.refused.add(mark)
    if body and not too_large and rng.random() < 0.2:
        records.request_kinds["with a trailer"] += 1
        client.send("POST", path, [*headers, ("Transfer-Encoding", "chunked")])
        client.writer.write(chunk(body) + f"0\r\nX-Api-Key: {TRAILER_USER}\r\n\r\n".encode())
    else:
        client.send("POST" if body else "GET", path, headers, body)
    return SentRequest(mark, user, path, size)


def check_response(sent: SentRequest, response: Message, records: ClientRecords) -> None:
    records.outcomes[str(response.status)] += 1
    if response.status in (400, 401, 403, 413, 429, 503):
        records.refused.add(sent.mark)
        refusal_expected = is_forbidden(sent.path, sent.user) or sent.path == "/v1/flapping"
        right = refusal_expected or response.status in (413, 503)
    else:
        expected = expected_body(sent.mark, sent.user, sent.size)
        right = response.status in (502, 504) or decompressed_body(response) == expected
    if not right:
        records.wrong_responses.append(sent.mark)


def decompressed_body(response: Message) -> bytes:
    try:
        return gzip.decompress(response.body) if response.get("content-encoding") else response.body
    except (OSError, EOFError):
        return b"a truncated gzip stream"
