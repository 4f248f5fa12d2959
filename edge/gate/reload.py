"""Reloading a policy when its file changes, and enforcing the new policy on open requests."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Collection
from functools import partial
from pathlib import Path
from time import monotonic
from typing import Protocol

from edge.gate.admit import Gate
from edge.gate.context import RequestContext
from edge.gate.servable import why_unserved
from edge.gate.settings import GateSettings
from edge.gate.summary import ChangeLogger
from edge.policies import Policy, PolicyError, load_policy

log = logging.getLogger(__name__)

POLL_SECONDS = 0.1
# A half-written file can be a valid policy that lacks its last `deny`. So a file is loaded only after it has
# stayed unchanged for this long.
SETTLE_SECONDS = 1.5

_FileStamp = tuple[int, int, int, int] | None
_Stamp = list[_FileStamp]


class PolicyWatcher:
    """Watches one policy file and its tests, and calls `apply` after each attempt to reload it.

    It polls, because Kubernetes updates a ConfigMap by replacing a symlink in a parent directory, and because
    some file systems send no change events.
    """

    def __init__(
        self,
        name: str,
        path: Path,
        policy: Policy,
        apply: Callable[["PolicyWatcher"], Awaitable[None]],
        load: Callable[[Path], Policy] = load_policy,
        tests: Path | None = None,
    ) -> None:
        self.name = name
        self.policy = policy
        # Why the file is not in force. `/health` shows this to anyone, so it quotes nothing from the file.
        self.error: str | None = None
        self.reloads = self.failures = 0
        self._path = path
        self._watched = [path, tests] if tests else [path]
        self._apply = apply
        self._load = load
        self._requested = False
        self._change_logger = ChangeLogger()
        self._task = asyncio.create_task(self._follow())

    def _stamp(self) -> _Stamp:
        return [_file_stamp(path) for path in self._watched]

    def reload_soon(self) -> None:
        """Reload even if the file looks unchanged.

        A file that has just changed still waits `SETTLE_SECONDS`.
        """
        self._requested = True

    async def _follow(self) -> None:
        # False differs from every stamp, so the file is loaded once more: it may have changed since start-up.
        loaded: _Stamp | bool = False
        stamp, settled_at = self._stamp(), monotonic() + SETTLE_SECONDS
        while True:
            await asyncio.sleep(POLL_SECONDS)
            previous, stamp = stamp, self._stamp()
            if stamp != previous:
                settled_at = monotonic() + SETTLE_SECONDS
            elif monotonic() >= settled_at and (self._requested or stamp != loaded):
                self._requested = False
                await self._reload(stamp)
                loaded = stamp

    async def _reload(self, stamp: _Stamp) -> None:
        candidate = await asyncio.to_thread(_try_load, self._load, self._path)
        # The file changed while it was being read. The next poll will notice.
        if self._stamp() != stamp:
            return
        old, self.error = self.policy, None
        if isinstance(candidate, PolicyError):
            self.failures += 1
            self.error = (
                f"the file {why_unserved(candidate)}, so {old.digest} stays in force; the log has the cause"
            )
            log.error("keeping the last good %s %s:\n%s", self.name, old.digest, candidate)
        elif candidate.digest != old.digest:
            self.policy = candidate
            self.reloads += 1
            log.info("reloaded the %s, from %s to %s", self.name, old.digest, candidate.digest)
            self._change_logger.start(self.name, old, candidate)
        await self._apply(self)

    async def close(self) -> None:
        self._change_logger.stop()
        self._task.cancel()
        await asyncio.wait([self._task])


def _file_stamp(path: Path) -> _FileStamp:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _try_load(load: Callable[[Path], Policy], path: Path) -> Policy | PolicyError:
    try:
        return load(path)
    except PolicyError as error:
        return error


class OpenRequest(Protocol):
    """A request that a carrier has forwarded, and whose response has not ended."""

    @property
    def context(self) -> RequestContext: ...

    def abort(self) -> None: ...


def follow_policies(
    settings: GateSettings, gate: Gate, open_requests: Collection[OpenRequest]
) -> list[PolicyWatcher]:
    """Watch the policy file, and the shadow policy's file. The carrier keeps `open_requests` up to date."""
    enforce = partial(_enforce, gate, open_requests)
    watchers = [
        PolicyWatcher("policy", settings.policy, gate.policy, enforce, gate.load, settings.policy_tests)
    ]
    if settings.shadow_policy and (shadow := gate.shadow):

        async def apply(watcher: PolicyWatcher) -> None:
            shadow.policy = watcher.policy

        watchers.append(PolicyWatcher("shadow policy", settings.shadow_policy, shadow.policy, apply))
    return watchers


async def _enforce(gate: Gate, open_requests: Collection[OpenRequest], watcher: PolicyWatcher) -> None:
    """Put the watcher's policy in force, and abort the open requests that it refuses."""
    gate.reload_error = watcher.error
    if gate.policy is watcher.policy:
        return
    gate.policy = watcher.policy

    async def abort_if_refused(request: OpenRequest) -> bool:
        # The request may end by itself while its login is being checked.
        if refused := not await gate.still_forwards(request.context) and request in open_requests:
            request.abort()
        return refused

    # Concurrently, or each slow login check would keep the requests after it open.
    aborted = sum(await asyncio.gather(*map(abort_if_refused, list(open_requests))))
    if aborted:
        log.info("ended %d open request%s that the new policy refuses", aborted, "s" * (aborted > 1))
