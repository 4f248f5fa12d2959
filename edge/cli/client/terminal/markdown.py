"""Renders an agent's Markdown on a terminal. HTML is kept as text, and control characters are replaced."""

from typing import ClassVar

from markdown_it import MarkdownIt
from rich.console import Console, ConsoleOptions, RenderResult
from rich.markdown import CodeBlock, Markdown, MarkdownElement
from rich.segment import Segment
from rich.syntax import Syntax

from edge.cli.client.terminal.printing import sanitize

# rich's own parser drops anything that looks like an HTML tag, such as `<stdio.h>`.
_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])


class _UnpaddedCodeBlock(CodeBlock):
    """A code block without rich's padding, which is meant for a coloured background.

    The padding's spaces would be copied along with the code.
    """

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield Syntax(str(self.text).rstrip(), self.lexer_name, theme="ansi_dark", word_wrap=True)


class AgentMarkdown(Markdown):
    elements: ClassVar[dict[str, type[MarkdownElement]]] = {
        **Markdown.elements,
        "fence": _UnpaddedCodeBlock,
        "code_block": _UnpaddedCodeBlock,
    }

    def __init__(self, source: str) -> None:
        super().__init__("", hyperlinks=False)
        self.parsed = _PARSER.parse(source)
        for block in self.parsed:
            for token in block.children or ():
                if token.type == "softbreak":
                    token.type = "hardbreak"

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for piece in super().__rich_console__(console, options):
            for segment in [piece] if isinstance(piece, Segment) else console.render(piece, options):
                # Sanitize again after parsing: a character reference such as `&#x202e;` is decoded into a
                # control character.
                yield Segment(sanitize(segment.text), segment.style)
