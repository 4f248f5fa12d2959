"""Formats text output with rich. Text from a server is sanitized, and is never parsed as rich's markup."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import TextIO

from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text
from rich.theme import Theme

from edge.cli.client.terminal.printing import sanitize

# Rendering longer Markdown would take seconds, so it is printed as plain text.
MAX_MARKDOWN_CHARS = 50_000
_PIPE_WIDTH = 10_000
_STATE_STYLES = {
    "green": ("completed", "succeeded", "idle", "ready", "active", "fresh", "ok"),
    "yellow": ("running", "busy", "missing", "stale", "canceled"),
    "red": ("failed", "blocked", "offline", "evicted", "revoked"),
}
_THEME = Theme({"markdown.code": "cyan", "markdown.code_block": "none"})


def text(value: object, style: str = "") -> Text:
    if isinstance(value, Text):
        return value
    if isinstance(value, bool):
        value = "yes" if value else "no"
    return Text("-", "dim") if value in (None, "") else Text(sanitize(value), style)


def status_text(value: object) -> Text:
    return text(value, next((style for style, states in _STATE_STYLES.items() if value in states), ""))


def local_time(value: object, pattern: str = "%Y-%m-%d %H:%M") -> str | None:
    try:
        return datetime.fromisoformat(str(value)).astimezone().strftime(pattern)
    except (ValueError, OverflowError):
        return None


def duration(milliseconds: float) -> str:
    if milliseconds < 60_000:
        return f"{milliseconds / 1000:.1f} s"
    minutes, seconds = divmod(int(milliseconds) // 1000, 60)
    return f"{minutes} min {seconds} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def one_line(value: object, length: int = 60) -> str:
    line = " ".join(sanitize(value or "")[: length * 4].split())
    return line if len(line) <= length else f"{line[: length - 1]}…"


class Screen:
    def __init__(self, stream: TextIO) -> None:
        self.is_terminal = stream.isatty()
        width = None if self.is_terminal else _PIPE_WIDTH
        self.console = Console(
            file=stream, width=width, theme=_THEME, markup=False, emoji=False, highlight=False
        )

    def line(self, *pieces: str | Text | tuple[str, str]) -> None:
        """Print one line and let the terminal wrap it, so that an id or a command can be copied whole."""
        sanitized = [
            piece
            if isinstance(piece, Text)
            else (sanitize(piece[0]), piece[1])
            if isinstance(piece, tuple)
            else sanitize(piece)
            for piece in pieces
        ]
        self.console.print(Text.assemble(*sanitized), soft_wrap=True)

    def hint(self, *lines: str) -> None:
        for line in lines:
            self.line((line, "dim"))

    def details(self, details: dict[str, object]) -> None:
        """Print one aligned line for each name and value. A value of None is left out."""
        known = {name: value for name, value in details.items() if value is not None}
        width = max(map(len, known), default=0) + 2
        for name, value in known.items():
            self.line((name.ljust(width), "dim"), text(value))

    def table(self, headings: Sequence[str], rows: Iterable[Sequence[object]], empty: str) -> None:
        table = Table(box=None, pad_edge=False, header_style="dim")
        for heading in headings:
            table.add_column(heading, overflow="fold", no_wrap=heading.endswith("ID"))
        for row in rows:
            table.add_row(*map(text, row))
        if table.row_count:
            self.console.print(table)
        else:
            self.hint(empty)

    def markdown(self, source: str) -> RenderableType:
        if self.is_terminal and len(source) <= MAX_MARKDOWN_CHARS:
            from edge.cli.client.terminal.markdown import AgentMarkdown

            return AgentMarkdown(sanitize(source))
        return Text(sanitize(source))

    def print_with_margin(self, margin: Text, content: RenderableType) -> None:
        """Print `margin` and then `content`, whose further lines are indented by the margin's width."""
        options = self.console.options.update(width=max(self.console.width - margin.cell_len, 20))
        lines = Text()
        for number, segments in enumerate(self.console.render_lines(content, options, pad=False)):
            line = Text.assemble(*((segment.text, segment.style or "") for segment in segments))
            line.rstrip()
            lines.append_text(margin if number == 0 else Text("\n" + " " * margin.cell_len * bool(line)))
            lines.append_text(line)
        self.console.print(lines, soft_wrap=True)

    def markdown_block(self, source: str) -> None:
        self.print_with_margin(Text(), self.markdown(source))
