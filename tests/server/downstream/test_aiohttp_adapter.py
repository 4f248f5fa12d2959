"""The aiohttp behaviour that the adapter relies on. If a test fails after an upgrade, review the adapter."""

import asyncio
import tomllib
from pathlib import Path
from unittest.mock import Mock

import aiohttp
import pytest

from edge.http.framing import HeadTooLarge
from edge.server.downstream.aiohttp_adapter import Adapter, MalformedHead, Server

GET = b"GET /a?b HTTP/1.1\r\nHost: a\r\n\r\n"


def test_aiohttp_is_the_minor_version_that_is_pinned():
    project = tomllib.loads((Path(__file__).parents[3] / "pyproject.toml").read_text())["project"]
    major, minor = map(int, aiohttp.__version__.split(".")[:2])
    (pin,) = [each for each in project["dependencies"] if each.startswith("aiohttp")]
    assert pin.startswith(f"aiohttp>={major}.{minor}")
    assert pin.endswith(f",<{major}.{minor + 1}")


class AdapterHarness:
    """An adapter on a mock transport that records its calls. Each request's handler waits for `finish`."""

    def __init__(self):
        self.transport = Mock(asyncio.Transport, **{"get_extra_info.return_value": None})
        self.handlers = []
        self._finished = asyncio.Event()
        self.adapter = Adapter(Server(), self._respond)
        self.adapter.connection_made(self.transport)

    async def _respond(self):
        self.handlers.append(asyncio.current_task())
        await self._finished.wait()
        self._finished.clear()

    async def settle(self):
        for _ in range(10):
            await asyncio.sleep(0)

    async def finish(self):
        self._finished.set()
        await self.settle()

    @property
    def calls(self):
        return [name for name, *_ in self.transport.method_calls if name != "get_extra_info"]


@pytest.fixture
async def harness():
    yield (harness := AdapterHarness())
    harness.adapter.connection_lost(None)
    await harness.settle()


async def test_a_head_is_parsed_immediately_and_handled_in_a_later_loop_iteration(harness):
    await harness.settle()
    harness.adapter.feed_head(GET[:-1], False)
    harness.adapter.feed_head(GET[-1:], True)
    head = harness.adapter.head
    assert (head.method, head.path, head.version, head.headers["host"]) == ("GET", "/a?b", (1, 1), "a")
    assert (bool(head.chunked), head.should_close, harness.adapter.body.at_eof()) == (False, False, True)
    assert not harness.handlers
    await harness.settle()
    assert len(harness.handlers) == 1


@pytest.mark.parametrize("extra_headers", [b"", b"Connection: Upgrade\r\nUpgrade: websocket\r\n"])
async def test_aiohttp_writes_nothing_closes_nothing_and_accepts_the_next_request(harness, extra_headers):
    for number in range(40):
        harness.adapter.feed_head(
            b"POST /%d HTTP/1.1\r\nHost: a\r\n%bContent-Length: 2\r\n\r\n" % (number, extra_headers), True
        )
        harness.adapter.feed_body(b"ab", True)
        assert harness.adapter.has_whole_body()
        assert (harness.adapter.head.path, harness.adapter.body.read_nowait()) == (f"/{number}", b"ab")
        await harness.finish()
    assert len(harness.handlers) == 40
    assert set(harness.calls) <= {"resume_reading"}


@pytest.mark.parametrize(
    "data,last,error",
    [
        (b"\x16\x03\x01", False, MalformedHead),
        (b"GET /" + b"a" * 40_000, False, HeadTooLarge),
        (GET[:-2] + b"A: b\r\n" * 200, False, HeadTooLarge),
        # The parser and the framing disagree on where the head ends.
        (GET, False, MalformedHead),
        (GET[:-2], True, MalformedHead),
        (GET + GET, True, MalformedHead),
    ],
)
async def test_an_invalid_head_raises_and_aiohttp_writes_and_logs_nothing(harness, caplog, data, last, error):
    with pytest.raises(error):
        harness.adapter.feed_head(data, last)
    await harness.finish()
    assert (harness.calls, caplog.text) == ([], "")


async def test_an_unread_body_pauses_reading_and_abandoning_the_body_resumes_it(harness, caplog):
    harness.adapter.feed_head(b"POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n", True)
    harness.adapter.feed_body(b"x" * 128 * 1024, False)
    assert harness.calls == []
    harness.adapter.feed_body(b"x", False)
    assert harness.calls == ["pause_reading"]
    harness.adapter.abandon_body(KeyError())
    with pytest.raises(KeyError):
        await harness.adapter.body.readany()
    await harness.finish()
    assert (harness.calls, caplog.text) == (["pause_reading", "resume_reading"], "")


async def test_a_body_in_tiny_pieces_is_kept_in_few_objects(harness):
    pieces = [b"%02d" % (number % 100) for number in range(20_000)]
    harness.adapter.feed_head(b"POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 50000\r\n\r\n", True)
    for piece in pieces:
        harness.adapter.feed_body(piece, False)
    assert len(harness.adapter.body._buffer) < 2000
    assert harness.adapter.body.read_nowait() == b"".join(pieces)


async def test_losing_the_connection_cancels_the_handler_and_fails_the_body(harness):
    harness.adapter.feed_head(b"POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 2\r\n\r\n", True)
    body = harness.adapter.body
    await harness.settle()
    harness.adapter.connection_lost(None)
    await harness.settle()
    assert harness.handlers[0].cancelled()
    assert isinstance(body.exception(), ConnectionResetError)


async def test_shutdown_cancels_a_handler_that_does_not_finish(harness):
    harness.adapter.feed_head(GET, True)
    await harness.settle()
    await harness.adapter.shutdown(0.01)
    await harness.settle()
    assert harness.handlers[0].cancelled()


REPEATED = {
    "no body": (b"", b"", True),
    "a body": (b"Content-Length: 2\r\n", b"ab", False),
    "an upgrade": (b"Connection: Upgrade\r\nUpgrade: websocket\r\n", b"", False),
}


@pytest.mark.parametrize("lines,body,reused", REPEATED.values(), ids=REPEATED)
async def test_the_parse_of_a_plain_head_is_reused_and_the_parser_stays_usable(harness, lines, body, reused):
    adapter, heads = harness.adapter, []
    await harness.settle()
    # More than the parser's own count of unhandled messages allows, in case that drifts.
    for number in range(40):
        adapter.feed_head(b"POST /same HTTP/1.1\r\nHost: a\r\n%b\r\n" % lines, True)
        if body:
            adapter.feed_body(body, True)
        heads.append(adapter.head)
        assert (adapter.head.path, adapter.has_whole_body(), adapter.body.read_nowait()) == (
            "/same",
            True,
            body,
        )
        await harness.finish()
        adapter.feed_head(b"PUT /%d HTTP/1.1\r\nHost: a\r\nContent-Length: 1\r\n\r\n" % number, True)
        adapter.feed_body(b"x", True)
        assert (adapter.head.path, adapter.body.read_nowait()) == (f"/{number}", b"x")
        await harness.finish()
    assert len(harness.handlers) == 80
    assert (heads[-1] is heads[-2]) is reused


async def test_a_head_that_comes_while_aiohttp_is_busy_does_not_replace_the_kept_parse(harness):
    adapter = harness.adapter
    for _ in range(2):
        adapter.feed_head(GET, True)
        await harness.finish()
    kept = adapter.head
    adapter.feed_head(GET, True)
    await harness.settle()
    adapter.feed_head(GET, True)
    assert adapter.head is not kept
    await harness.finish()
    await harness.finish()
    adapter.feed_head(GET, True)
    assert adapter.head is kept


async def test_the_end_of_a_head_is_not_taken_for_a_whole_head_that_was_parsed_before(harness):
    for _ in range(3):
        harness.adapter.feed_head(GET, True)
        await harness.finish()
    harness.adapter.feed_head(b"GET /other HTTP/1.1\r\nX-Line: ", False)
    harness.adapter.feed_head(GET, True)
    assert (harness.adapter.head.path, harness.adapter.raw_headers) == ("/other", b"")
