"""Simulated device pods, with their jobs and I/O pins.

A job needs no background task. Its full output and its end time are stored when it starts, and `job_view`
computes its progress and its output so far from the current time.
"""

from dataclasses import dataclass, field
from sqlite3 import Row

import orjson

from edge.devapi.database import Database
from edge.devapi.wire import ApiError, Json, id_conflict, now, parse_time


@dataclass(frozen=True, slots=True)
class Pod:
    id: str
    name: str
    board: str
    status: str = "ready"
    blocker: Json | None = None
    fault: str | None = None  # the failure that the pod's self-test reports


@dataclass(frozen=True, slots=True)
class PodOperation:
    id: str
    label: str
    output: str
    seconds: float
    writes: bool = False
    admin_only: bool = False
    params: dict[str, tuple[str, str]] = field(default_factory=dict)  # name: (label, default)


_OFFLINE = {"code": "node_offline", "message": "The node that hosts this pod has stopped reporting."}
_NO_PROBE = {"code": "probe_disconnected", "message": "The debug probe is not connected to the board."}
PODS = (
    Pod("sim-f103-01", "Motor controller", "STM32F103"),
    Pod("sim-h743-02", "Display board", "STM32H743", fault="SDRAM: bit 7 is stuck low at 0xC0001000"),
    Pod("sim-nrf52-03", "BLE sensor", "nRF52840", "offline", _OFFLINE),
    Pod("sim-esp32-04", "Wi-Fi gateway", "ESP32-S3", "blocked", _NO_PROBE),
)
OPERATIONS = (
    PodOperation("inspect", "Inspect", "probe   CMSIS-DAP\ntarget  {board}\nsupply  3.29 V", 1),
    PodOperation("self-test", "Self-test", "clocks  ok\nflash   ok\nGPIO    ok", 3),
    PodOperation("uart-read", "Read UART", "boot: {board}\n[  250] led on\n[  500] led off", 2),
    PodOperation(
        "flash",
        "Flash firmware",
        "load    {image}\nerase   12 pages\nwrite   11392 bytes\nverify  ok\nreset",
        5,
        writes=True,
        params={"image": ("Image", "build/firmware.hex")},
    ),
    PodOperation("reset", "Reset", "reset asserted\nreset released\n{board} is running", 1, writes=True),
    PodOperation(
        "erase", "Erase chip", "unlock\nmass erase\nblank check ok", 4, writes=True, admin_only=True
    ),
)
_OPERATIONS = {operation.id: operation for operation in OPERATIONS}


def get(pod_id: str) -> Pod:
    for pod in PODS:
        if pod.id == pod_id:
            return pod
    raise ApiError(404, "device_pod_not_found", "There is no device pod with this id.")


def _is_busy(db: Database, pod: Pod) -> bool:
    sql = "SELECT 1 FROM jobs WHERE pod_id = ? AND ends_at > ? AND NOT dry_run"
    return db.one(sql, pod.id, now()) is not None


def _allowed(operation: PodOperation, user: Row) -> bool:
    return not operation.admin_only or user["role"] == "admin"


def _require_unblocked(pod: Pod) -> None:
    if pod.blocker:
        raise ApiError(409, "device_pod_blocked", pod.blocker["message"], blocker=pod.blocker)


def pod_view(db: Database, pod: Pod, user: Row) -> Json:
    state, age = ("stale", 47 * 60) if pod.status == "offline" else ("fresh", 2)
    return {
        "podId": pod.id,
        "name": pod.name,
        "board": pod.board,
        "status": "busy" if _is_busy(db, pod) else pod.status,
        "simulated": True,
        "source": "simulated",
        "freshness": {"state": state, "observedAt": now(plus=-age), "ageMs": age * 1000},
        "blocker": pod.blocker,
        "operations": [
            {
                "id": operation.id,
                "label": operation.label,
                "writes": operation.writes,
                "adminOnly": operation.admin_only,
                "allowed": _allowed(operation, user),
                "params": [
                    {"name": name, "label": label, "required": False, "default": default}
                    for name, (label, default) in operation.params.items()
                ],
            }
            for operation in OPERATIONS
        ],
    }


def find_job(db: Database, user: Row, job_id: str) -> Row | None:
    return db.one("SELECT * FROM jobs WHERE user_id = ? AND id = ?", user["id"], job_id)


@dataclass(frozen=True, slots=True)
class JobRequest:
    job_id: str
    pod: Pod
    operation: str
    params: dict[str, str]
    dry_run: bool


def start_job(db: Database, user: Row, job_request: JobRequest, pace: float) -> tuple[Row, bool]:
    """Return the job, and whether this request is a duplicate of an earlier one that started the job."""
    pod, (operation, params) = job_request.pod, _resolve(job_request)
    requested = {
        "pod_id": pod.id,
        "operation": operation.id,
        "params": orjson.dumps(params).decode(),
        "dry_run": job_request.dry_run,
    }
    if earlier := find_job(db, user, job_request.job_id):
        if any(earlier[column] != value for column, value in requested.items()):
            raise id_conflict("jobId")
        return earlier, True
    if not _allowed(operation, user):
        raise ApiError(403, "admin_required", f"Only an admin may run {operation.id}.")
    _require_unblocked(pod)
    if job_request.dry_run:
        lines = [f"dry run: {operation.id} on {pod.id}", "all checks passed", "nothing was sent to the board"]
        seconds, failure = 1.0, None
    elif _is_busy(db, pod):
        raise ApiError(409, "device_pod_busy", "This pod is running another job; try again when it ends.")
    else:
        seconds, failure = operation.seconds, pod.fault if operation.id == "self-test" else None
        lines = [operation.output.format(board=pod.board, **params), *([failure] if failure else [])]
    plan = {"output": "\n".join(lines) + "\n", "failure": failure, "ends_at": now(plus=seconds * pace)}
    return db.insert(
        "jobs", user_id=user["id"], id=job_request.job_id, created_at=now(), **requested, **plan
    ), False


def _resolve(job_request: JobRequest) -> tuple[PodOperation, dict[str, str]]:
    if (operation := _OPERATIONS.get(job_request.operation)) is None:
        raise ApiError(400, "unknown_operation", f"The operations are: {', '.join(_OPERATIONS)}.")
    if job_request.params.keys() - operation.params.keys():
        accepted = ", ".join(operation.params) or "none"
        raise ApiError(400, "invalid_params", f"The parameters of {operation.id} are: {accepted}.")
    return operation, {
        name: job_request.params.get(name) or default for name, (_, default) in operation.params.items()
    }


def job_view(job: Row) -> Json:
    start, end, time = (parse_time(text) for text in (job["created_at"], job["ends_at"], now()))
    done = time >= end
    fraction = 1.0 if done else max(0.0, time - start) / max(end - start, 0.001)
    lines, failure = job["output"].splitlines(keepends=True), job["failure"] if done else None
    return {
        "jobId": job["id"],
        "podId": job["pod_id"],
        "operation": job["operation"],
        "params": orjson.loads(job["params"]),
        "dryRun": bool(job["dry_run"]),
        "writes": _OPERATIONS[job["operation"]].writes,
        "simulated": True,
        "status": "failed" if failure else "succeeded" if done else "running",
        "progress": int(fraction * 100),
        "output": "".join(lines[: int(fraction * len(lines))]),
        "exitCode": int(bool(failure)) if done else None,
        "error": failure and {"code": "job_failed", "message": failure},
        "createdAt": job["created_at"],
        "finishedAt": job["ends_at"] if done else None,
    }


def pin(db: Database, user: Row, pod: Pod, channel: str, value: bool | None) -> bool:
    """Set an output if a value is given, and read the channel. Input DIn reads the value of output DOn."""
    _require_unblocked(pod)
    key = (user["id"], pod.id, channel.replace("DI", "DO"))
    if value is not None:
        db.run("INSERT OR REPLACE INTO pins VALUES (?, ?, ?, ?)", *key, value)
    sql = "SELECT 1 FROM pins WHERE user_id = ? AND pod_id = ? AND channel = ? AND value"
    return db.one(sql, *key) is not None
