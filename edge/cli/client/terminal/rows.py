"""Prints the trace rows that the core builds: all at once, or live while a turn runs."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from edge.cli.client.terminal.printing import sanitize
from edge.cli.client.terminal.screen import Screen, duration, local_time, one_line, text
from edge.client import core
from edge.client.errors import Json

OUTPUT_LINES = 8
OUTPUT_CHARS = 1200
_TOOL_MARKS = {
    "ok": ("✓", "green"),
    "failed": ("✗", "red"),
    "running": ("…", "yellow"),
    "interrupted": ("■", "yellow"),
}
# row kind: (symbol, style, text to show instead of the row's label)
_KINDS = {
    "request": ("·", "dim", "Request accepted"),
    "setup": ("·", "dim", "Session ready"),
    "completion": ("·", "dim", "Turn completed"),
    "prompt": ("»", "magenta", None),
    "steer": ("»", "magenta", None),
    "error": ("!", "red", None),
    "canceled": ("■", "yellow", None),
}


def show_row(screen: Screen, row: Json, *, full: bool = False) -> None:
    if row.get("preview"):
        return
    clock = local_time(row.get("time"), "%H:%M:%S") or " " * 8

    def margin(mark: str, style: str) -> Text:
        return Text.assemble((clock, "dim"), " ", (mark, style), " ")

    body = row.get("body") or ""
    if tool := row.get("tool"):
        screen.print_with_margin(margin(*_TOOL_MARKS[tool["state"]]), _tool_text(tool, full))
    elif row["kind"] in ("assistant", "final"):
        screen.print_with_margin(
            margin("●", "bold green" if row["kind"] == "final" else "cyan"), screen.markdown(body)
        )
    else:
        mark, style, words = _KINDS.get(row["kind"], ("·", "dim", None))
        label = row["label"].removeprefix("agentrun:")
        if words is None:
            words = body if row["kind"] == "prompt" else label if body in label else f"{label}  {body}"
        if style == "dim" and not full and screen.is_terminal:
            line = text(one_line(words, 400), style)
            line.truncate(max(screen.console.width - 11, 20), overflow="ellipsis")
        else:
            line = text(words, style)
        screen.print_with_margin(margin(mark, style), line)


def _tool_text(tool: Json, full: bool) -> Text:
    shown = Text.assemble(("$ ", "dim"), (_truncate(tool["command"] or tool["name"], full), "bold"))
    if tool["exitCode"]:
        shown.append(f"  exit {tool['exitCode']}", "red")
    if tool["state"] in ("running", "interrupted"):
        shown.append(f"  {tool['state']}", "yellow")
    if (tool["durationMs"] or 0) >= 100:
        shown.append(f"  {duration(tool['durationMs'])}", "dim")
    if output := _truncate(tool["output"], full):
        shown.append(f"\n{output}", "dim")
    return shown


def _truncate(content: str, full: bool) -> str:
    content = sanitize(content).strip("\n")
    kept = content if full else "\n".join(content[:OUTPUT_CHARS].split("\n")[:OUTPUT_LINES])
    rest = len(content) - len(kept)
    return f"{kept}\n… {rest:,} more characters (agent trace --full)" if rest else kept


def _printable_row_count(rows: list[Json]) -> int:
    """How many rows of a running turn can be printed now.

    The agent's newest message is held back until the agent does something else. The message may turn out to
    be the reply, or a copy of the reply without line breaks, and a printed row cannot be removed.
    """
    for index in reversed(range(len(rows))):
        if rows[index]["kind"] != "event":
            return index if rows[index]["kind"] == "assistant" else len(rows)
    return len(rows)


class LiveRows:
    """Prints each row once, when it can no longer change. A status line shows what is still running."""

    def __init__(self, screen: Screen, *, full: bool, skip: frozenset[str], hide_reply: bool) -> None:
        self._screen = screen
        self._full = full
        self._shown = set(skip)
        self._started = time.monotonic()
        self._activity = "Waiting for the agent"
        self._connection = "ok"
        self._spinner = Spinner("dots", style="cyan")
        self._hide_reply = hide_reply

    @contextmanager
    def status_line(self) -> Iterator[None]:
        if not self._screen.is_terminal:
            yield
            return
        with Live(
            self, console=self._screen.console, transient=True, refresh_per_second=8, redirect_stdout=False
        ):
            yield

    def on_trace(self, trace: Json) -> None:
        converted = core.call("traceRows", trace)
        self._started = min(self._started, time.monotonic() - converted["elapsedMs"] / 1000)
        rows = converted["rows"]
        printable = _printable_row_count(rows) if converted["status"] in ("running", "missing") else len(rows)
        self._activity = one_line(rows[printable].get("body"), 200) if printable < len(rows) else "Working"
        # Buffer the output, so that any number of new rows costs one write and one status line redraw.
        with self._screen.console:
            for row in rows[:printable]:
                if (tool := row.get("tool")) and tool["state"] == "running":
                    self._activity = f"$ {one_line(tool['command'], 200)}"
                elif row["rowId"] not in self._shown and not (self._hide_reply and row["kind"] == "final"):
                    self._shown.add(row["rowId"])
                    show_row(self._screen, row, full=self._full)

    def on_connection(self, state: str) -> None:
        if not self._screen.is_terminal and (state == "ok") != (self._connection == "ok"):
            self._screen.hint("Connected again." if state == "ok" else "No response; trying again.")
        self._connection = state

    def __rich__(self) -> Text:
        minutes, seconds = divmod(int(time.monotonic() - self._started), 60)
        activity = (
            (self._activity, "") if self._connection == "ok" else ("No response; trying again", "yellow")
        )
        frame = self._spinner.render(time.monotonic())
        assert isinstance(frame, Text)
        clock = (f"{minutes}:{seconds:02}".rjust(8), "dim")
        return Text.assemble(clock, " ", frame, " ", activity, no_wrap=True, overflow="ellipsis")
