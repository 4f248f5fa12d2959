"""How the replay of an access log scales: the real command on each format, by CPU time and peak memory.

Every line has its own path, address and user, so no cache helps. A tenth of the requests differ, and a fifth
are counted by a rate limit. The logs are written to a temporary folder: ten million lines take up to 7 GiB.
`policy draft` and `policy diff --traffic` are timed on the same logs, and have no target.
"""

import argparse
import gzip
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from datetime import UTC, datetime
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

EDGE = Path(sys.executable).with_name("hwlab-edge")
TARGET_SECONDS_PER_MILLION, TARGET_MIB = 30, 200
# How much more memory ten times the lines may take.
TOLERANCE = 1.05
POLICY = """\
version: 1
defaults: {max_body: 1MiB, idle_timeout: 120s}
routes:
  - {id: traces, methods: [GET], path: "/v1/traces/{id}/events", access: authenticated}
  - {id: boards, methods: [GET], path: "/v1/boards/{id}/events", access: authenticated, rate_limit: 60/minute}
  - {id: leases, path: "/v1/leases/{rest...}", access: deny}
  - {id: admin, methods: [GET], path: "/v1/admin/{rest...}", access: public, networks: [10.0.0.0/8]}
"""
SECTIONS = ("leases", "boards", "boards", "admin", *["traces"] * 6)
AGENT = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/156.0.0.0"
START, LINES_PER_SECOND = datetime(2026, 6, 1, tzinfo=UTC).timestamp(), 12


class Run(NamedTuple):
    cpu_seconds: float
    seconds: float
    mebibytes: float


@lru_cache(maxsize=2)
def moment(second: int, layout: str) -> str:
    return datetime.fromtimestamp(START + second, UTC).strftime(layout)


def own(path: str, client: str, user: str, second: int) -> str:
    return (
        f'{{"time":"{moment(second, "%FT%T")}.250000Z","requestId":"req_0123456789ab00000001","method":"GET",'
        f'"path":"{path}","status":200,"route":"api","verdict":"forward","code":null,"actorId":"{user}",'
        f'"roles":["user"],"client":"{client}","bytes":512,"whole":true,"durationMs":4.2,"upstreamMs":3.9}}'
    )


def combined(path: str, client: str, user: str, second: int) -> str:
    when = moment(second, "%d/%b/%Y:%T +0000")
    return f'{client} - {user} [{when}] "GET {path}?after=7 HTTP/1.1" 200 512 "https://lab.test/" "{AGENT}"'


def caddy(path: str, client: str, user: str, second: int) -> str:
    return (
        f'{{"level":"info","ts":{START + second + 0.25},"logger":"http.log.access","msg":"handled request",'
        f'"request":{{"remote_ip":"{client}","remote_port":"41342","client_ip":"{client}","proto":"HTTP/2.0",'
        f'"method":"GET","host":"lab.test","uri":"{path}?after=7","headers":{{"User-Agent":["{AGENT}"],'
        '"Accept":["*/*"],"Accept-Encoding":["gzip, br"],"Sec-Fetch-Site":["same-origin"],'
        f'"Cookie":["REDACTED"]}}}},"bytes_read":0,"user_id":"{user}","duration":0.0042,"size":512,'
        '"status":200,"resp_headers":{"Server":["Caddy"],"Content-Type":["application/json"]}}'
    )


def traefik(path: str, client: str, user: str, second: int) -> str:
    when = moment(second, "%FT%T.250000000Z")
    return (
        f'{{"ClientAddr":"{client}:41342","ClientHost":"{client}","ClientPort":"41342",'
        f'"ClientUsername":"{user}","DownstreamContentSize":512,"DownstreamStatus":200,"Duration":4200000,'
        '"OriginContentSize":512,"OriginDuration":3900000,"OriginStatus":200,"Overhead":300000,'
        '"RequestAddr":"lab.test","RequestContentSize":0,"RequestCount":1,"RequestHost":"lab.test",'
        f'"RequestMethod":"GET","RequestPath":"{path}?after=7","RequestPort":"-","RequestProtocol":"HTTP/1.1",'
        f'"RequestScheme":"http","RetryAttempts":0,"RouterName":"lab@file","StartLocal":"{when}",'
        f'"StartUTC":"{when}","entryPointName":"web","level":"info","msg":"","time":"{when}"}}'
    )


FORMATS: dict[str, Callable[[str, str, str, int], str]] = {
    "edge": own,
    "combined": combined,
    "combined.gz": combined,
    "caddy": caddy,
    "traefik": traefik,
}


def write_log(path: Path, size: int) -> None:
    line = FORMATS[path.name]
    with (partial(gzip.open, compresslevel=1) if path.suffix == ".gz" else open)(path, "wt") as file:
        for n in range(size):
            client = f"10.{n >> 16 & 255}.{n >> 8 & 255}.{n & 255}"
            target = f"/v1/{SECTIONS[n % 10]}/id_{n:024x}/events"
            file.write(line(target, client, f"usr_{n:024x}", n // LINES_PER_SECOND) + "\n")


def measure(*arguments: str | Path, exit_code: int) -> tuple[Run, bytes]:
    """Run the command, and also return its standard output."""
    began = time.perf_counter()
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as errors:
        process = subprocess.Popen([EDGE, *arguments], stdout=out, stderr=errors)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        out.seek(0)
        errors.seek(0)
        if os.waitstatus_to_exitcode(process.returncode) != exit_code:
            sys.exit(f"{' '.join(map(str, arguments))} failed\n{errors.read().decode()}")
        peak = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
        return Run(usage.ru_utime + usage.ru_stime, seconds, peak), out.read()


def replay(log: Path, policy: Path, size: int) -> Run:
    run, out = measure("replay", log, "--policy", policy, "--as", "user", "--format", "json", exit_code=1)
    report = json.loads(out)
    different = len(range(0, size, 10))
    if (report["same"], report["different"]) != (size - different, different):
        sys.exit(f"the replay of {log.name} gave the wrong counts")
    return run


def draft_and_diff(log: Path, policy: Path, size: int) -> None:
    run, text = measure("policy", "draft", log, exit_code=0)
    print_row("policy draft", log, size, run)
    (draft := policy.with_name("draft.yaml")).write_bytes(text)
    run, _ = measure("policy", "diff", policy, draft, "--traffic", log, "--as", "user", exit_code=1)
    print_row("policy diff --traffic", log, size, run)


def print_row(command: str, log: Path, size: int, run: Run) -> None:
    print(
        f"{command:<21} {log.name:<11} {size:>10,} lines, {log.stat().st_size / 2**20:4.0f} MiB file: "
        f"{run.cpu_seconds:5.1f} s of CPU ({run.seconds:.1f} s in all), {run.mebibytes:.0f} MiB",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--formats", nargs="+", choices=FORMATS, default=list(FORMATS))
    parser.add_argument("--lines", type=int, default=1_000_000)
    parser.add_argument(
        "--tenfold", nargs="*", choices=FORMATS, default=["combined.gz"], help="also with ten times the lines"
    )
    options = parser.parse_args()
    missed = []
    with tempfile.TemporaryDirectory() as folder:
        (policy := Path(folder) / "policy.yaml").write_text(POLICY)
        for name in options.formats:
            log, runs = Path(folder) / name, []
            for size in (options.lines, *[10 * options.lines] * (name in options.tenfold)):
                write_log(log, size)
                runs.append(run := replay(log, policy, size))
                print_row("replay", log, size, run)
                if size == options.lines:
                    draft_and_diff(log, policy, size)
                too_slow = run.cpu_seconds >= TARGET_SECONDS_PER_MILLION * max(1, size / 1e6)
                if too_slow or run.mebibytes >= min(TARGET_MIB, TOLERANCE * runs[0].mebibytes):
                    missed.append(f"{name} at {size:,} lines")
            log.unlink()
    if missed:
        sys.exit(f"missed the target of time or memory: {', '.join(missed)}")


if __name__ == "__main__":
    main()
