"""A route as the rest of the edge uses it: validated, immutable, and with the defaults applied."""

from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from edge.http.networks import Network, network_text, parse_address
from edge.policies.core.forwarding import Forwarding
from edge.policies.core.limits import Limits, RateLimit
from edge.policies.core.patterns import Pattern

ANONYMOUS = "anonymous"
# A caller's one role, or several roles (or none), or None if the caller is anonymous.
Roles = str | Collection[str] | None

# In the order that reports and Allow headers use.
METHODS = (
    *("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "TRACE", "CONNECT", "QUERY"),
    *("PROPFIND", "PROPPATCH", "MKCOL", "COPY", "MOVE", "LOCK", "UNLOCK", "REPORT", "SEARCH", "PURGE"),
)
READ_METHODS = frozenset({"GET", "HEAD", "OPTIONS", "TRACE", "QUERY", "PROPFIND", "REPORT", "SEARCH"})
# A real HTTP method that no route can name. It represents every method that is not in METHODS.
UNNAMED_METHOD = "LINK"
# The codes of the warnings that `review.lint` reports.
WARNINGS = (
    *("never-wins", "redundant", "loosens-roles", "misses-method", "unlimited-public-write"),
    *("hides-bundle", "loosens-networks", "unused-key"),
)


class Access(StrEnum):
    PUBLIC = "public"
    AUTHENTICATED = "authenticated"
    DENY = "deny"


@dataclass(frozen=True, slots=True)
class Route:
    id: str
    methods: tuple[str, ...]  # empty means all
    path: str
    pattern: Pattern
    access: Access
    roles: frozenset[str]
    max_body: int
    idle_timeout: float | None
    rate_limit: RateLimit | None
    compress: bool
    description: str | None
    line: int
    column: int
    # The line number at which each key is set. For an inherited key, that line is under `defaults`.
    key_lines: Mapping[str, int] = field(compare=False, repr=False)
    # The keys of `defaults` that the route does not set itself.
    inherited: frozenset[str] = field(default=frozenset(), compare=False, repr=False)
    accept_warnings: frozenset[str] = frozenset()
    forwarding: Forwarding = field(default_factory=Forwarding)
    networks: tuple[Network, ...] = ()  # empty means any
    # The other origins whose pages may write and read responses.
    origins: frozenset[str] = frozenset()
    # `origins: any`: every origin's pages may write, and none may read.
    any_origin: bool = False

    def __hash__(self) -> int:
        return hash(self.id)

    def covers(self, method: str) -> bool:
        return not self.methods or method in self.methods or (method == "HEAD" and "GET" in self.methods)

    def takes_caller(self, roles: Roles) -> bool:
        if self.access is not Access.AUTHENTICATED:
            return self.access is Access.PUBLIC
        if roles is None or not self.roles:
            return roles is not None
        return roles in self.roles if isinstance(roles, str) else not self.roles.isdisjoint(roles)

    def takes_address(self, address: str | None) -> bool:
        if not self.networks:
            return True
        parsed = parse_address(address or "")
        return parsed is not None and any(parsed in network for network in self.networks)

    def takes_origin(self, origin: str | None) -> bool:
        """Whether a page of `origin` may write. None is the edge's own origin."""
        return origin is None or self.any_origin or origin in self.origins

    def value(self, key: str) -> object:
        """The value of a key that `defaults` can hold."""
        return getattr(self.forwarding if key in Forwarding._fields else self, key)

    @property
    def limits(self) -> Limits:
        per = None if self.rate_limit is None else "address" if self.access is Access.PUBLIC else "user"
        return Limits(self.max_body, self.idle_timeout, self.rate_limit, per, self.compress)

    @property
    def rule(self) -> Hashable:
        """A comparison key: equal for two routes exactly when they treat a request in the same way."""
        if self.access is Access.DENY:
            return Access.DENY
        return self.conditions, self.limits, self.forwarding

    @property
    def conditions(self) -> Hashable:
        """A comparison key for the part of the rule that says who is let in."""
        return self.access, self.roles, self.networks, self.origins, self.any_origin

    @property
    def audience(self) -> str:
        """The callers that the route allows, as text for a message."""
        if self.roles:
            return f"{'role' if len(self.roles) == 1 else 'roles'} {', '.join(sorted(self.roles))}"
        return {"public": "anyone", "authenticated": "signed-in users", "deny": "nobody"}[self.access]

    @property
    def audience_and_networks(self) -> str:
        """For reports. A refusal does not tell its client which networks are listed."""
        networks = ", ".join(map(network_text, self.networks))
        return f"{self.audience} from {networks}" if networks else self.audience

    @property
    def options(self) -> dict[str, str]:
        """The keys of `forwarding` that are not at their defaults, and `origins`, as text for a report."""
        origins = "any" if self.any_origin else " ".join(sorted(self.origins))
        return self.forwarding.unusual() | ({"origins": origins} if origins else {})
