"""The built-in backend, changed so that its huge trace compresses as poorly as a real one.

The scripted trace repeats itself, and gzips about 30 to 1. A recorded trace of the real service gzips about
8 to 1 at the edge's compression level. To match that ratio, part of each event's message is replaced by
random characters.
"""

import asyncio
import random
import string
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import orjson
from aiohttp import web

from edge.devapi import Account, CloudApi

NOISE_CHARS = 92


@dataclass(frozen=True, slots=True)
class Case:
    description: str
    dense: bool
    events_in_results: bool


CASES = {
    "scripted": Case("the built-in backend's trace as it is", dense=False, events_in_results=True),
    "dense": Case("a trace that compresses as a real one does", dense=True, events_in_results=True),
    "whole": Case(
        "as dense, but results have no events: each poll fetches the trace",
        dense=True,
        events_in_results=False,
    ),
}


@cache
def noise(seq: int) -> str:
    return "".join(random.Random(seq).choices(string.ascii_letters + string.digits, k=NOISE_CHARS))


def rewrite(body: bytes, case: Case) -> bytes:
    document = orjson.loads(body)
    trace = document.get("runnerTrace", document)
    if trace is not document and not case.events_in_results:
        trace["events"] = []
    for event in trace["events"] if case.dense else ():
        if event["type"] != "assistant":
            event["message"] = noise(event["seq"]) + event["message"][NOISE_CHARS:]
    return orjson.dumps(document)


async def handle(api: CloudApi, case: Case, request: web.BaseRequest) -> web.Response:
    response = await api.handle(request.method, request.raw_path, request.headers, await request.read())
    polled = request.path.startswith(("/v1/agent/chat/result/", "/v1/agent/chat/trace/"))
    body = rewrite(response.body, case) if polled and response.status < 300 else response.body
    return web.Response(status=response.status, headers=response.headers, body=body)


@contextmanager
def trace_backend(data_dir: Path, case: Case) -> Iterator[tuple[str, Account]]:
    """Yield the backend's URL and an account. It runs in its own thread, because Playwright's calls block."""

    async def start() -> tuple[CloudApi, web.ServerRunner]:
        api = CloudApi(data_dir)
        runner = web.ServerRunner(web.Server(partial(handle, api, case)), shutdown_timeout=0.1)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        return api, runner

    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    api, runner = asyncio.run_coroutine_threadsafe(start(), loop).result()
    try:
        yield f"http://127.0.0.1:{runner.addresses[0][1]}", api.accounts[1]
    finally:
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
        asyncio.run_coroutine_threadsafe(api.close(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
