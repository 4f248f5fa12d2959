"""A turn is sent at most once, even to a cloud-api that starts a turn for every POST that it receives."""

from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.client.errors import ClientError, no_response_error
from edge.client.submit import CONFIRM_SECONDS, compose, deliver, steer
from tests.client.fakes import FakeNetwork

FAILURES = {
    "refused": lambda: no_response_error("edge_unreachable", "", sent=False),
    "closed": lambda: no_response_error("connection_lost", ""),
    "timed out": lambda: no_response_error("request_timeout", ""),
    "502": lambda: (502, {"error": {"code": "upstream_unavailable"}}),
    "504": lambda: (504, b""),
    "tunnel page": lambda: (404, b"<html></html>"),
}


class FakeCloudApi:
    """`posts` has a pair for each POST: its failure, and the seconds until its turn starts (None: never)."""

    def __init__(self, posts, reads=()):
        self.posts, self.reads, self.starts = list(posts), list(reads), []

    def __call__(self, request, now):
        if request.method == "POST":
            failure, delay = self.posts.pop(0) if self.posts else (None, 0)
            if delay is not None and failure != "refused":
                self.starts.append(now + delay)
        else:
            failure = self.reads.pop(0) if self.reads else None
        if failure:
            if isinstance(outcome := FAILURES[failure](), ClientError):
                raise outcome
            return outcome
        if any(start <= now for start in self.starts):
            return 202, {"status": "running"}
        return 404, {"error": {"code": "trace_not_found"}}


def turn():
    return compose({"session": {"sessionId": "ses_1", "status": "idle"}}, "flash it", may_steer=False)


failures = st.sampled_from(list(FAILURES))


@given(
    st.lists(st.tuples(failures, st.none() | st.integers(0, CONFIRM_SECONDS)), max_size=5),
    st.lists(st.none() | failures, max_size=20),
    st.booleans(),
)
def test_no_sequence_of_failures_starts_a_turn_twice(posts, reads, keep_trying):
    backend = FakeCloudApi(posts, reads)
    with suppress(ClientError):
        deliver(FakeNetwork(backend).api, turn(), keep_trying=keep_trying)
        assert len(backend.starts) == 1
    assert len(backend.starts) <= 1


@pytest.mark.parametrize("failure", ["refused", "closed", "502", "tunnel page"])
def test_a_turn_that_never_arrived_is_resent_unchanged(failure):
    network = FakeNetwork(FakeCloudApi([(failure, None)]))
    assert deliver(network.api, turn(), keep_trying=True) == {"status": "running"}
    assert network.posts == 2
    assert network.requests[0].body == network.requests[-1].body


@pytest.mark.parametrize(
    "submission,failure", [(turn, "timed out"), (turn, "504"), (lambda: steer("trc_1", "stop"), "closed")]
)
def test_a_request_that_may_still_arrive_is_never_resent(submission, failure):
    network = FakeNetwork(FakeCloudApi([(failure, 600)]))
    with pytest.raises(ClientError) as raised:
        deliver(network.api, submission(), keep_trying=True)
    assert (raised.value.details["delivery"], network.posts) == ("unknown", 1)
