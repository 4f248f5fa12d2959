"""A policy and an invariant, built from the bytes so that most are valid. The oracle is in `proofs`."""

import json
from collections.abc import Sequence
from random import Random
from typing import Any, TypeVar

from bench.fuzz.proofs import check_proof
from edge.policies import PolicyError, parse_policy
from edge.policies.review.invariants import prove
from edge.policies.review.testfile import read_tests

SEEDS = [Random(seed).randbytes(120) for seed in range(12)]
WORDS: list[str] = []

T = TypeVar("T")
_SEGMENTS = ("a", "{p}", "b", "health", "x", "%C3%9F")
_ROLES = ("admin", "ops", "user")
_ORIGINS = ("https://a.example", "https://other.example", "http://[::1]:8080")
_NETWORKS = (
    *("10.0.0.0/8", "10.0.0.0/9", "10.128.0.0/9", "10.0.0.1", "0.0.0.0/0", "192.0.2.0/24"),
    *("255.255.255.255", "::/0", "::1", "::/80", "::fffe:0:0/95", "::ffff:10.0.0.0/104", "2001:db8::/32"),
)
_OUTCOMES = (
    *("forward", "refuse", "local", 401, 403, 404, 405, "role_required", "network_denied"),
    "cross_origin",
)
_KEYS = (
    *({}, {"websocket": True}, {"websocket": False}, {"backend": "app"}, {"pass_login": True}),
    *({"encoded_paths": True}, {"rate_limit": "1/minute"}, {"idle_timeout": "none"}, {"max_body": "1MiB"}),
)


class _Choices:
    """Each choice takes one byte, so a mutation changes one choice."""

    def __init__(self, data: bytes) -> None:
        self._bytes = iter(data)

    def one(self, options: Sequence[T]) -> T:
        return options[next(self._bytes, 0) % len(options)]

    def some(self, options: Sequence[T]) -> list[T]:
        return [self.one(options) for _ in range(self.one((1, 2)))]

    def maybe(self, keys: tuple[str, ...], value: object) -> dict[str, object]:
        key = self.one(("", "", *keys))
        return {key: value} if key else {}

    def path(self) -> str:
        segments = [self.one(_SEGMENTS) for _ in range(self.one((1, 0, 2, 1, 3)))]
        return "/" + "/".join(segments + self.one((["{rest...}"], [])))


def check(data: bytes) -> bool:
    choose = _Choices(data)
    entry = _invariant(choose)
    routes = [_route(choose, number) for number in range(choose.one((1, 2, 3, 4)))]
    pages = choose.one(({}, {"prefix": "/a"}, {"bundle": False}))
    invariants = read_tests(json.dumps({"version": 1, "invariants": [entry]}).encode(), "tests").invariants
    try:
        policy = parse_policy(json.dumps({"version": 1, "pages": pages, "routes": routes}), "policy")
        [result] = prove(policy, invariants, "tests")
    except PolicyError as error:
        assert "no single winner" in str(error) or "scope is empty" in str(error), error
        return False
    try:
        check_proof(policy, invariants[0][1], result, Random(data))
    except AssertionError as error:
        error.add_note(f"invariant: {entry}\nroutes: {routes}\npages: {pages}")
        raise
    return True


def _route(choose: _Choices, number: int) -> dict[str, Any]:
    access = choose.one(("authenticated", "public", "authenticated", "deny"))
    route: dict[str, Any] = {"id": f"r{number}", "path": choose.path(), "access": access}
    methods = choose.some(("GET", "GET", "POST", "PUT", "HEAD", "OPTIONS"))
    if access == "deny":
        return route | choose.maybe(("methods",), methods)
    route |= {"methods": methods} | choose.one(_KEYS) | choose.maybe(("networks",), choose.some(_NETWORKS))
    route |= choose.maybe(("origins",), choose.some(_ORIGINS)) | choose.maybe(("websocket",), True)
    return route | (
        choose.maybe(("origins",), "any")
        if access == "public"
        else choose.maybe(("roles",), choose.some(_ROLES))
    )


def _invariant(choose: _Choices) -> dict[str, Any]:
    claims = [{"never": "forward"}, {"never": choose.one(_OUTCOMES)}, {"expect": choose.one(_OUTCOMES)}]
    # These two hold only for the few scopes in which no origin and no upgrade makes a difference.
    claims.append(choose.one(({"never": "cross_origin"}, {"cors": True})))
    claims.append(choose.one((*_KEYS[1:], {"cors": True}, {"cors": False})))
    return (
        choose.one(claims)
        | choose.maybe(("paths", "paths"), [choose.path() for _ in range(choose.one((1, 2)))])
        | choose.maybe(("except",), choose.path())
        | choose.maybe(("methods",), choose.some(("GET", "writes", "POST", "HEAD", "OPTIONS")))
        | choose.maybe(("as", "unless"), choose.some(("anonymous", *_ROLES)))
        | choose.maybe(("from", "unless_from"), choose.some(_NETWORKS))
        | choose.maybe(("origin",), choose.one(("other", "null", *_ORIGINS)))
    )
