"""Escapes text from a policy, so that GitHub does not interpret it as Markdown."""

import re

from edge.escaping import printable

_ORDINARY_WORD = re.compile(r"\(?[A-Za-z0-9]+(?:[_/'-][A-Za-z0-9]+)*[),;:.]*").fullmatch


def code(text: str) -> str:
    """Put text in a code span. Unlike backslashes, a span also stops autolinks, @mentions and #references."""
    text = printable(text)
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"


def prose(text: str) -> str:
    """Escape a sentence that may contain names: each word that could be markup goes in a code span."""
    return " ".join(map(_word, text.split(" ")))


def _word(word: str) -> str:
    if not word or _ORDINARY_WORD(word):
        return word
    return code(word[:-1]) + "," if len(word) > 1 and word.endswith(",") else code(word)


def row(*cells: str) -> str:
    # GitHub splits a table row at each | before it parses code spans, so a | is escaped there too.
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"
