import pytest

from edge.client import core
from tests.client.node import call_in_node
from tests.client.traces import long_trace

TIMES = [
    "2026-03-02T08:00:01+08:00",
    "2026-03-02T00:00:02",
    "2026-03-02 00:00:03",
    "March 2, 2026",
    "5",
    "",
    7,
]
TEXTS = ["half a pair \ud83d", "\x00\x1b[2J", "\u2028", "𠮷" * 5000, None, 1e21, ["x"]]


def odd_trace():
    trace = long_trace(120, repeats=True)
    for number, event in enumerate(trace["events"][20:]):
        event |= {"createdAt": TIMES[number % 7], "message": TEXTS[number // 6 % 7]}
    trace["events"] += [None, 3, "text", {}, {"label": "__proto__", "seq": -0.5}]
    return trace


@pytest.mark.parametrize("trace", [long_trace(6000, repeats=True), odd_trace()], ids=["long", "odd"])
@pytest.mark.parametrize("name,options", [("traceRows", {"noise": True}), ("traceView", {"tail": 80})])
def test_node_and_the_embedded_engine_give_identical_rows(trace, name, options):
    embedded = core.call(name, trace, options)
    assert len(embedded["rows"]) > 20
    assert embedded == call_in_node(name, trace, options)
