"""Logging what a reload changed. This runs in a thread, and must not delay requests or a shutdown."""

import logging
import threading
import time

from edge.policies import Policy
from edge.policies.core.problems import Budget, TooComplex
from edge.policies.diff.compare import diff_policies

log = logging.getLogger(__name__)

MAX_LOGGED_CHANGES = 50
# Under half a CPU-second. `policy diff` allows fifty times as many steps.
MAX_STEPS = 100_000
# The thread sleeps regularly to release the GIL. Otherwise the event loop would wait 5 ms for the GIL after
# each of its system calls.
_STEPS_BETWEEN_PAUSES = 100
_PAUSE_SECONDS = 0.002


class _PacedBudget(Budget):
    def __init__(self) -> None:
        super().__init__(MAX_STEPS, "the summary")
        self.canceled = False
        self._until_pause = _STEPS_BETWEEN_PAUSES

    def spend(self, steps: int) -> None:
        if self.canceled:
            raise TooComplex
        super().spend(steps)
        self._until_pause -= steps
        if self._until_pause <= 0:
            self._until_pause = _STEPS_BETWEEN_PAUSES
            time.sleep(_PAUSE_SECONDS)


class ChangeLogger:
    """Runs one comparison at a time: a new reload cancels the one that is running."""

    def __init__(self) -> None:
        self._budget = _PacedBudget()

    def start(self, name: str, old: Policy, new: Policy) -> None:
        self.stop()
        self._budget = _PacedBudget()
        arguments = name, old, new, self._budget
        threading.Thread(target=_log_changes, args=arguments, name="policy-summary", daemon=True).start()

    def stop(self) -> None:
        self._budget.canceled = True


def _log_changes(name: str, old: Policy, new: Policy, budget: Budget) -> None:
    try:
        changes = diff_policies(old, new, budget)
        lines = [f"{change.kind}: {change.summary}" for change in changes[:MAX_LOGGED_CHANGES]]
        if len(changes) > len(lines):
            lines.append(f"and {len(changes) - len(lines)} more")
    except TooComplex:
        lines = ["the comparison was cut short; `hwlab-edge policy diff` lists the changes"]
    text = "\n  ".join(lines or ["no change in behaviour"])
    log.info("changes in the %s, from %s to %s:\n  %s", name, old.digest, new.digest, text)
