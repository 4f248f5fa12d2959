"""Each row is printed exactly once, however the trace grows between polls."""

import io

import pytest

from edge.cli.client.terminal.rows import LiveRows, show_row
from edge.cli.client.terminal.screen import Screen
from edge.client import core

REPLY = "## Flashed\n\nThe board answers."
ASSISTANT = {"type": "assistant", "label": "agentrun:assistant:message"}
TOOL = {"type": "tool_call", "itemId": "call_1", "command": "make flash"}
START = [
    ASSISTANT | {"message": "Building first."},
    TOOL | {"label": "item/commandExecution:started"},
    TOOL | {"label": "item/commandExecution:completed", "exitCode": 0},
]
endings = pytest.mark.parametrize("last", [REPLY, " ".join(REPLY.split())], ids=["whole", "flattened"])


def growing(last):
    """The trace as each poll would return it, with `last` as the agent's last message."""
    events = [*START, ASSISTANT | {"message": last}, {"type": "backend", "label": "agentrun:backend:new"}]
    events = [event | {"seq": seq, "sourceSeq": seq} for seq, event in enumerate(events, 1)]
    running = [{"status": "running", "events": events[:count]} for count in range(len(events) + 1)]
    return [*running, {"status": "completed", "events": events, "finalResponse": {"text": REPLY}}]


def followed(traces, hide_reply=False):
    rows = LiveRows(Screen(shown := io.StringIO()), full=False, skip=frozenset(), hide_reply=hide_reply)
    for trace in traces:
        rows.on_trace(trace)
    return shown.getvalue()


@endings
@pytest.mark.parametrize("full", [False, True])
def test_an_ended_trace_shows_its_reply_once(last, full):
    screen = Screen(shown := io.StringIO())
    for row in core.call("traceView", growing(last)[-1])["rows"]:
        show_row(screen, row, full=full)
    assert shown.getvalue().count("The board answers.") == 1


@endings
def test_following_shows_what_reading_afterwards_would(last):
    shown = followed(growing(last))
    assert shown == followed(growing(last)[-1:])
    assert [shown.count(words) for words in ("Building first.", "make flash", "answers.")] == [1, 1, 1]


@endings
def test_the_reply_is_kept_for_standard_output_when_headless(last):
    assert "answers." not in followed(growing(last), hide_reply=True)


def test_a_message_is_shown_as_soon_as_the_agents_next_step_begins():
    assert "Building first." in followed(growing(REPLY)[:3])


def test_a_canceled_turn_keeps_its_last_message():
    *running, _ = growing("Half way.")
    assert "Half way." in followed([*running, running[-1] | {"status": "canceled"}])
