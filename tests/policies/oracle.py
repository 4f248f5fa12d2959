"""A test oracle: a second, brute-force implementation of the policy rules, for a small set of requests.

It shares no code with `edge.policies`. The Hypothesis strategies for random policies are here too.
"""

from functools import cache
from itertools import combinations, product

from hypothesis import strategies as st

from tests.strategies import one_from

LITERALS = ("a", "b", "help")
METHODS = ("GET", "HEAD", "POST", "DELETE", "PUT")  # no route names PUT
ROLES = (None, "user", "admin", "ops", "")  # no route names ""
DEPTH = 3
OWN_PAGES = (("help",), ("health",), ("health", "live"))


def paths(segments, depth):
    return [path for length in range(depth + 1) for path in product(segments, repeat=length)]


# Paths one segment longer than the longest pattern are matched only by patterns that end in {r...}.
PATHS = paths((*LITERALS, "z"), DEPTH) + [(*path, "z") for path in product((*LITERALS, "z"), repeat=DEPTH)]
PATHS += [("health",), ("health", "live"), ("health", "z")]
CASE_VARIANTS = [
    path
    for path in paths(("a", "A", "b", "B", "HELP", "z"), DEPTH)
    if "/".join(path).lower() != "/".join(path)
]


@cache
def matches(pattern, path):
    parts = [part for part in pattern.split("/") if part]
    if parts and parts[-1] == "{r...}":
        parts, path = parts[:-1], path[: len(parts) - 1]
    return len(parts) == len(path) and all(
        part in ("{p}", seen) for part, seen in zip(parts, path, strict=True)
    )


@cache
def language(pattern):
    """The paths in PATHS that the pattern matches."""
    return frozenset(path for path in PATHS if matches(pattern, path))


def winner(routes, method, path, own_pages=OWN_PAGES):
    """Return the winning route, None if no route matches, or "tie"."""
    if path in own_pages:
        return None
    names = {method, "GET"} if method == "HEAD" else {method}
    found = [r for r in routes if matches(r["path"], path) and not names.isdisjoint(r.get("methods", names))]
    if len(found) <= 1:
        return found[0] if found else None
    best = [r for r in found if r["access"] == "deny"] or [
        r
        for r in found
        if all(r is other or language(r["path"]) < language(other["path"]) for other in found)
    ]
    return best[0] if best else "tie"


def has_tie(routes, own_pages=OWN_PAGES):
    """Only a path that two routes match can have a tie."""
    pairs = combinations([language(route["path"]) for route in routes], 2)
    shared = set().union(*(one & other for one, other in pairs))
    return any(winner(routes, method, path, own_pages) == "tie" for path in shared for method in METHODS)


def limits(route):
    rate = route.get("rate_limit")
    return route.get("max_body", "1MiB"), rate, rate and route["access"], route.get("compress", False)


def _rule(route):
    return route and (
        route["access"] == "deny" or (route["access"], set(route.get("roles", ())), limits(route))
    )


def outcomes(routes, method, path):
    """For each of ROLES: a status, "denied", "local", or the limits under which the request is forwarded."""
    route = winner(routes, method, path)
    if _rule(route) != _rule(winner(routes, method, tuple(map(str.lower, path)))):
        return [400] * len(ROLES)
    if route is None:
        return [_unlisted(routes, method, path)] * len(ROLES)
    if route["access"] != "authenticated":
        return ["denied" if route["access"] == "deny" else limits(route)] * len(ROLES)
    return [401 if r is None else limits(route) if r in route.get("roles", [r]) else 403 for r in ROLES]


def _unlisted(routes, method, path):
    firsts = {route["path"].split("/")[1] for route in routes}
    own = path in OWN_PAGES
    if own or not path or not firsts & {path[0], "{p}", "{r...}"}:
        return "local" if method in ("GET", "HEAD") else 405
    others = [winner(routes, other, path) for other in METHODS]
    return 405 if any(other and other["access"] != "deny" for other in others) else 404


def kind(before, after):
    def more(one, other):
        if not isinstance(one, tuple) or not isinstance(other, tuple):
            return isinstance(one, tuple)
        rates = ["1000/minute", "2000/minute", None]
        return one[0] > other[0] or rates.index(one[1]) > rates.index(other[1])

    return "widened" if more(after, before) else "narrowed" if more(before, after) else "changed"


_rates = ({"rate_limit": "1000/minute"}, {"rate_limit": "2000/minute"})
_extras = st.sampled_from(({}, {}, {"max_body": "2MiB"}, *_rates, {"compress": True}))


@st.composite
def any_route(draw, depth=DEPTH):
    parts = draw(st.lists(one_from("a", "a", "b", "help", "{p}", "{p}"), max_size=depth))
    route = {"path": "/" + "/".join(parts + ["{r...}"] * draw(st.booleans()))}
    route["access"] = draw(one_from("authenticated", "authenticated", "public", "deny"))
    if route["access"] != "deny" or draw(st.booleans()):
        route["methods"] = sorted(draw(st.sets(one_from("GET", *METHODS[:4]), min_size=1, max_size=2)))
    if route["access"] == "authenticated" and draw(st.booleans()):
        route["roles"] = sorted(draw(st.sets(one_from(*ROLES[1:4]), min_size=1)))
    return route | draw(_extras)


def _without_ties(routes):
    kept = []
    for route in routes:
        if not has_tie([*kept, route]):
            kept.append(dict(route))
    return kept


any_routes = st.lists(any_route(), min_size=1, max_size=6)
routes_without_ties = any_routes.map(_without_ties)


@st.composite
def two_policies(draw):
    """An old policy and a new one, usually an edit of the old: routes are dropped, added or changed."""
    old = draw(routes_without_ties)
    new = []
    for route in old:
        action = draw(one_from("keep", "keep", "edit", "drop"))
        if action != "drop":
            new.append(route if action == "keep" else draw(any_route()) | {"path": route["path"]})
    new += draw(st.lists(any_route(), min_size=0 if new else 1, max_size=2))
    return old, _without_ties(draw(st.permutations(new)))
