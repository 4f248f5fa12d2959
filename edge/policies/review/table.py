"""The table of who can reach what: one row per route, sorted by path."""

from collections.abc import Iterator
from unicodedata import east_asian_width

from edge.escaping import printable
from edge.policies.core.decisions import Verdict, for_caller, route_decision
from edge.policies.core.matching import Policy
from edge.policies.core.routes import ANONYMOUS, Access, Route
from edge.policies.diff.markdown import code, prose, row
from edge.policies.file.model import Defaults
from edge.policies.review.lint import winning_requests

_LIMITS = tuple(Defaults.model_fields)
_COLUMNS = ("path", "methods", "who", *_LIMITS, "route")
_FOOTER = "A deny always wins, then the narrowest path. GET covers HEAD. Nothing unlisted is forwarded."


class AccessTable:
    def __init__(self, policy: Policy, caller: str | None = None) -> None:
        """With `caller` (a role or "anonymous"), list only denies and the routes that allow that caller."""
        self._wins = winning_requests(policy)
        role = None if caller == ANONYMOUS else caller
        self._routes = sorted(
            (
                route
                for route in policy.routes
                if caller is None
                or route.access is Access.DENY
                or for_caller(route_decision(route), role).verdict is Verdict.FORWARD
            ),
            key=lambda route: (
                [part or "" for part in route.pattern.segments],
                not route.pattern.rest,
                route.id,
            ),
        )

    def _cells(self, route: Route) -> list[str]:
        who = route.audience if self._wins[route] else "(never wins)"
        limits = ["-"] * len(_LIMITS) if route.access is Access.DENY else route.limits.as_strings().values()
        return [route.path, ", ".join(route.methods) or "all", who, *limits, route.id]

    def as_text(self) -> Iterator[str]:
        rows = [
            [name.upper() for name in _COLUMNS],
            *([*map(printable, self._cells(r))] for r in self._routes),
        ]
        widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
        for cells in rows:
            padded = (cell + " " * (width - _width(cell)) for cell, width in zip(cells, widths, strict=True))
            yield "  ".join(padded).rstrip()
        yield from ("", _FOOTER)

    def as_markdown(self) -> Iterator[str]:
        yield from (row(*_COLUMNS), row(*["---"] * len(_COLUMNS)))
        for path, *middle, name in map(self._cells, self._routes):
            yield row(code(path), *map(prose, middle), code(name))
        yield from ("", _FOOTER)

    def as_json(self) -> dict[str, object]:
        return {"routes": [self._route_json(route) for route in self._routes]}

    def _route_json(self, route: Route) -> dict[str, object]:
        return {
            "id": route.id,
            "line": route.line,
            "methods": route.methods or ["*"],
            "path": route.path,
            "access": route.access.value,
            "roles": sorted(route.roles),
            "limits": None if route.access is Access.DENY else route.limits.as_strings(),
            "canWin": bool(self._wins[route]),
            "description": route.description,
        }


def _width(text: str) -> int:
    return sum(2 if east_asian_width(char) in "WF" else 1 for char in text)
