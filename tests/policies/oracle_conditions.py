"""The brute-force oracle, extended to networks, origins, upgrades, encoded paths, backends and `pages`.

Like `oracle`, it shares no code with `edge.policies`. A policy here is a dict with `routes` and `pages`.
"""

from functools import cache
from itertools import product
from typing import NamedTuple

from hypothesis import strategies as st

from tests.policies import oracle
from tests.strategies import one_from

PATHS = oracle.paths(("a", "b", "help", "z"), 2)
PATHS += [(*path, "z") for path in PATHS if len(path) == 2]
PATHS += [(*prefix, "health", *live) for prefix in ((), ("a",)) for live in ((), ("live",))]
METHODS = oracle.METHODS
READS = ("GET", "HEAD")
CALLERS = (None, (), ("admin",), ("ops",), ("user",), ("admin", "ops"))
# Each network, with those of ADDRESSES that it holds.
NETWORKS = {
    "10.0.0.0/8": {"10.0.0.1", "10.1.0.1"},
    "10.1.0.0/16": {"10.1.0.1"},
    "::1": {"::1"},
    "0.0.0.0/0": {"10.0.0.1", "10.1.0.1", "192.0.2.1"},
}
ADDRESSES = ("10.0.0.1", "10.1.0.1", "192.0.2.1", "::1", "2001:db8::1")
ORIGINS = (None, "https://a.test", "https://b.test", "https://other.test")
# The spellings of a segment that need `encoded_paths`, each with the segments that a backend could read.
ENCODED = {
    "z%2541": [("z",)],
    "%2561": [("z",), ("a",)],
    "z%2Fb": [("z",), ("z", "b")],
    "a%2Fz": [("z",), ("a", "z")],
    "b;z": [("z",), ("b",)],
}


class Request(NamedTuple):
    method: str
    path: tuple
    roles: tuple | None
    address: str | None = None
    origin: str | None = None
    websocket: bool = False


class Forwarded(NamedTuple):
    limits: tuple
    backend: str
    keep_host: bool
    pass_login: bool
    tunnel: bool
    cors: bool


def conditions():
    """Every caller, address, origin and upgrade."""
    return product(CALLERS, ADDRESSES, ORIGINS, (False, True))


@cache
def readings(path):
    """At most one segment of `path` is encoded, and only the last may have a semicolon."""
    for at, segment in enumerate(path):
        if segment in ENCODED:
            return [(*path[:at], *read, *path[at + 1 :]) for read in ENCODED[segment]]
    return [path]


def winner(policy, method, path):
    """A route, the name of a page, or the status of a request that has neither."""
    pages, routes = policy["pages"], policy["routes"]
    prefix = tuple(filter(None, pages.get("prefix", "/").split("/")))
    own = {(*prefix, "health"): "health", (*prefix, "health", "live"): "health"}
    own |= {(*prefix, "help"): "help"} if pages.get("help", True) else {}
    if path in own:
        return own[path] if method in READS else 405
    if route := oracle.winner(routes, method, path, own_pages=()):
        return route
    reserved = path and {each["path"].split("/")[1] for each in routes} & {path[0], "{p}", "{r...}"}
    if not reserved and pages.get("bundle", True):
        return "bundle" if method in READS else 405
    others = [oracle.winner(routes, other, path, own_pages=()) for other in oracle.METHODS]
    return 405 if any(other and other["access"] != "deny" for other in others) else 404


def winner_of_readings(winner_of, method, path):
    """`winner_of` is `winner` for one policy."""
    first, *others = (winner_of(method, reading) for reading in readings(path))
    if readings(path) == [path]:
        return first
    allows = first == "bundle" or (
        isinstance(first, dict) and first["access"] != "deny" and first.get("encoded_paths")
    )
    return first if allows and all(other is first for other in others) else 400


def outcome(route, request):
    """`route` is what `winner_of_readings` returned. Gives that, an error code, or `Forwarded`."""
    if not isinstance(route, dict):
        return route
    if route["access"] == "deny":
        return "route_denied"
    if "networks" in route and not any(request.address in NETWORKS[each] for each in route["networks"]):
        return "network_denied"
    tunnel = request.websocket and request.method == "GET" and route.get("websocket", False)
    origins = route.get("origins", [])
    listed = origins != "any" and request.origin in origins
    if (tunnel or request.method not in READS) and request.origin and not (listed or origins == "any"):
        return "cross_origin"
    if route["access"] == "authenticated" and request.roles is None:
        return "unauthenticated"
    if "roles" in route and not set(route["roles"]) & set(request.roles):
        return "role_required"
    backend = route.get("backend", "upstream")
    pass_login = route.get("pass_login", backend == "upstream")
    return Forwarded(
        oracle.limits(route),
        backend,
        route.get("keep_host", False),
        pass_login,
        tunnel,
        listed and not tunnel,
    )


def gains(before, after):
    """Whether a request gets something that it did not get before."""
    if not (isinstance(before, Forwarded) and isinstance(after, Forwarded)):
        return isinstance(after, Forwarded)
    return (
        oracle.kind(before.limits, after.limits) == "widened"
        or before.backend != after.backend
        or any(getattr(after, key) > getattr(before, key) for key in ("pass_login", "tunnel"))
        # An upgrade that is now declined gets what the plain GET gets, and that request is compared too.
        or (after.cors > before.cors and not before.tunnel)
    )


_KEYS = {
    "backend": st.sampled_from(("upstream", "app")),
    "websocket": st.sampled_from((True, True, False)),
    "keep_host": st.booleans(),
    "pass_login": st.booleans(),
    "encoded_paths": st.sampled_from((True, True, False)),
    "networks": st.lists(st.sampled_from(list(NETWORKS)), min_size=1, max_size=2, unique=True),
    "origins": st.just("any") | st.lists(st.sampled_from(ORIGINS[1:3]), min_size=1, unique=True),
}
_pages = st.fixed_dictionaries(
    {}, optional={"prefix": st.just("/a"), "help": st.booleans(), "bundle": st.booleans()}
)


@st.composite
def _with_keys(draw, route):
    """Sets or removes a few keys."""
    route = dict(route)
    for key in draw(st.lists(one_from(*_KEYS), min_size=1, max_size=4, unique=True)):
        route[key] = draw(_KEYS[key])
        if draw(st.integers(0, 4)) == 4:
            del route[key]
    if route.get("websocket") and draw(st.integers(0, 3)) < 3:
        route["methods"] = sorted({"GET", *route.get("methods", ())})
    if route["access"] == "deny" or (route.get("origins") == "any" and route["access"] != "public"):
        route.pop("origins", None)
    if route["access"] == "deny":
        route.pop("networks", None)
    return route


def _without_ties(routes):
    kept = []
    for route in routes:
        if not oracle.has_tie([*kept, route], own_pages=()):
            kept.append(route)
    return kept


@st.composite
def policies(draw):
    routes = [
        draw(_with_keys(route)) for route in draw(st.lists(oracle.any_route(2), min_size=1, max_size=4))
    ]
    return {"routes": _without_ties(routes), "pages": draw(_pages)}


@st.composite
def two_policies(draw):
    old, other = draw(policies()), draw(policies())
    routes = [draw(_with_keys(route)) for route in old["routes"] if draw(st.integers(0, 4)) < 4]
    routes += other["routes"][: draw(st.integers(0 if routes else 1, 1))]
    return old, {"routes": _without_ties(routes), "pages": draw(st.sampled_from((old, old, other)))["pages"]}
