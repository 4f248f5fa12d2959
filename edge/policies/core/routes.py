"""A route as the rest of the edge uses it: validated, immutable, and with the defaults applied."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from edge.policies.core.limits import Limits, RateLimit
from edge.policies.core.patterns import Pattern

ANONYMOUS = "anonymous"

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
    "hides-bundle",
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
    # The line number at which each key is set. For an inherited limit, that line is under `defaults`.
    key_lines: Mapping[str, int] = field(compare=False, repr=False)
    # The limits that the route does not set itself.
    inherited: frozenset[str] = field(default=frozenset(), compare=False, repr=False)
    accept_warnings: frozenset[str] = frozenset()

    def __hash__(self) -> int:
        return hash(self.id)

    def covers(self, method: str) -> bool:
        return not self.methods or method in self.methods or (method == "HEAD" and "GET" in self.methods)

    @property
    def limits(self) -> Limits:
        per = None if self.rate_limit is None else "address" if self.access is Access.PUBLIC else "user"
        return Limits(self.max_body, self.idle_timeout, self.rate_limit, per, self.compress)

    @property
    def rule(self) -> Hashable:
        """A comparison key: equal for two routes exactly when they treat a request in the same way."""
        return Access.DENY if self.access is Access.DENY else (self.access, self.roles, self.limits)

    @property
    def audience(self) -> str:
        """The callers that the route allows, as text for a message."""
        if self.roles:
            return f"{'role' if len(self.roles) == 1 else 'roles'} {', '.join(sorted(self.roles))}"
        return {"public": "anyone", "authenticated": "signed-in users", "deny": "nobody"}[self.access]
