"""Text from a policy, kept as text in GitHub's Markdown."""

import re

from edge.escaping import printable

_ORDINARY_WORD = re.compile(r"\(?[A-Za-z0-9]+(?:[_/'-][A-Za-z0-9]+)*[),;:.]*").fullmatch


def code(text: str) -> str:
    """A code span: unlike a backslash, it also stops autolinks, @mentions and #references."""
    text = printable(text)
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"


def prose(text: str) -> str:
    """A sentence of ours that may quote a name: any word that could be markup goes in a code span."""
    return " ".join(word if not word or _ORDINARY_WORD(word) else code(word) for word in text.split(" "))


def row(*cells: str) -> str:
    # A table is cut at its bars before code spans are read.
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"
