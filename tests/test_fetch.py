import asyncio
from types import SimpleNamespace

import aiohttp
import pytest

from edge import fetch
from edge.fetch import fetch_capped
from tests.wire import raw_response


@pytest.mark.parametrize("size,truncated", [(10, False), (11, True)])
async def test_a_body_is_truncated_only_if_it_is_over_the_limit(backend, size, truncated):
    backend.reply = raw_response(b"x" * size)
    got = await fetch_capped(aiohttp.request, "GET", backend.url, 10)
    assert (got.body, got.truncated) == (b"x" * 10, truncated)


async def test_a_redirect_is_not_followed(backend):
    backend.reply = raw_response(b"", 302, [("Location", "/elsewhere")])
    got = await fetch_capped(aiohttp.request, "GET", backend.url, 10)
    assert (got.response.status, len(backend.seen)) == (302, 1)


async def test_the_head_is_timed_before_the_body_is_read(monkeypatch):
    """The doctor compares this time with `Date`, so a slow body must not look like clock skew."""
    timed = asyncio.Event()
    monkeypatch.setattr(fetch, "time", SimpleNamespace(time=lambda: timed.set() or 5.0))

    async def respond(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(raw_response(b"ok")[:-2])
        await timed.wait()
        writer.write(b"ok")
        writer.close()

    async with await asyncio.start_server(respond, "127.0.0.1", 0) as server, asyncio.timeout(30):
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        got = await fetch_capped(aiohttp.request, "GET", url, 10)
    assert (got.body, got.head_time) == (b"ok", 5.0)
