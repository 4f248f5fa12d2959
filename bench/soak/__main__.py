"""Run the soak test, and print one line for each check. Exits 1 if a check fails."""

import argparse
import asyncio
import random
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Awaitable, Iterator
from contextlib import ExitStack, closing
from itertools import cycle, islice, product
from pathlib import Path
from time import monotonic
from typing import NamedTuple

import psutil

from bench.soak.audit import Audit
from bench.soak.clients import (
    CHANGING_PATHS,
    TRAILER_USER,
    MixedClient,
    poll_across_reloads,
    poll_across_revocations,
)
from bench.soak.coverage import REQUIRED, count_traffic
from bench.soak.faults import RELOAD_SECONDS, Backends, Reloads
from bench.soak.records import GATES, ClientRecords, Entrance
from bench.soak.rig import start_gates
from bench.soak.rules import BACKENDS
from bench.soak.tunnels import LONG, SHORT, WEBSOCKET_PATHS, run_websockets
from tests.rig import Process

# How much resident memory may grow after the warm-up. The allocator does not return all memory that is freed.
MEMORY_SLACK_MIB = 10
# Long enough for pooled connections to expire.
SETTLE_SECONDS = 12
FAULTS = [f"{name} {kind}" for name, kind in product(BACKENDS, ("killed", "frozen"))]
FAULTS += ["policy changes", "invalid policies"]


class Usage(NamedTuple):
    memory_mib: float
    files: int


def usage_of(gate: Process) -> Usage:
    process = psutil.Process(gate.process.pid)
    return Usage(process.memory_info().rss / 2**20, process.num_fds())


def all_clients(
    entrances: list[Entrance],
    mixed: int,
    revoked: Path,
    records: ClientRecords,
    rng: random.Random,
    until: float,
) -> Iterator[Awaitable[None]]:
    for entrance in islice(cycle(entrances), mixed):
        yield MixedClient(entrance, random.Random(rng.random()), records).run(until)
    for entrance in entrances:
        for path, lifetimes in product(WEBSOCKET_PATHS, (SHORT, LONG)):
            yield run_websockets(entrance, path, lifetimes, random.Random(rng.random()), records, until)
        if not entrance.pooled:
            for path in CHANGING_PATHS:
                yield poll_across_reloads(entrance, path, records, until)
            for credential in ("cookie", "key"):
                yield poll_across_revocations(entrance, credential, revoked, records, until)


def process_checks(name: str, gate: Process, before: Usage, after: Usage) -> dict[str, int]:
    """Stops the gate."""
    status, log, access = gate.stop(), gate.stderr, gate.stdout
    if "Traceback" in log:
        print(log[log.index("Traceback") :][:3000])
    memory = f"{before.memory_mib:.1f}, then {after.memory_mib:.1f}"
    checks = {
        "requests authenticated by a key in a trailer": access.count(TRAILER_USER),
        "access lines with status 500": len(re.findall(r'"status": ?500\b', access)),
        "tracebacks": log.count("Traceback"),
        f"more open files than after the warm-up ({before.files}, then {after.files})": max(
            0, after.files - before.files
        ),
        f"MiB of memory over the allowed growth ({memory})": max(
            0, round(after.memory_mib - before.memory_mib - MEMORY_SLACK_MIB)
        ),
        "as the exit status": status,
    }
    return {f"{check}, in {name}": number for check, number in checks.items()}


def traffic_checks(
    journal: Path, records: ClientRecords, backends: Backends, reloads: Reloads
) -> dict[str, int]:
    """Also prints what the run consisted of, and the first cases of each check that failed."""
    audit = Audit(records, reloads.histories, backends.outages)
    with journal.open() as lines:
        audit.run(lines)
    traffic = audit.traffic + count_traffic(records, reloads.histories)
    statuses = Counter(request.status or "no response" for request in records.requests)
    faults = reloads.events + Counter(f"{outage.backend} {outage.kind}" for outage in backends.outages)
    print(f"{statuses.total():,} requests: {dict(statuses.most_common())}")
    print("Faults:", {fault: faults[fault] for fault in FAULTS})
    print("".join(f"{gate:>10}" for gate in GATES))
    for kind in dict.fromkeys(kind for _, kind in REQUIRED):
        cells = (f"{traffic[gate, kind]:,}" if (gate, kind) in REQUIRED else "-" for gate in GATES)
        print("".join(f"{cell:>10}" for cell in cells), kind, sep="  ")
    missing = [f"{kind} ({gate})" for gate, kind in REQUIRED if not traffic[gate, kind]]
    missing += [fault for fault in FAULTS if not faults[fault]]
    if missing:
        print("Never happened:", "; ".join(missing))
    for check, cases in audit.failures.items():
        for case in cases[:3]:
            print(f"{check.name}: {case}")
    return {check.value: len(cases) for check, cases in audit.failures.items()} | {
        f"changes of the policy file that /health did not show in {RELOAD_SECONDS} s": len(reloads.missed),
        "responses with status 500": statuses[500],
        "kinds of traffic or fault that never happened": len(missing),
    }


async def soak(folder: Path, seconds: float, mixed: int, seed: int) -> bool:
    rng, records = random.Random(seed), ClientRecords()
    (revoked := folder / "revoked").mkdir()
    reloads = Reloads(folder / "policy.yaml", random.Random(rng.random()))
    with ExitStack() as stack:
        backends = stack.enter_context(closing(Backends(folder, random.Random(rng.random()))))
        gates, entrances = start_gates(stack, folder, reloads.file, backends.ports)
        admin_ports = {name: gate.admin_port for name, gate in gates.items()}
        usages = []
        # The first phase is the warm-up.
        for share in (0.2, 0.8):
            until = monotonic() + seconds * share
            clients = all_clients(entrances, mixed, revoked, records, rng, until)
            await asyncio.gather(backends.run(until), reloads.run(admin_ports, until), *clients)
            await asyncio.sleep(SETTLE_SECONDS)
            usages.append({name: usage_of(gate) for name, gate in gates.items()})
        checks = traffic_checks(folder / "journal", records, backends, reloads)
        for name, gate in gates.items():
            checks |= process_checks(name, gate, usages[0][name], usages[1][name])
    for check, number in checks.items():
        print(f"{'FAIL' if number else 'ok  '} {number} {check}")
    return not any(checks.values())


parser = argparse.ArgumentParser("python -m bench.soak")
parser.add_argument("--seconds", type=float, default=600, help="under 40, some traffic may never happen")
parser.add_argument("--clients", type=int, default=32, help="how many send mixed requests; at least 4")
parser.add_argument("--seed", type=int, default=1)
arguments = parser.parse_args()
with tempfile.TemporaryDirectory() as scratch:
    passed = asyncio.run(soak(Path(scratch), arguments.seconds, arguments.clients, arguments.seed))
sys.exit(0 if passed else 1)
