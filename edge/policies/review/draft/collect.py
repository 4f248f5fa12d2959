"""Takes in operations and requests. Memory is bounded, however many different paths they have."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple
from urllib.parse import unquote
from zlib import crc32

from edge.policies.core.conditions import NO_FACTS, SAFE_METHODS, RequestFacts
from edge.policies.core.paths import write_path
from edge.policies.core.routes import METHODS, READ_METHODS
from edge.policies.review.draft.index import PatternIndex
from edge.policies.review.draft.names import merge_names
from edge.policies.review.draft.roles import MAX_ROLE_CHARS
from edge.policies.review.draft.segments import looks_random
from edge.policies.review.draft.shapes import (
    NoShape,
    Shape,
    has_wildcard,
    masked_path,
    request_shape,
    template_shape,
)
from edge.policies.review.draft.tallies import (
    MAX_ORIGINS,
    DraftError,
    Endpoint,
    Mark,
    PathTally,
    Tallies,
    Who,
    is_redirect,
    regroup,
)
from edge.policies.review.draft.terms import DEFAULT_BODY, MAX_BODY
from edge.policies.review.draft.words import is_probe, is_static_file
from edge.policies.review.openapi import OpenApiOperation
from edge.policies.review.templates import PARAMETER

MAX_ENDPOINTS = 30_000
MAX_FAILED_ENDPOINTS = 5_000  # of each kind: refused with a known role, refused otherwise, and failed writes
MAX_ENCODED_PATHS = 5_000
MAX_LEFT_OUT = 20
_MAX_SAMPLE_CHARS = 512
_MAX_ENCODED_CHARS = 2048
_MAX_ROLES, _MAX_CALLER_CHARS = 64, 1024
_CLIENT_HASHES = 64
_METHODS = frozenset(METHODS)
_REFUSAL_MARKS = {
    "route_denied": Mark.DENIED,
    "network_denied": Mark.NETWORK_DENIED,
    "route_not_found": Mark.NO_ROUTE,
    "method_not_allowed": Mark.NO_ROUTE,
    "rate_limited": Mark.RATE_LIMITED,
}


class Observation(NamedTuple):
    """One request, and how it ended."""

    method: str
    target: str
    status: int
    # None only if the source shows that the request had no credential.
    who: Who = ()
    size: int = 0
    facts: RequestFacts = NO_FACTS
    # If the source is the edge's own: its verdict, its error code, and whether the route was public.
    verdict: str | None = None
    code: str | None = None
    was_public: bool = False
    # The source shows a credential. Empty roles alone do not say so.
    signed_in: bool = False
    # The response's body reports a failure, whatever its status.
    failed: bool = False


class Collector:
    """Add all documents before any request, so that requests are counted under the documents' templates."""

    def __init__(self) -> None:
        self.succeeded: Tallies = {}
        self.operations: list[OpenApiOperation] = []
        self.requests = 0
        # Whether an encoded path passes depends on the other routes, so these are tried on the draft.
        self.encoded = Counter[tuple[str, str, Who]]()
        self.failures = Counter[int]()
        # What succeeded and gets no route: (method and path, reason) and how often. None counts the rest.
        self.left_out = Counter[tuple[str, str] | None]()
        # What the edge served itself.
        self.served_bundle = False
        self.preflights = 0
        self.pages_prefix: tuple[str, ...] | None = None
        # The literals of the documents, and the base paths of their operations.
        self.documented: set[str] = set()
        self.base_paths: set[tuple[str, ...]] = set()
        self._templates: dict[str, PatternIndex] = defaultdict(PatternIndex)
        # Kept apart, so that a scanner's failures cannot crowd out what shows roles.
        self._refused: Tallies = {}
        self._refused_roles: Tallies = {}
        # A refusal of an anonymous caller did not fit.
        self.lost_refusals = False
        # Other failures matter only for rate limits: a write that fails counts towards one too.
        self.failed: Tallies = {}
        self._limit = MAX_ENDPOINTS

    @property
    def refused(self) -> Tallies:
        """The requests that got 401 or 403, or for which the edge had no route."""
        return self._refused | self._refused_roles

    def add_operation(self, operation: OpenApiOperation, public: bool = False, base_path: str = "") -> None:
        self.operations.append(operation)
        if (shape := self._shape(operation.method, operation.path, template=True)) is None:
            return
        endpoint = Endpoint(shape.pattern, operation.method, None if public else (), documented=True)
        tally = self.succeeded.setdefault(endpoint, PathTally(parameters=shape.parameters))
        tally.operations += 1
        _note_shape(tally, shape)
        if shape.encoded:
            target = write_path(unquote(part) for part in PARAMETER.sub("0", operation.path).split("/")[1:])
            self._add_encoded(operation.method, target, endpoint.who)
        self.documented.update(filter(None, shape.pattern.segments))
        self.base_paths.add(tuple(filter(None, base_path.split("/"))))
        self._templates[operation.method].add(shape.pattern)
        self._limit = MAX_ENDPOINTS + len(self.operations)

    def add_requests(self, requests: Iterable[Observation]) -> None:
        """Raises DraftError."""
        for seen in requests:
            self.requests += 1
            if seen.who and (len(seen.who) > 1 or len(seen.who[0]) > MAX_ROLE_CHARS):
                seen = seen._replace(who=_bounded(seen.who))
            if seen.verdict == "local" and seen.method == "OPTIONS":
                self.preflights += 1
            elif seen.verdict == "local":
                self._add_local(seen.target)
            elif (
                seen.verdict != "refuse"
                and not seen.failed
                and (seen.status == 101 or 200 <= seen.status < 400)
            ):
                self._add_success(seen)
            else:
                self._add_failure(seen)

    def generalise(self, most: int | None = None) -> None:
        """Count requests under the templates that they fit, and replace names with wildcards."""
        if self._templates:
            self.succeeded = regroup(self.succeeded, self._under_template)
        self.succeeded = merge_names(self.succeeded, self.documented, most)

    def leave_out(self, request: str, reason: str, count: int = 1) -> None:
        key = request, reason
        self.left_out[key if key in self.left_out or len(self.left_out) < MAX_LEFT_OUT else None] += count

    def _shape(self, method: str, path: str, template: bool = False) -> Shape | None:
        try:
            if method not in _METHODS:
                method = method if method.isalpha() and len(method) < 16 and not looks_random(method) else "?"
                raise NoShape("no policy can forward this method")
            return template_shape(path) if template else request_shape(path, self.documented)
        except NoShape as reason:
            self.leave_out(f"{method} {masked_path(path)}", str(reason))
            return None

    def _add_success(self, seen: Observation) -> None:
        if (shape := self._shape(seen.method, seen.target)) is None:
            return
        redirected, no_login = is_redirect(seen.status), seen.who is None
        shut_out = no_login and not seen.was_public and not _shows_an_open_path(seen, shape)
        if shape.encoded and (redirected or shut_out):
            # It would need `encoded_paths`, and a pattern that is wide enough for all its readings.
            reason = "it is encoded, and " + ("was only redirected" if redirected else "had no login")
            self.leave_out(f"{seen.method} {masked_path(seen.target)}", reason)
            return
        who = () if shut_out else None if seen.was_public else seen.who
        endpoint = Endpoint(shape.pattern, seen.method, who, shut_out=shut_out)
        if (tally := self.succeeded.get(endpoint)) is None:
            tally = self.succeeded[endpoint] = PathTally()
            if len(seen.target) <= _MAX_SAMPLE_CHARS and not (shape.encoded or shut_out):
                tally.sample = seen.target
            if is_static_file(seen.target.partition("?")[0]):
                tally.mark(Mark.STATIC_FILE)
        _count(tally, seen)
        _note_shape(tally, shape)
        _note_request(tally, seen)
        if shape.encoded:
            self._add_encoded(seen.method, seen.target, who)
        if shut_out and redirected:
            tally.mark(Mark.REDIRECTED_ANONYMOUS)
        elif shut_out and not is_probe(shape.pattern.segments):
            tally.mark(Mark.KEPT_CLOSED)
        if len(self.succeeded) > self._limit:
            self._make_room()

    def _add_encoded(self, method: str, target: str, who: Who) -> None:
        if len(target) > _MAX_ENCODED_CHARS:
            return
        if (method, target, who) in self.encoded or len(self.encoded) < MAX_ENCODED_PATHS:
            self.encoded[method, target, who] += 1

    def _make_room(self) -> None:
        for most in (None, 1000, 100, 10):
            self.generalise(most)
            if len(self.succeeded) <= self._limit - MAX_ENDPOINTS // 2:
                return
        raise DraftError(
            f"the requests have more than {MAX_ENDPOINTS // 2:,} kinds of path, even with ids and names "
            "left out; draft from a part of the log"
        )

    def _add_failure(self, seen: Observation) -> None:
        status = 401 if seen.code == "unauthenticated" else seen.status
        self.failures[status] += 1
        mark = _REFUSAL_MARKS.get(seen.code or "")
        # The edge's other refusals, such as `cross_origin`, say nothing about who may call.
        refused = status in (401, 403) and seen.code in (None, "unauthenticated", "role_required")
        # The body's error may be the backend's way to ask for a login.
        refused = refused or (seen.failed and seen.who is None and status < 400)
        if seen.method not in _METHODS or not (refused or mark or seen.method not in READ_METHODS):
            return
        try:
            pattern = request_shape(seen.target, self.documented).pattern
        except NoShape:
            return
        who = None if status == 401 or seen.was_public or mark else seen.who
        if refused and who:
            kind = self._refused_roles
        else:
            kind = self._refused if refused or (mark and mark is not Mark.RATE_LIMITED) else self.failed
        endpoint = Endpoint(pattern, "GET" if seen.method == "HEAD" else seen.method, who)
        if endpoint not in kind and len(kind) >= MAX_FAILED_ENDPOINTS:
            self.lost_refusals |= refused and who is None
            return
        tally = kind.setdefault(endpoint, PathTally())
        _count(tally, seen._replace(status=status))
        if mark:
            tally.mark(mark)

    def _add_local(self, target: str) -> None:
        path = target.partition("?")[0].removesuffix("/")
        if not path.endswith(("/health", "/health/live")):
            self.served_bundle = self.served_bundle or not path.endswith("/help")
            return
        try:
            segments, rest = request_shape(path.rpartition("/health")[0] or "/", ()).pattern
        except NoShape:
            return
        prefix = tuple(filter(None, segments))
        # A longer path may be a page of the bundle.
        if prefix == segments and not rest and len(prefix) <= len(self.pages_prefix or prefix):
            self.pages_prefix = prefix if self.pages_prefix != () else ()

    def _under_template(self, endpoint: Endpoint, _: PathTally) -> Endpoint:
        if endpoint.documented:
            return endpoint
        templates = self._templates["GET" if endpoint.method == "HEAD" else endpoint.method]
        if not (found := templates.containing(endpoint.pattern)):
            return endpoint
        # One anonymous request does not open a whole template.
        if endpoint.who is None and Endpoint(found[0], endpoint.method, None, True) not in self.succeeded:
            return endpoint
        return endpoint._replace(pattern=found[0])


def _bounded(roles: tuple[str, ...]) -> tuple[str, ...]:
    """The first roles. One that is too long for a policy is cut, and is still too long."""
    kept = [role[: MAX_ROLE_CHARS + 1] for role in roles[:_MAX_ROLES]]
    while sum(map(len, kept)) > _MAX_CALLER_CHARS:
        kept.pop()
    return tuple(sorted(set(kept)))


def _shows_an_open_path(seen: Observation, shape: Shape) -> bool:
    """Whether an anonymous request's status is enough for a public route. It is only for a read of one path.

    A redirect may lead to the sign-in page. A write's 200, or a WebSocket, may carry a refusal.
    """
    read = seen.method in READ_METHODS and seen.status != 101 and not is_redirect(seen.status)
    return read and not (shape.encoded or has_wildcard(shape.pattern) or is_probe(shape.pattern.segments))


def _count(tally: PathTally, seen: Observation) -> None:
    tally.statuses[seen.status] = tally.statuses.get(seen.status, 0) + 1
    if seen.method not in READ_METHODS:
        client = crc32((seen.facts.address or "").encode(errors="replace")) % _CLIENT_HASHES
        tally.writes = writes = tally.writes or {}
        writes[client] = writes.get(client, 0) + 1


def _note_shape(tally: PathTally, shape: Shape) -> None:
    if shape.hidden:
        tally.hide(shape.hidden)
    if shape.encoded:
        tally.mark(Mark.ENCODED)
    if shape.cut:
        tally.mark(Mark.CUT)
    if shape.partial:
        tally.mark(Mark.PARTIAL)


def _note_request(tally: PathTally, seen: Observation) -> None:
    if seen.who is None:
        tally.mark(Mark.NO_LOGIN)
    if seen.was_public:
        tally.on_public_route += 1
    elif seen.who is None:
        tally.anonymous += 1
    elif seen.who or seen.signed_in:
        tally.signed_in += 1
    tunnel = seen.status == 101 and seen.method == "GET"
    checked = (tunnel or seen.method not in SAFE_METHODS) and not seen.facts.has_key
    origin = seen.facts.origin if checked else None
    if is_redirect(seen.status):
        # The backend may have refused the request, and not have read its body.
        if (origin or seen.size > DEFAULT_BODY) and (seen.who is not None or seen.was_public):
            tally.mark(Mark.REDIRECT_NEEDS_KEYS)
        return
    if seen.size > tally.body_size:
        tally.body_size = min(seen.size, MAX_BODY)
    if tunnel:
        tally.mark(Mark.WEBSOCKET)
    if origin and len(tally.origins) < MAX_ORIGINS:
        tally.origins |= {origin[:_MAX_SAMPLE_CHARS]}
