"""The table of who can reach what: one row per route, sorted by path."""

from collections.abc import Callable, Iterator
from unicodedata import east_asian_width

from edge.escaping import printable
from edge.http.networks import network_text
from edge.policies.core.limits import Limits
from edge.policies.core.matching import Policy
from edge.policies.core.paths import write_path
from edge.policies.core.routes import ANONYMOUS, Access, Route
from edge.policies.diff.markdown import code, prose, row
from edge.policies.review.lint import winning_requests

_LIMITS = tuple(key for key in Limits._fields if key != "rate_per")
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
        rows = [
            [name.upper() for name in self._columns],
            *([*map(printable, self._cells(r))] for r in self._routes),
        ]
        widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
        for cells in rows:
            padded = (cell + " " * (width - _width(cell)) for cell, width in zip(cells, widths, strict=True))
            yield "  ".join(padded).rstrip()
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


def _option(item: tuple[str, str]) -> str:
    return item[0] if item[1] == "true" else " ".join(item)


def _width(text: str) -> int:
    return sum(2 if east_asian_width(char) in "WF" else 1 for char in text)
