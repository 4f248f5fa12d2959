"""The two policies between which reloads switch, and what the docs say must happen to a request under each.

This model shares no code with the edge, so a fault in the edge cannot hide in both.
"""

import json
from typing import NamedTuple

from bench.soak.records import AUTHZ, OTHER_ORIGIN, SentRequest

UPSTREAM, APP = BACKENDS = ("upstream", "app")
MAX_BODY = 65_536
# How long a revoked login may still be accepted (docs/logins.md).
LOGIN_TTL_SECONDS = 5


class Rule(NamedTuple):
    access: str = "authenticated"
    admins_only: bool = False
    backend: str = UPSTREAM
    websocket: bool = False


_STEADY = {
    "/v1/x": Rule(),
    "/v1/poll": Rule("public"),
    "/v1/admin": Rule(admins_only=True),
    "/v1/leases": Rule("deny"),
    "/app/x": Rule(backend=APP),
    "/app/poll": Rule("public", backend=APP),
    "/ws/x": Rule(websocket=True),
    "/ws/admin": Rule(admins_only=True, websocket=True),
    "/ws/app": Rule(backend=APP, websocket=True),
}
CHANGING = {
    "/v1/denied": (Rule(), Rule("deny")),
    "/v1/restricted": (Rule(), Rule(admins_only=True)),
    "/v1/protected": (Rule("public"), Rule()),
    "/v1/moved": (Rule(), Rule(backend=APP)),
    "/ws/denied": (Rule(websocket=True), Rule("deny")),
    "/ws/plain": (Rule(backend=APP), Rule(backend=APP, websocket=True)),
    "/ws/moved": (Rule(websocket=True), Rule(backend=APP, websocket=True)),
}
POLICIES = [_STEADY | {path: rules[version] for path, rules in CHANGING.items()} for version in (0, 1)]
TRAVERSAL = "/v1/x/../admin"


def policy_text(version: int) -> str:
    lines = ["version: 1", f"defaults: {{max_body: {MAX_BODY}B, idle_timeout: 1s}}", "routes:"]
    for path, rule in POLICIES[version].items():
        route: dict[str, object] = {"id": path[1:].replace("/", "-"), "path": path, "access": rule.access}
        if rule.access != "deny":
            route |= {"methods": ["GET", "POST"], "backend": rule.backend, "compress": path.endswith("poll")}
        if rule.admins_only:
            route["roles"] = ["admin"]
        if rule.websocket:
            # Longer than a freeze, so no tunnel has a reason to time out.
            route |= {"websocket": True, "idle_timeout": "30s"}
        lines.append(f"  - {json.dumps(route)}")
    return "\n".join([*lines, ""])


def role_of(user: str) -> str | None:
    """None for a user whom the backend does not know."""
    role = user.partition("-")[0]
    return role if role in ("user", "admin") else None


class Delivery(NamedTuple):
    """A request as a backend gets it."""

    backend: str
    # The values of the identity headers, in any spelling.
    ids: tuple[str, ...]
    roles: tuple[str, ...]
    # The users whose credentials are in any header, sorted.
    credentials: tuple[str, ...]
    origin: str | None
    tunnel: bool


def refusals(request: SentRequest, version: int, revoked: bool = False) -> set[int]:
    """The status of each reason to refuse the request. Empty if it must be forwarded."""
    rule, sender = POLICIES[version].get(request.path), request.sender
    if rule is None or rule.access == "deny":
        return {403}
    statuses = set()
    if rule.access == "authenticated":
        role = role_of(sender.user) if sender.user and not revoked else None
        if role is None:
            statuses.add(401)
        elif rule.admins_only and role != "admin":
            statuses.add(403)
    checks_origin = request.body_size or (request.handshake and rule.websocket)
    if checks_origin and sender.origin == OTHER_ORIGIN and not sender.key:
        statuses.add(403)
    if request.body_size > MAX_BODY:
        statuses.add(413)
    if request.handshake and not rule.websocket and request.entrance.gate == AUTHZ:
        statuses.add(400)
    return statuses


def delivery(request: SentRequest, version: int) -> Delivery:
    """For a request that has no `refusals`."""
    rule, sender = POLICIES[version][request.path], request.sender
    caller = (sender.user,) if sender.user and rule.access == "authenticated" else ()
    credentials = caller or tuple(sorted(filter(None, (sender.cookie, sender.key))))
    return Delivery(
        rule.backend,
        caller,
        tuple(filter(None, map(role_of, caller))),
        credentials if rule.backend == UPSTREAM else (),
        sender.origin,
        request.handshake and rule.websocket,
    )
