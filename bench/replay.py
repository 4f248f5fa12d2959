"""How offline replay scales: the real command on 10,000 and on 100,000 entries.

Each capture repeats the test suite's recorded visit to the workbench. Every repetition has another user,
another client address and other ids. Response bodies are truncated to --body-bytes.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from itertools import count, islice
from pathlib import Path
from typing import Any, NamedTuple

from edge.policies import SHIPPED_POLICY

VISIT = Path(__file__).parents[1] / "tests" / "traffic" / "workbench-visit.har"
EDGE = Path(sys.executable).with_name("hwlab-edge")
TARGET_SECONDS, TARGET_MIB = 20, 500


class Run(NamedTuple):
    seconds: float
    cpu_seconds: float
    mebibytes: float


def write_capture(path: Path, size: int, body_bytes: int) -> None:
    visit: list[dict[str, Any]] = json.loads(VISIT.read_bytes())["log"]["entries"]
    for entry in visit:
        content = entry["response"]["content"]
        if "text" in content:
            content["text"] = content["text"][:body_bytes]
        entry["startedDateTime"], entry["_hwlab"]["client"] = "@time", "@client"
    # Each id, and each masked cookie, gets the visit's number.
    lines = [
        re.sub(r"(?<=[_-])[0-9a-f]{8}", "@visit", json.dumps(entry, separators=(",", ":"))) for entry in visit
    ]
    start = datetime(2026, 6, 1, tzinfo=UTC)
    with path.open("w", encoding="utf-8") as file:
        file.write('{"log":{"_hwlab":{"version":1},"entries":[')
        for index, (number, line) in enumerate(islice(((n, line) for n in count() for line in lines), size)):
            moment = (start + timedelta(milliseconds=100 * index)).isoformat()
            line = line.replace("@time", moment).replace("@visit", f"{number:08x}")
            file.write(
                ",\n" * bool(index) + line.replace("@client", f"10.0.{number // 256 % 256}.{number % 256}")
            )
        file.write("]}}\n")


def replay(capture: Path, size: int) -> Run:
    began = time.perf_counter()
    with tempfile.TemporaryFile() as out:
        process = subprocess.Popen(
            [EDGE, "replay", capture, "--policy", SHIPPED_POLICY, "--format", "json"], stdout=out
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - began, status
        out.seek(0)
        if status or f'"same": {size},'.encode() not in out.readline():
            sys.exit("the replay did not find every entry the same")
    peak = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return Run(seconds, usage.ru_utime + usage.ru_stime, peak)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--body-bytes", type=int, default=2**24)
    parser.add_argument("--runs", type=int, default=3, help="how many runs; the fastest is reported")
    options = parser.parse_args()
    runs = {}
    with tempfile.TemporaryDirectory() as folder:
        capture = Path(folder) / "capture.har"
        for size in (1, 10_000, 100_000):
            write_capture(capture, size, options.body_bytes)
            run = runs[size] = min(replay(capture, size) for _ in range(options.runs))
            print(
                f"{size:>7,} entries, {capture.stat().st_size / 2**20:4.0f} MiB file: {run.seconds:5.2f} s "
                f"({run.cpu_seconds:.2f} s of CPU), {run.mebibytes:.0f} MiB"
            )
    start_up, small, large = runs.values()
    net = (small.cpu_seconds - start_up.cpu_seconds) / (large.cpu_seconds - start_up.cpu_seconds)
    gross = small.cpu_seconds / large.cpu_seconds
    print(f"a tenth of the entries: {gross:.3f} of the CPU time, {net:.3f} without start-up")
    if large.seconds >= TARGET_SECONDS or large.mebibytes >= TARGET_MIB:
        sys.exit(f"missed the target of {TARGET_SECONDS} s and {TARGET_MIB} MiB")


if __name__ == "__main__":
    main()
