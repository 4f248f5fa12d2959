"""Request framing (where each head and body ends), tested with no socket."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.http.chunks import MalformedChunk
from edge.http.framing import MAX_HELD_BYTES, BodyPart, Framing, HeadPart, HeadTooLarge, State
from edge.http.limits import MAX_HEAD_BYTES
from tests.sequences import random_request, read_with_h11, split_randomly

GET = b"GET / HTTP/1.1\r\nHost: a\r\n\r\n"


def events(framing, data):
    framing.receive(data)
    return list(iter(framing.next_event, None))


def expecting_body(length):
    framing = Framing()
    framing.receive(GET)
    assert framing.next_event() == HeadPart(GET, True)
    framing.expect_body(length)
    return framing


def parse_requests(pieces):
    """Each request's head and body, for a server that responds as soon as a request is complete."""
    framing, requests, head, body = Framing(), [], b"", b""
    for piece in pieces:
        framing.receive(piece)
        while event := framing.next_event():
            if isinstance(event, BodyPart):
                body += event.data
            else:
                head += event.data
                if event.last:
                    length = re.search(rb"Content-Length: (\d+)", head)
                    framing.expect_body(None if b"chunked" in head else int(length[1]) if length else 0)
            if framing.state in (State.DONE, State.MUST_CLOSE):
                requests.append((head, body))
                head = body = b""
                framing.next_request() if framing.state is State.DONE else framing.close()
    return requests


@given(st.randoms(use_true_random=False), st.integers(1, 6))
def test_requests_end_where_h11_says_however_the_bytes_are_split(rng, count):
    data = b"".join(random_request(rng, f"m{n}") for n in range(count))
    expected = []
    for request in read_with_h11(data)[0]:
        expected.append((f"{request.method} {request.target} ".encode(), request.body))
        if request.get("transfer-encoding"):
            break
    parsed = parse_requests(split_randomly(rng, data))
    assert [(head.partition(b"HTTP/")[0], body) for head, body in parsed] == expected
    assert all(head.index(b"\r\n\r\n") == len(head) - 4 for head, _ in parsed)


@pytest.mark.parametrize("step", [1000, 1 << 20])
def test_the_head_limit_is_exact_and_counts_only_the_head(step):
    def pieces(size):
        head = b"POST / HTTP/1.1\r\nContent-Length: 70000\r\nA: ".ljust(size - 4, b"a") + b"\r\n\r\n"
        data = (b"\r\n" + head + b"b" * 70_000) * 2
        return [data[at : at + step] for at in range(0, len(data), step)]

    assert [len(head) for head, _ in parse_requests(pieces(MAX_HEAD_BYTES))] == [MAX_HEAD_BYTES] * 2
    with pytest.raises(HeadTooLarge):
        parse_requests(pieces(MAX_HEAD_BYTES + 1))


def test_pipelined_bytes_are_buffered_until_the_response_ends():
    framing = expecting_body(2)
    assert events(framing, b"ab" + GET) == [BodyPart(b"ab", True)]
    assert framing.next_request()
    assert framing.next_event() == HeadPart(GET, True)


def test_over_the_buffer_limit_nothing_more_is_buffered_or_parsed():
    framing = expecting_body(0)
    assert (events(framing, b"x" * MAX_HELD_BYTES), framing.state, framing.dropped) == ([], State.DONE, False)
    assert (events(framing, b"x"), framing.state, framing.dropped) == ([], State.MUST_CLOSE, True)
    with pytest.raises(KeyError):
        framing.next_request()


def test_nothing_is_parsed_after_a_malformed_chunk():
    framing = expecting_body(None)
    with pytest.raises(MalformedChunk):
        events(framing, b"1\r\nab\r\n0\r\n\r\n")
    assert (events(framing, GET), framing.state) == ([], State.MUST_CLOSE)


@pytest.mark.parametrize("length,more,dropped", [(0, b"", False), (0, b"G", True), (2, b"a", True)])
def test_closing_reports_whether_the_client_may_still_be_sending(length, more, dropped):
    events(framing := expecting_body(length), more)
    framing.close()
    assert framing.dropped is dropped
    assert events(framing, GET) == []
