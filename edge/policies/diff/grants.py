"""What a route grants beyond plain requests: other origins, WebSockets and encoded paths.

A grant is the same for every caller whom the route lets in. So grants are compared apart from roles and
addresses, and the number of comparisons is their sum, not their product.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count
from typing import NamedTuple

from edge.policies.core.conditions import SAFE_METHODS
from edge.policies.core.routes import Route
from edge.policies.diff.changes import ChangeKind


class Variant(NamedTuple):
    """A class of requests that differ from the plain request in one way. A WebSocket has an origin too."""

    origin: str | None = None
    websocket: bool = False
    encoded: bool = False


class GrantChange(NamedTuple):
    kind: ChangeKind
    template: str
    keys: tuple[str, ...]
    variants: list[Variant]


def other_origin(listed: frozenset[str]) -> str:
    """An origin that is not in `listed`. It represents all the origins that the routes do not name."""
    return next(each for each in (f"https://other{n or ''}.example" for n in count()) if each not in listed)


def grant_changes(old: Route | None, new: Route | None, method: str) -> Iterator[GrantChange]:
    """`old` and `new` are the routes that forward the request, if any."""
    listed = frozenset().union(*(route.origins for route in (old, new) if route))
    others = [*sorted(listed), other_origin(listed)]
    variants = [
        *(Variant(origin) for origin in others),
        *(Variant(origin, websocket=True) for origin in (None, *others)),
        Variant(encoded=True),
    ]
    changed: dict[tuple[ChangeKind, str], list[Variant]] = defaultdict(list)
    for variant in variants:
        was, now = _grants(old, method, variant), _grants(new, method, variant)
        # To read includes to write, so one word describes the difference.
        if was != now:
            kind = ChangeKind.WIDENED if now - was else ChangeKind.NARROWED
            changed[kind, min(was ^ now)].append(variant)
    for (kind, grant), members in changed.items():
        route = new if kind is ChangeKind.WIDENED else old
        assert route
        can = "can now" if kind is ChangeKind.WIDENED else "can no longer"
        yield GrantChange(kind, *_describe(grant, can, route, members, listed), members)


def _grants(route: Route | None, method: str, variant: Variant) -> set[str]:
    if route is None:
        return set()
    if variant.encoded:
        grants = {"encoded": route.forwarding.encoded_paths}
    elif variant.websocket:
        grants = {
            "tunnel": route.forwarding.websocket and method == "GET" and route.takes_origin(variant.origin)
        }
    else:
        writes = method not in SAFE_METHODS and route.takes_origin(variant.origin)
        grants = {"read": variant.origin in route.origins, "write": writes}
    return {name for name, granted in grants.items() if granted}


def _describe(
    grant: str, can: str, route: Route, variants: Sequence[Variant], listed: frozenset[str]
) -> tuple[str, tuple[str, ...]]:
    """The sentence, and the keys that cause it."""
    origins = [variant.origin for variant in variants if variant.origin]
    pages = _describe_pages(origins, listed)
    if grant == "encoded":
        return f"paths with %2F, ; or %25 {can} pass for {{where}}", ("encoded_paths",)
    if grant == "tunnel" and variants[0].origin is None:
        also = f", also from {pages}" if origins else ""
        who = route.audience_and_networks
        subject = "nobody can now" if (who, can) == ("anyone", "can no longer") else f"{who} {can}"
        return f"{subject} open {{where}}{also}", ("websocket", *(["origins"] if origins else []))
    action = {"tunnel": "open {where}", "write": "send {where}", "read": "call {where} and read the response"}
    return f"{pages} {can} {action[grant]}", ("origins",)


def _describe_pages(origins: Sequence[str], listed: frozenset[str]) -> str:
    if other_origin(listed) not in origins:
        return f"pages of {', '.join(origins)}"
    missing = sorted(listed.difference(origins))
    return "pages of any origin" + (f" but {', '.join(missing)}" if missing else "")
