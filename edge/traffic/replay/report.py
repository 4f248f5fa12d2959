"""The results of a replay: one `EntryResult` per entry, collected in a `ReplayReport`."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Literal

from edge.gate.printable import printable_path
from edge.traffic.formats.entries import GateOutcome
from edge.traffic.replay.capture import Capture, RecordedExchange


@dataclass(slots=True)
class EntryResult:
    # The entry's position in the file, starting at 1.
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
class ReplayReport:
    capture: str
    # The policy's name, or the target's origin.
    against: str
    # The site's entries in order of time, followed by the unusable entries.
    results: list[EntryResult]
    notes: list[str]
    untouched_routes: list[str] = field(default_factory=list)

    @classmethod
    def of(
        cls, capture: Capture, against: str, results: list[EntryResult], notes: list[str]
    ) -> "ReplayReport":
        for number, reason, method, target in sorted(capture.unusable):
            results.append(EntryResult(number, method, printable_path(target)).skip(reason))
        return cls(capture.name, against, results, notes)

    def _count(self, outcome: str) -> int:
        return sum(result.outcome == outcome for result in self.results)

    @property
    def entries(self) -> int:
        return len(self.results)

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
        return Counter(result.reason for result in self.results if result.reason)
