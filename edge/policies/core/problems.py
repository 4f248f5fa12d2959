"""Errors that point to a line and column of a file, and the step budget that bounds expensive work."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches

from edge.escaping import printable


def quoted(value: object) -> str:
    """Describe a value from a file for an error message. Long text is truncated."""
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
    """A hint for a misspelt value: "did you mean" the closest choice, or a list of all the choices."""
    known = {choice.lower(): choice for choice in choices}
    close = get_close_matches(str(value)[:60].lower(), known, n=1)
    return f"did you mean '{known[close[0]]}'?" if close else f"use one of {', '.join(known.values())}"


class InvalidChoice(ValueError):
    """A value that is not one of the allowed choices.

    The error carries the choices and not a suggestion: `suggest` is slow, so it is called only for the errors
    that are shown.
    """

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
    """An exact result would take more steps than the `Budget` allows."""


class Budget:
    """Limits the steps of a computation, because overlapping wildcards can make exponentially many states."""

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
