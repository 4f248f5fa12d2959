"""Against a cloud-api that starts a turn for every POST that reaches it."""

from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.client.errors import ClientError, no_answer
from edge.client.submit import SETTLE_SECONDS, compose, deliver, steer
from tests.client.fakes import Line

FAILURES = {
    "refused": lambda: no_answer("edge_unreachable", "", sent=False),
    "closed": lambda: no_answer("connection_lost", ""),
    "timed out": lambda: no_answer("request_timeout", ""),
    "502": lambda: (502, {"error": {"code": "upstream_unavailable"}}),
    "504": lambda: (504, b""),
    "tunnel page": lambda: (404, b"<html></html>"),
}


class Backend:
    """`posts` says what befalls each POST: a failure, and how much later, if ever, the turn starts."""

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
    st.lists(st.tuples(failures, st.none() | st.integers(0, SETTLE_SECONDS)), max_size=5),
    st.lists(st.none() | failures, max_size=20),
    st.booleans(),
)
def test_no_run_of_failures_starts_a_turn_twice(posts, reads, patient):
    backend = Backend(posts, reads)
    with suppress(ClientError):
        deliver(Line(backend).api, turn(), patient=patient)
        assert len(backend.starts) == 1
    assert len(backend.starts) <= 1


@pytest.mark.parametrize("failure", ["refused", "closed", "502", "tunnel page"])
def test_a_turn_that_never_arrived_goes_again_unchanged(failure):
    line = Line(Backend([(failure, None)]))
    assert deliver(line.api, turn(), patient=True) == {"status": "running"}
    assert line.posts == 2
    assert line.requests[0].body == line.requests[-1].body


@pytest.mark.parametrize(
    "submission,failure", [(turn, "timed out"), (turn, "504"), (lambda: steer("trc_1", "stop"), "closed")]
)
def test_what_may_still_be_on_its_way_never_goes_again(submission, failure):
    line = Line(Backend([(failure, 600)]))
    with pytest.raises(ClientError) as raised:
        deliver(line.api, submission(), patient=True)
    assert (raised.value.details["delivery"], line.posts) == ("unknown", 1)
