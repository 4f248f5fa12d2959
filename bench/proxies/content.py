"""The benchmark's test data: the response bodies, the static files and the users' logins."""

import base64
import gzip
import hashlib
import json
import random
import secrets
import shutil
import time
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import jwt

LOGINS = 500
TRACE_BYTES = 5_000_000
STATIC = Path(__file__).parents[2] / "static"

_WORDS = """build flash probe reset uart gpio clock timer board firmware linker section warning error main
include return static void target voltage sector erase verify the a of to and with now check
编译 烧录 串口 完成"""


@dataclass(frozen=True)
class Content:
    secret: str
    tokens: list[str]
    small: bytes
    trace: bytes
    script_path: str
    script: bytes


def write_content(folder: Path) -> Content:
    secret = secrets.token_hex(32)
    (folder / "secret").write_text(secret)
    claims = {"role": "user", "exp": int(time.time()) + 86400}
    tokens = [jwt.encode({"sub": f"user-{n}", **claims}, secret) for n in range(LOGINS)]
    digest = base64.b64encode(hashlib.sha1(secret.encode()).digest()).decode()
    (folder / "htpasswd").write_text("".join(f"user-{n}:{{SHA}}{digest}\n" for n in range(LOGINS)))
    trace = make_trace()
    (folder / "trace.json").write_bytes(trace)
    shutil.copytree(STATIC, folder / "static")
    script = max((folder / "static/assets").glob("*.js"), key=lambda path: path.stat().st_size)
    script.with_suffix(".js.gz").write_bytes(gzip.compress(script.read_bytes()))
    small = json.dumps({"ok": True, "data": random.Random(0).randbytes(500).hex()}).encode()
    return Content(secret, tokens, small, trace, f"/assets/{script.name}", script.read_bytes())


def make_trace() -> bytes:
    """A trace in cloud-api's shape: long ids on every event, and old events repeated under a new `seq`."""
    rng = random.Random(0)
    kinds = ("trace", "run", "command", "attempt", "runner")
    ids = {f"{kind}Id": f"{kind[:3]}_{rng.randbytes(16).hex()}" for kind in kinds}
    distinct: list[dict[str, object]] = []
    events: list[str] = []
    size = 0
    while size < TRACE_BYTES:
        distinct += [_event(rng, ids, len(distinct) + n) for n in range(8)]
        for event in distinct:
            if size < TRACE_BYTES:
                events.append(
                    json.dumps({"seq": len(events) + 1, **event}, ensure_ascii=False, separators=(",", ":"))
                )
                size += len(events[-1].encode()) + 1
    return f'{{"traceId":"{ids["traceId"]}","status":"running","events":[{",".join(events)}]}}'.encode()


def _event(rng: random.Random, ids: dict[str, str], number: int) -> dict[str, object]:
    def words(count: int) -> str:
        return " ".join(rng.choices([*_WORDS.split(), f"0x{rng.getrandbits(32):08x}"], k=count))

    moment = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(seconds=number + rng.random())
    kind = rng.choice(["backend", "backend", "assistant", "tool_call", "output"])
    event: dict[str, object] = {
        **ids,
        "type": kind,
        "stage": kind,
        "status": "running",
        "label": f"agentrun:{kind}:{words(1)}",
        "createdAt": moment.isoformat(timespec="milliseconds"),
        "elapsedMs": None,
        "runnerKind": "shared-runner",
        "source": "agentrun",
        "sourceSeq": number + 1,
        "jobName": f"runner-job-{ids['runnerId'][-12:]}",
        "namespace": "agentrun",
        "message": words(2 if kind == "backend" else rng.randint(10, 50)),
        "waitingFor": "agentrun-result",
        "outputTruncated": False,
        "terminal": False,
    }
    if kind == "tool_call":
        output = words(rng.randint(10, 80))
        event |= {
            "itemId": f"call_{rng.randbytes(12).hex()}",
            "command": f"/bin/sh -lc '{words(10)}'",
            "outputSummary": output,
            "stdoutSummary": output,
            "exitCode": 0,
            "durationMs": rng.randrange(5000),
        }
    return event
