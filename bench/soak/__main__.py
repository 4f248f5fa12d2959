"""Run the soak test, and print one line for each check. Exits 1 if a check fails."""

import argparse
import asyncio
import random
import signal
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import psutil

from bench.soak.clients import POLICY, TOGGLED_ROUTE, TRAILER_USER, ClientRecords, run_client
from tests.haproxy import haproxy
from tests.rig import Serve, free_port

# Half of the clients go through HAProxy, which reuses one connection for different clients' requests.
CLIENTS = 32
POOLING = ["http-reuse always", "retries 0"]
# How much resident memory may grow after the warm-up. The allocator does not return all memory that is freed.
MEMORY_SLACK_MIB = 10
# Long enough for pooled connections to expire.
SETTLE_SECONDS = 12


class FaultInjector:
    def __init__(self, folder: Path, rng: random.Random) -> None:
        self.port = free_port()
        self.journal = folder / "journal"
        self.policy = folder / "policy.yaml"
        self.events = Counter[str]()
        self._rng = rng
        self.policy.write_text(POLICY)
        self.backend = self._start_backend()

    def _start_backend(self) -> subprocess.Popen[bytes]:
        return subprocess.Popen([sys.executable, "-m", "bench.soak.backend", str(self.port), self.journal])

    async def run(self, until: float) -> None:
        while asyncio.get_running_loop().time() < until:
            await asyncio.sleep(self._rng.uniform(1, 3))
            event = self._rng.choice(["killed", "frozen", "reloaded", "reloaded", "given a broken policy"])
            self.events[event] += 1
            if event == "killed":
                self.backend.kill()
                self.backend.wait()
                self.backend = self._start_backend()
            elif event == "frozen":
                self.backend.send_signal(signal.SIGSTOP)
                await asyncio.sleep(self._rng.uniform(0.5, 4))
                self.backend.send_signal(signal.SIGCONT)
            elif event == "reloaded":
                self.policy.write_text(POLICY + TOGGLED_ROUTE * (self.events[event] % 2))
            else:
                self.policy.write_text(POLICY + TOGGLED_ROUTE[:30])


async def run_phase(
    edge: Serve,
    haproxy_port: int,
    injector: FaultInjector,
    records: ClientRecords,
    rng: random.Random,
    seconds: float,
) -> tuple[float, int]:
    """Run traffic and faults, then wait until the edge is idle. Return its memory in MiB and open files."""
    until = asyncio.get_running_loop().time() + seconds
    ports = [edge.port, haproxy_port] * (CLIENTS // 2)
    clients = [run_client(port, random.Random(rng.random()), records, until) for port in ports]
    await asyncio.gather(injector.run(until), *clients)
    await asyncio.sleep(SETTLE_SECONDS)
    process = psutil.Process(edge.process.pid)
    return process.memory_info().rss / 2**20, process.num_fds()


async def soak(folder: Path, seconds: float, seed: int) -> bool:
    rng, records = random.Random(seed), ClientRecords()
    injector = FaultInjector(folder, rng)
    try:
        with (
            Serve(f"http://127.0.0.1:{injector.port}", "--policy", injector.policy) as edge,
            haproxy(
                folder, "http", *POOLING, f"server edge 127.0.0.1:{edge.port} pool-purge-delay 500ms"
            ) as front,
        ):
            memory_before, files_before = await run_phase(
                edge, front.port, injector, records, rng, seconds * 0.2
            )
            memory, files = await run_phase(edge, front.port, injector, records, rng, seconds * 0.8)
            status, log, access = edge.stop(), edge.stderr, edge.stdout
    finally:
        injector.backend.kill()
    arrived = Counter(injector.journal.read_text().split())
    faults = {
        "responses for another request or caller, or truncated with no error": len(records.wrong_responses),
        f"of {len(records.refused):,} refused requests reached the backend": len(
            records.refused & set(arrived)
        ),
        f"of {len(records.writes):,} writes arrived twice": sum(arrived[mark] > 1 for mark in records.writes),
        "requests were authenticated by a key in a trailer": access.count(TRAILER_USER),
        "responses with status 500": records.outcomes["500"],
        "tracebacks": log.count("Traceback"),
        f"more open files than after the warm-up ({files_before}, then {files})": max(
            0, files - files_before
        ),
        f"MiB of memory over the allowed growth ({memory_before:.1f}, then {memory:.1f})": max(
            0, round(memory - memory_before - MEMORY_SLACK_MIB)
        ),
        "as the exit status": status,
    }
    print(f"{records.outcomes.total():,} requests: {dict(records.outcomes.most_common())}")
    print(f"Among them: {dict(records.request_kinds)}")
    print(f"The backend or the edge was: {dict(injector.events)}")
    print(f"Policy reloads that took effect: {log.count('reloaded the policy')}")
    for name, number in faults.items():
        print(f"{'FAIL' if number else 'ok  '} {number} {name}")
    if "Traceback" in log:
        print(log[log.index("Traceback") :][:3000])
    return not any(faults.values()) and records.outcomes["200"] > 0


parser = argparse.ArgumentParser("python -m bench.soak")
parser.add_argument("--seconds", type=float, default=600)
parser.add_argument("--seed", type=int, default=1)
arguments = parser.parse_args()
with tempfile.TemporaryDirectory() as scratch:
    sys.exit(0 if asyncio.run(soak(Path(scratch), arguments.seconds, arguments.seed)) else 1)
