"""What is wrong with a file, and where."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches

from edge.escaping import printable


def quoted(value: object) -> str:
    """A value from a file, short enough for a message."""
    match value:
        case None:
            return "an empty value"
        case bool():
            return str(value).lower()
        case list():
            return "a list"
        case dict():
            return "a mapping"
    text = str(value)
    return f"'{text[:60]}...'" if len(text) > 60 else f"'{text}'"


def suggest(value: object, choices: Iterable[str]) -> str:
    """The nearest choice as a question, or else all of them."""
    known = {choice.lower(): choice for choice in choices}
    close = get_close_matches(str(value)[:60].lower(), known, n=1)
    return f"did you mean '{known[close[0]]}'?" if close else f"use one of {', '.join(known.values())}"


class InvalidChoice(ValueError):
    """Carries the choices, because finding the nearest is too slow to do for errors that are never shown."""

    def __init__(self, value: object, what: str, choices: Iterable[str]) -> None:
        super().__init__(f"{quoted(value)} is not {what}")
        self.value, self.choices = value, choices


@dataclass(frozen=True, slots=True, order=True)
class Problem:
    file: str
    line: int
    column: int
    message: str

    def __str__(self) -> str:
        return printable(f"{self.file}:{self.line}:{self.column}: {self.message}")


class PolicyError(ValueError):
    """Every problem found in one file, in the file's order."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = tuple(sorted(set(problems)))
        super().__init__("\n".join(map(str, self.problems)))


class TooComplex(ValueError):
    """An exact answer would take more work than the stated budget."""


class Budget:
    """Counts steps, because overlapping wildcards can make exponentially many places."""

    def __init__(self, steps: int, task: str) -> None:
        self._left = steps
        self._message = (
            f"{task} takes more than {steps:,} steps, because too many routes overlap; "
            "replace some {name} segments with literals"
        )

    def spend(self, steps: int) -> None:
        self._left -= steps
        if self._left < 0:
            raise TooComplex(self._message)
