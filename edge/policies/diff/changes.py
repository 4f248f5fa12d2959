"""A change of behaviour between two policies."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from edge.escaping import printable
from edge.policies.core.conditions import NO_FACTS, RequestFacts
from edge.policies.core.decisions import Decision, Verdict
from edge.policies.core.routes import ANONYMOUS
from edge.policies.diff.scopes import EXCEPTIONS_SHOWN, Scope


class ChangeKind(StrEnum):
    WIDENED = "widened"
    NARROWED = "narrowed"
    CHANGED = "changed"


class ExampleRequest(NamedTuple):
    method: str
    path: str
    role: str | None
    facts: RequestFacts = NO_FACTS

    def __str__(self) -> str:
        return f"{self.method} {self.path} as {ANONYMOUS if self.role is None else self.role}{self.facts}"

    def as_json(self) -> dict[str, object]:
        caller = ANONYMOUS if self.role is None else self.role
        return {"method": self.method, "path": self.path, "as": caller, **self.facts.as_json()}


class Cause(NamedTuple):
    """A route that causes a change, with the line numbers of the route and of its relevant keys."""

    side: str  # "old" or "new"
    route: str | None  # None stands for the file's `defaults`, or for its `pages`
    lines: tuple[int, ...]
    pages: bool = False


@dataclass(frozen=True, slots=True, eq=False)
class Change:
    kind: ChangeKind
    template: str  # a sentence, in which {where} stands for the scopes
    scopes: tuple[Scope, ...]
    example: ExampleRequest
    before: Decision
    after: Decision
    causes: tuple[Cause, ...]

    def where(self, literal: Callable[[str], str] = str) -> str:
        if len(self.scopes) > 2:
            return (
                f"{self.scopes[0].describe(EXCEPTIONS_SHOWN, literal)} and {len(self.scopes) - 1} other paths"
            )
        return " and ".join(scope.describe(EXCEPTIONS_SHOWN, literal) for scope in self.scopes)

    @property
    def refused_either_way(self) -> bool:
        return self.before.verdict is self.after.verdict is Verdict.REFUSE

    @property
    def summary(self) -> str:
        return printable(self.template.replace("{where}", self.where(), 1))
