"""The tables of who can reach what: one row per route, or per operation of a backend, sorted by path."""

from collections.abc import Callable, Iterable, Iterator
from unicodedata import east_asian_width

from edge.escaping import printable
from edge.http.networks import network_text
from edge.policies.core.decisions import Decision
from edge.policies.core.limits import Limits
from edge.policies.core.matching import Policy
from edge.policies.core.paths import write_path
from edge.policies.core.routes import ANONYMOUS, Access, Route
from edge.policies.diff.effects import describe_page
from edge.policies.diff.markdown import code, prose, row
from edge.policies.review.lint import winning_requests
from edge.policies.review.openapi import OpenApiOperation
from edge.policies.review.operations import Reach, reaches

_LIMITS = tuple(key for key in Limits._fields if key != "rate_per")
_OPERATION_COLUMNS = ("method", "operation", "who", "route")
_FOOTER = "A deny always wins, then the narrowest path. GET covers HEAD. Nothing unlisted is forwarded."


class AccessTable:
    def __init__(self, policy: Policy, caller: str | None = None) -> None:
        """With `caller` (a role or "anonymous"), list only denies and the routes that allow that caller."""
        self._wins = winning_requests(policy)
        self._pages = policy.pages
        role = None if caller == ANONYMOUS else caller
        self._routes = sorted(
            (
                route
                for route in policy.routes
                if caller is None or route.access is Access.DENY or route.takes_caller(role)
            ),
            key=lambda route: (
                [part or "" for part in route.pattern.segments],
                not route.pattern.rest,
                route.id,
            ),
        )
        self._has_options = any(route.options for route in self._routes if route.access is not Access.DENY)
        self._columns = ("path", "methods", "who", *_LIMITS, *["options"] * self._has_options, "route")

    def _cells(self, route: Route) -> list[str]:
        who = route.audience_and_networks if self._wins[route] else "(never wins)"
        limits = ["-"] * len(_LIMITS) if route.access is Access.DENY else route.limits.as_strings().values()
        options = "" if route.access is Access.DENY else ", ".join(map(_option, route.options.items()))
        methods = ", ".join(route.methods) or "all"
        return [route.path, methods, who, *limits, *[options or "-"] * self._has_options, route.id]

    def _footer(self, literal: Callable[[str], str]) -> Iterator[str]:
        yield from ("", _FOOTER)
        if self._pages.line:
            paths = ", ".join(literal(str(pattern)) for pattern in self._pages.patterns())
            yield f"The edge's own pages are {paths}. The bundle is {'on' if self._pages.bundle else 'off'}."

    def as_text(self) -> Iterator[str]:
        yield from _aligned(self._columns, map(self._cells, self._routes))
        yield from self._footer(printable)

    def as_markdown(self) -> Iterator[str]:
        yield from (row(*self._columns), row(*["---"] * len(self._columns)))
        for path, *middle, name in map(self._cells, self._routes):
            yield row(code(path), *map(prose, middle), code(name))
        yield from self._footer(code)

    def as_json(self) -> dict[str, object]:
        prefix, has_help, has_bundle, line = self._pages
        pages = {"prefix": write_path(prefix), "help": has_help, "bundle": has_bundle}
        return {
            "routes": [self._route_json(route) for route in self._routes],
            **({"pages": pages} if line else {}),
        }

    def _route_json(self, route: Route) -> dict[str, object]:
        return {
            "id": route.id,
            "line": route.line,
            "methods": route.methods or ["*"],
            "path": route.path,
            "access": route.access.value,
            "roles": sorted(route.roles),
            "limits": None if route.access is Access.DENY else route.limits.as_strings(),
            "networks": [network_text(network) for network in route.networks],
            "origins": ["any"] if route.any_origin else sorted(route.origins),
            "forwarding": None if route.access is Access.DENY else route.forwarding._asdict(),
            "canWin": bool(self._wins[route]),
            "description": route.description,
        }


class OperationTable:
    def __init__(self, policy: Policy, operations: Iterable[OpenApiOperation], caller: str | None) -> None:
        """With `caller`, list only the operations that the caller can reach."""
        self._routes = AccessTable(policy, caller)
        role = None if caller == ANONYMOUS else caller
        self._rows = [
            each
            for each in reaches(policy, operations)
            if caller is None or (each.decision.route and each.decision.route.takes_caller(role))
        ]

    def _cells(self, reach: Reach) -> list[str]:
        operation, decision, only_for = reach
        path = operation.path + (f" (as {only_for})" if only_for else "")
        return [operation.method, path, _who(decision), decision.route.id if decision.route else "-"]

    def as_text(self) -> Iterator[str]:
        return _aligned(_OPERATION_COLUMNS, map(self._cells, self._rows))

    def as_markdown(self) -> Iterator[str]:
        yield from (row(*_OPERATION_COLUMNS), row(*["---"] * len(_OPERATION_COLUMNS)))
        for method, path, who, name in map(self._cells, self._rows):
            yield row(prose(method), code(path), prose(who), code(name))

    def as_json(self) -> dict[str, object]:
        return self._routes.as_json() | {"operations": [*map(self._reach_json, self._rows)]}

    def _reach_json(self, reach: Reach) -> dict[str, object]:
        route = reach.decision.route
        return {
            **reach.operation._asdict(),
            "onlyFor": reach.only_for,
            "who": _who(reach.decision),
            "route": route and route.id,
            "access": route and route.access.value,
            "roles": sorted(route.roles) if route else [],
        }


def _who(decision: Decision) -> str:
    if decision.route:
        return decision.route.audience_and_networks
    return f"nobody ({describe_page(decision.page) if decision.page else decision})"


def _aligned(columns: Iterable[str], body: Iterable[list[str]]) -> Iterator[str]:
    rows = [[name.upper() for name in columns], *([*map(printable, cells)] for cells in body)]
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    for cells in rows:
        padded = (cell + " " * (width - _width(cell)) for cell, width in zip(cells, widths, strict=True))
        yield "  ".join(padded).rstrip()


def _option(item: tuple[str, str]) -> str:
    return item[0] if item[1] == "true" else " ".join(item)


def _width(text: str) -> int:
    return sum(2 if east_asian_width(char) in "WF" else 1 for char in text)
