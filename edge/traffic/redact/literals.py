"""Finding the string literals and comments of a script, whose content can change without breaking it.

This is a scan, not a parse. An apostrophe in the text of JSX can mislead it for the rest of that line.
"""

import re
from bisect import bisect_right
from functools import cached_property

# Each alternative succeeds once it has begun, so the scan takes linear time. A group holds the content.
_PIECE = re.compile(
    r"""//([^\n]*+)|/\*(.*?)(?:\*/|\Z)|"((?:[^"\\\n]|\\.)*+)"?|'((?:[^'\\\n]|\\.)*+)'?|[`{}]"""
    # A regular expression, which may hold quotes. After anything else, `/` divides.
    r"|(?:[(,=:\[!&|?;>+\n]|return|\)(?= ?/[^/\n]{1,64}+/[a-z]{0,4}\.(?:test|exec)\())\s{0,32}+/(?![/*>])"
    r"(?:[^/\\\[\n]|\\.|\[(?:[^\]\\\n]|\\.)*+\]?)*+/?",
    re.DOTALL,
)
_TEMPLATE_TEXT = re.compile(r"((?:[^`\\$]|\\.|\$(?!\{))*+)(?:`|(\$\{))?", re.DOTALL)


class Literals:
    def __init__(self, code: str) -> None:
        self.code = code

    def end_of(self, at: int) -> int:
        """Return where the content of the literal or comment around `at` ends, or -1 if `at` is in code."""
        index = bisect_right(self._spans, at, key=lambda span: span[0])
        return end if index and at <= (end := self._spans[index - 1][1]) else -1

    @cached_property
    def _spans(self) -> list[tuple[int, int]]:
        spans, at = [], 0
        # For each open brace, whether it is a template's `${`.
        braces: list[bool] = []
        while found := _PIECE.search(self.code, at):
            at = found.end()
            if found.lastindex:
                spans.append(found.span(found.lastindex))
            elif found[0] == "{":
                braces.append(False)
            elif found[0] == "`" or (found[0] == "}" and braces and braces.pop()):
                text = _TEMPLATE_TEXT.match(self.code, at)
                assert text is not None
                spans.append(text.span(1))
                at = text.end()
                if text[2]:
                    braces.append(True)
        return spans
