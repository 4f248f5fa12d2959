"""An agent's Markdown on a terminal, with nothing dropped and nothing obeyed."""

from typing import ClassVar

from markdown_it import MarkdownIt
from rich.console import Console, ConsoleOptions, RenderResult
from rich.markdown import CodeBlock, Markdown, MarkdownElement
from rich.segment import Segment
from rich.syntax import Syntax

from edge.cli.client.terminal.printing import sanitize

# rich's own parser drops whatever looks like HTML, and `<stdio.h>` does.
_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])


class _UnpaddedCodeBlock(CodeBlock):
    """With no padding, which suits a coloured background and would be copied with the code."""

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
                # A character reference can spell a control character.
                yield Segment(sanitize(segment.text), segment.style)
