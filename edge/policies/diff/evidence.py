"""What is known of a backend's real use, by change: its operations, and the requests that were recorded."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from edge.policies.core.conditions import RequestFacts
from edge.policies.core.decisions import Decision
from edge.policies.core.routes import METHODS, UNNAMED_METHOD, Roles
from edge.policies.diff.changes import Change, ChangeKind, ExampleRequest
from edge.policies.diff.compare import Diff
from edge.policies.diff.examples import method_rank

# For each change and method, the first paths that are seen. This bounds the memory for a log of any size.
_PATHS_KEPT = 50
_RECORDED_SHOWN = 3
_CACHED_REQUESTS = 10_000
_MAX_CACHED_CHARS = 512


class AffectedOperation(NamedTuple):
    method: str
    path: str  # the template
    example: ExampleRequest | None  # None if only encoded paths are affected
    only_for: str | None  # a path, if only some values of its parameters are affected

    def __str__(self) -> str:
        return f"{self.method} {self.path}" + (f" (as {self.only_for})" if self.only_for else "")


class RecordedRequest(NamedTuple):
    method: str
    target: str
    roles: tuple[str, ...] | None
    facts: RequestFacts
    caller_known: bool = True


class RecordedExample(NamedTuple):
    method: str
    path: str
    requests: int


@dataclass(slots=True)
class TrafficCounts:
    """How many recorded requests each change affects."""

    total: int = 0
    affected: int = 0
    hits: Counter[Change] = field(default_factory=Counter)
    paths: dict[Change, dict[str, Counter[tuple[str, str]]]] = field(
        default_factory=lambda: defaultdict(lambda: defaultdict(Counter))
    )

    @classmethod
    def of(
        cls, diff: Diff, requests: Iterable[RecordedRequest], shown: Callable[[str], str] = str
    ) -> "TrafficCounts":
        """A request of an unknown caller counts for each change that affects it for some caller.

        `shown` gives a target as a report may print it.
        """

        def changes_of(request: RecordedRequest) -> set[Change]:
            method, target, roles, facts, caller_known = request
            callers: Sequence[Roles] = [roles] if caller_known else diff.callers(method, target)
            return {change for each in callers for change in diff.affecting(method, target, each, facts)}

        counts, cached = cls(), lru_cache(_CACHED_REQUESTS)(changes_of)
        for request in requests:
            changes = (cached if len(request.target) <= _MAX_CACHED_CHARS else changes_of)(request)
            counts.total += 1
            counts.affected += bool(changes)
            for change in changes:
                counts.hits[change] += 1
                method = request.method if request.method in METHODS else UNNAMED_METHOD
                paths, key = counts.paths[change][method], (request.method, shown(request.target))
                if len(paths) < _PATHS_KEPT or key in paths:
                    paths[key] += 1
        return counts

    def share(self, change: Change | None = None) -> str:
        return f"{self.hits[change] if change else self.affected:,} of {self.total:,} recorded requests"

    def examples(self, change: Change) -> list[RecordedExample]:
        seen = (
            RecordedExample(*request, count)
            for paths in self.paths[change].values()
            for request, count in paths.items()
        )
        return sorted(seen, key=lambda each: (method_rank(each.method), -each.requests))[:_RECORDED_SHOWN]


class ReportedChange(NamedTuple):
    """A change as a report shows it. The example is a real operation, if the change affects one."""

    change: Change
    example: ExampleRequest
    before: Decision
    after: Decision
    operations: Sequence[AffectedOperation] | None


class Evidence(NamedTuple):
    """Each part is None if it was not given."""

    traffic: TrafficCounts | None = None
    operations: Mapping[Change, Sequence[AffectedOperation]] | None = None

    def findings(self, diff: Diff) -> list[ReportedChange]:
        """Within each kind, the changes that affect something real come first."""
        return sorted(
            (self.finding(diff, change) for change in diff.all_changes),
            key=lambda each: (
                list(ChangeKind).index(each.change.kind),
                each.change.refused_either_way,
                not (each.operations or (self.traffic and self.traffic.hits[each.change])),
            ),
        )

    def finding(self, diff: Diff, change: Change) -> ReportedChange:
        operations = None if self.operations is None else self.operations.get(change, ())
        example = next((each.example for each in operations or () if each.example), change.example)
        return ReportedChange(change, example, *diff.grid.decisions(example), operations)


NO_EVIDENCE = Evidence()
