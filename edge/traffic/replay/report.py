"""The results of a replay: one `EntryResult` per entry, collected in a `ReplayReport`."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Literal

from edge.gate.printable import printable_path
from edge.traffic.formats.entries import GateOutcome
from edge.traffic.replay.capture import Capture, RecordedExchange

# A text report shows this many different requests for a route, and this many reasons for skipping.
MAX_LINES_PER_GROUP = 10
# For a log: how many results of each outcome are listed. Each route that differs has at least one more.
MAX_LISTED = 1000
# A policy has fewer routes. Only a damaged log can name more.
MAX_ROUTES = 20_000


@dataclass(slots=True)
class EntryResult:
    # The entry's position in the file, or a log's line number, starting at 1.
    entry: int
    method: str
    path: str
    outcome: Literal["same", "different", "skipped"] = "same"
    # Why the entry was skipped.
    reason: str | None = None
    caller: str | None = None
    before: GateOutcome | None = None
    # The gate's outcome in the replay; `before` is the recorded one. Set only by an offline replay.
    after: GateOutcome | None = None
    differences: tuple[str, ...] = ()

    @classmethod
    def of(cls, exchange: RecordedExchange) -> "EntryResult":
        return cls(
            exchange.entry.number,
            exchange.entry.method,
            printable_path(exchange.target),
            before=exchange.outcome,
        )

    def skip(self, reason: str) -> "EntryResult":
        self.outcome, self.reason = "skipped", reason
        return self

    def differ(self, *differences: str) -> "EntryResult":
        if differences:
            self.outcome, self.differences = "different", differences
        return self

    @property
    def route(self) -> str | None:
        """The route that matched in the replay, or else the recorded route."""
        return (self.after and self.after.route) or (self.before and self.before.route) or None

    @property
    def heading(self) -> str:
        if self.route:
            return f"Route {self.route}"
        # A live replay knows a request's route only if the edge recorded the capture.
        return "No route" if self.after else "No recorded route"

    @property
    def request(self) -> str:
        return f"{self.method} {self.path}{f' as {self.caller}' if self.caller else ''}".strip()

    def as_json(self) -> dict[str, Any]:
        return {
            "entry": self.entry,
            "method": self.method,
            "path": self.path,
            "as": self.caller,
            "outcome": self.outcome,
            "reason": self.reason,
            "route": self.route,
            "before": self.before._asdict() if self.before else None,
            "after": self.after._asdict() if self.after else None,
            "differences": self.differences,
        }


@dataclass(slots=True)
class RouteDifferences:
    route: str | None
    count: int = 0
    # The first requests that differ, each with its first entry and the number of entries that are alike.
    examples: dict[tuple[str, tuple[str, ...]], list[int]] = field(default_factory=dict)


class Tally:
    """The counts of a replay. Its size does not grow with the number of results."""

    def __init__(self) -> None:
        self.outcomes = {"same": 0, "different": 0, "skipped": 0}
        self.reasons = Counter[str]()
        # By `EntryResult.heading`.
        self.differences: dict[str, RouteDifferences] = {}

    def count(self, outcome: str, reason: str | None) -> bool:
        """Count a result that is no difference. Returns whether a log's report should list it."""
        self.outcomes[outcome] += 1
        if reason:
            self.reasons[reason] += 1
        return self.outcomes[outcome] <= MAX_LISTED

    def count_difference(self, result: EntryResult) -> bool:
        """Returns whether a log's report should list it."""
        heading, route = result.heading, result.route
        if heading not in self.differences and len(self.differences) >= MAX_ROUTES:
            heading, route = "Other routes", "other routes"
        if (group := self.differences.get(heading)) is None:
            group = self.differences[heading] = RouteDifferences(route)
        group.count += 1
        if alike := group.examples.get(key := (result.request, result.differences)):
            alike[1] += 1
        elif len(group.examples) < MAX_LINES_PER_GROUP:
            group.examples[key] = [result.entry, 1]
        return self.count("different", None) or group.count == 1


@dataclass(slots=True)
class ReplayReport:
    capture: str
    # The policy's name, or the target's origin.
    against: str
    # The site's entries in order of time, followed by the unusable entries. For a log, only the listed
    # results, with the differences first.
    results: list[EntryResult]
    notes: list[str]
    untouched_routes: list[str] = field(default_factory=list)
    # Only for a log, whose `results` are not all there.
    log_tally: Tally | None = None

    @classmethod
    def of(
        cls, capture: Capture, against: str, results: list[EntryResult], notes: list[str]
    ) -> "ReplayReport":
        for number, reason, method, target in sorted(capture.unusable):
            results.append(EntryResult(number, method, printable_path(target)).skip(reason))
        return cls(capture.name, against, results, notes)

    def tally(self) -> Tally:
        if self.log_tally:
            return self.log_tally
        tally = Tally()
        for result in self.results:
            if result.outcome == "different":
                tally.count_difference(result)
            else:
                tally.count(result.outcome, result.reason)
        return tally

    def _count(self, outcome: str) -> int:
        if self.log_tally:
            return self.log_tally.outcomes[outcome]
        return sum(result.outcome == outcome for result in self.results)

    @property
    def entries(self) -> int:
        return sum(self.log_tally.outcomes.values()) if self.log_tally else len(self.results)

    @property
    def unlisted(self) -> int:
        return self.entries - len(self.results)

    @property
    def same(self) -> int:
        return self._count("same")

    @property
    def different(self) -> int:
        return self._count("different")

    @property
    def skipped(self) -> int:
        return self._count("skipped")

    @property
    def compared_nothing(self) -> bool:
        return self.skipped == self.entries

    def reasons(self) -> Counter[str]:
        return self.tally().reasons
