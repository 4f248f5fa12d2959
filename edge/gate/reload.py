"""Following a policy's file."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from edge.gate.admit import Gate
from edge.gate.settings import GateSettings
from edge.policies import Policy, PolicyError, load_policy

log = logging.getLogger(__name__)

POLL_SECONDS = 0.3
MAX_LOGGED_CHANGES = 50

_Stamp = tuple[int, int, int, int] | None


class PolicyFile:
    """Polls, since a ConfigMap swaps a link further up the path and some mounts send no events."""

    def __init__(
        self, name: str, path: Path, policy: Policy, apply: Callable[["PolicyFile"], Awaitable[None]]
    ) -> None:
        self.name = name
        self.policy = policy
        # Why the file is not in force, in words that anyone may read.
        self.error: str | None = None
        self.reloads = self.failures = 0
        self._path = path
        self._apply = apply
        self._asked = asyncio.Event()
        # A long comparison delays no later reload, and the reports keep their order.
        self._reporter = ThreadPoolExecutor(1, "policy-changes")
        self._task = asyncio.create_task(self._follow())

    def _stamp(self) -> _Stamp:
        try:
            status = self._path.stat()
        except OSError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns

    def reload_soon(self) -> None:
        self._asked.set()

    async def _follow(self) -> None:
        # The file may have changed since it was first read, so no stamp counts as loaded yet.
        loaded: _Stamp | bool = False
        previous = self._stamp()
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._asked.wait(), POLL_SECONDS)
            stamp = self._stamp()
            # Half a file can be a valid policy that lacks its last `deny`, so wait until it rests.
            if self._asked.is_set() or (stamp == previous and stamp != loaded):
                self._asked.clear()
                await self._reload(stamp)
                loaded = stamp
            previous = stamp

    async def _reload(self, stamp: _Stamp) -> None:
        try:
            candidate = await asyncio.to_thread(load_policy, self._path)
        except PolicyError as error:
            self.failures += 1
            self.error = (
                f"the file does not load, so {self.policy.digest} stays in force; the log has the cause"
            )
            log.error("keeping the last good %s %s:\n%s", self.name, self.policy.digest, error)
            await self._apply(self)
            return
        if self._stamp() != stamp:
            return
        old, self.error = self.policy, None
        if candidate.digest != old.digest:
            self.policy = candidate
            self.reloads += 1
        await self._apply(self)
        if self.policy is not old:
            self._reporter.submit(_log_changes, self.name, old, candidate)

    async def close(self) -> None:
        self._reporter.shutdown(wait=False, cancel_futures=True)
        self._task.cancel()
        await asyncio.wait([self._task])


def follow_policies(
    settings: GateSettings, gate: Gate, enforce: Callable[[PolicyFile], Awaitable[None]]
) -> list[PolicyFile]:
    """The carrier enforces a new policy itself, since it knows the open requests."""
    files = [PolicyFile("policy", settings.policy, gate.policy, enforce)]
    if settings.shadow_policy and (shadow := gate.shadow):

        async def apply(file: PolicyFile) -> None:
            shadow.policy = file.policy

        files.append(PolicyFile("shadow policy", settings.shadow_policy, shadow.policy, apply))
    return files


def _log_changes(name: str, old: Policy, new: Policy) -> None:
    from edge.policies.diff import TooComplex, diff_policies

    try:
        lines = [f"{change.kind}: {change.summary}" for change in diff_policies(old, new)]
    except TooComplex:
        lines = ["too many differences to list"]
    if len(lines) > MAX_LOGGED_CHANGES:
        lines[MAX_LOGGED_CHANGES:] = [f"and {len(lines) - MAX_LOGGED_CHANGES} more"]
    changes = "\n  ".join(lines or ["no change in behaviour"])
    log.info("reloaded the %s, from %s to %s:\n  %s", name, old.digest, new.digest, changes)
