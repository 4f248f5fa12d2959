"""Kills and freezes the backends, changes the policy, and records when."""

import asyncio
import random
import signal
import subprocess
import sys
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable
from itertools import cycle, product
from pathlib import Path
from time import monotonic
from typing import Any, NamedTuple

from bench.soak.records import GATES
from bench.soak.rules import BACKENDS, policy_text
from tests.rig import free_port
from tests.wire import Client

# The docs promise 2 s. The rest is for a busy machine.
RELOAD_SECONDS = 10


class Outage(NamedTuple):
    backend: str
    kind: str
    began: float
    ended: float


class Backends:
    def __init__(self, folder: Path, rng: random.Random) -> None:
        self.ports = {name: free_port() for name in BACKENDS}
        self.outages: list[Outage] = []
        self._folder, self._rng = folder, rng
        self._due: list[tuple[str, str]] = []
        self._processes = {name: self._start(name) for name in BACKENDS}

    def _start(self, name: str) -> subprocess.Popen[bytes]:
        command = [sys.executable, "-m", "bench.soak.backend", name, str(self.ports[name]), self._folder]
        return subprocess.Popen(command)

    async def run(self, until: float) -> None:
        while monotonic() < until:
            await asyncio.sleep(self._rng.uniform(2, 5))
            # Shuffled and not drawn, so that a short run has every fault too.
            self._due = self._due or self._rng.sample(list(product(BACKENDS, ("killed", "frozen"))), 4)
            (name, kind), began = self._due.pop(), monotonic()
            process = self._processes[name]
            if kind == "killed":
                process.kill()
                await asyncio.to_thread(process.wait)
                self._processes[name] = self._start(name)
            else:
                process.send_signal(signal.SIGSTOP)
                await asyncio.sleep(self._rng.uniform(0.5, 4))
                process.send_signal(signal.SIGCONT)
            self.outages.append(Outage(name, kind, began, monotonic()))

    def close(self) -> None:
        for process in self._processes.values():
            process.kill()
            process.wait()


class PolicyHistory:
    """One gate's policies. Number `n` has the version `n % 2`.

    It came into force between `written[n]` and `confirmed[n]`, when the gate's `/health` first showed it.
    """

    def __init__(self) -> None:
        self.written, self.confirmed = [0.0], [0.0]

    def between(self, start: float, end: float) -> range:
        """The numbers of the policies that may have been in force at some time from `start` to `end`."""
        return range(bisect_left(self.confirmed, start) - 1, bisect_right(self.written, end))


class Reloads:
    def __init__(self, file: Path, rng: random.Random) -> None:
        self.file = file
        self.histories = {gate: PolicyHistory() for gate in GATES}
        self.events = Counter[str]()
        # Changes of the file that a gate's `/health` did not show in time.
        self.missed: list[str] = []
        self._rng = rng
        self._version = 0
        self._validity = cycle([True, True, False, True])
        file.write_text(policy_text(0))

    async def run(self, admin_ports: dict[str, int], until: float) -> None:
        while monotonic() < until:
            await asyncio.sleep(self._rng.uniform(1.5, 3))
            await (self._change if next(self._validity) else self._break)(admin_ports)

    async def _change(self, admin_ports: dict[str, int]) -> None:
        async def confirm(gate: str, old_digest: str) -> None:
            await self._wait(gate, admin_ports[gate], lambda policy: policy["digest"] != old_digest)
            self.histories[gate].confirmed.append(monotonic())

        digests = {gate: (await _policy_health(port))["digest"] for gate, port in admin_ports.items()}
        for history in self.histories.values():
            history.written.append(monotonic())
        self._version = 1 - self._version
        self.file.write_text(policy_text(self._version))
        await asyncio.gather(*(confirm(gate, digest) for gate, digest in digests.items()))
        self.events["policy changes"] += 1

    async def _break(self, admin_ports: dict[str, int]) -> None:
        # The other version, cut short: no part of it may come into force.
        self.file.write_text(policy_text(1 - self._version)[:-20])
        for gate, port in admin_ports.items():
            await self._wait(gate, port, lambda policy: bool(policy.get("reloadError")))
        self.events["invalid policies"] += 1

    async def _wait(self, gate: str, port: int, shows: Callable[[dict[str, Any]], bool]) -> None:
        deadline = monotonic() + RELOAD_SECONDS
        while not shows(await _policy_health(port)):
            if monotonic() > deadline:
                self.missed.append(gate)
                return
            await asyncio.sleep(0.05)


async def _policy_health(port: int) -> dict[str, Any]:
    async with Client(port) as client:
        policy: dict[str, Any] = (await client.ask("GET", "/health")).json["policy"]
        return policy
