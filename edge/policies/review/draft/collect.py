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
from edge.policies.review.draft.segments import is_token
from edge.policies.review.draft.shapes import NoShape, Shape, masked_path, request_shape, template_shape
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
from edge.policies.review.draft.words import is_probe, is_static_file
from edge.policies.review.openapi import OpenApiOperation
from edge.policies.review.templates import PARAMETER

MAX_ENDPOINTS = 30_000
MAX_FAILED_ENDPOINTS = 5_000  # of each kind: refused with a known role, refused otherwise, and failed writes
MAX_ENCODED_PATHS = 5_000
MAX_LEFT_OUT = 20
_MAX_SAMPLE_CHARS = 512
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
        self.pages_prefix: tuple[str, ...] | None = None
        # The literals of the documents, and the base paths of their operations.
        self.documented: set[str] = set()
        self.base_paths: set[tuple[str, ...]] = set()
        self._templates: dict[str, PatternIndex] = defaultdict(PatternIndex)
        # Kept apart, so that a scanner's failures cannot crowd out what shows roles.
        self._refused: Tallies = {}
        self._refused_roles: Tallies = {}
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
            if seen.verdict == "local":
                self._add_local(seen.target)
            elif seen.verdict != "refuse" and (seen.status == 101 or 200 <= seen.status < 400):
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
                method = method if method.isalpha() and len(method) < 16 and not is_token(method) else "?"
                raise NoShape("no policy can forward this method")
            return template_shape(path) if template else request_shape(path, self.documented)
        except NoShape as reason:
            self.leave_out(f"{method} {masked_path(path)}", str(reason))
            return None

    def _add_success(self, seen: Observation) -> None:
        if (shape := self._shape(seen.method, seen.target)) is None:
            return
        who = None if seen.was_public else seen.who
        # A backend sends a caller with no login to its sign-in page with a redirect.
        redirected = who is None and not seen.was_public and is_redirect(seen.status)
        if who is None and not seen.was_public and (redirected or is_probe(shape.pattern.segments)):
            who = ()
        endpoint = Endpoint(shape.pattern, seen.method, who)
        if (tally := self.succeeded.get(endpoint)) is None:
            tally = self.succeeded[endpoint] = PathTally()
            if len(seen.target) <= _MAX_SAMPLE_CHARS and not shape.encoded:
                tally.sample = seen.target
            if is_static_file(seen.target.partition("?")[0]):
                tally.mark(Mark.STATIC_FILE)
        _count(tally, seen)
        _note_shape(tally, shape)
        _note_request(tally, seen)
        if shape.encoded:
            self._add_encoded(seen.method, seen.target, who)
        if redirected:
            tally.mark(Mark.REDIRECTED_ANONYMOUS)
        if len(self.succeeded) > self._limit:
            self._make_room()

    def _add_encoded(self, method: str, target: str, who: Who) -> None:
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
    tally.body_size = max(tally.body_size, seen.size)
    if tunnel := seen.status == 101 and seen.method == "GET":
        tally.mark(Mark.WEBSOCKET)
    if seen.was_public:
        tally.mark(Mark.WAS_PUBLIC)
    origin = seen.facts.origin
    checked = origin and (tunnel or seen.method not in SAFE_METHODS) and not seen.facts.has_key
    if origin and checked and len(tally.origins) < MAX_ORIGINS:
        tally.origins |= {origin[:_MAX_SAMPLE_CHARS]}
