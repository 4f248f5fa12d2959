"""Routes for device pods, their jobs and their pins, over REST and JSON-RPC."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError

from edge.devapi import pods
from edge.devapi.routes.service import health
from edge.devapi.routes.table import ApiRoutes, Body, Name, NewId, RouteRequest, invalid_request_error
from edge.devapi.wire import Answer, ApiError, Json, json_response, new_id

routes = ApiRoutes()

LISTED_JOBS = 50


class NewJob(Body):
    operation: str
    job_id: NewId | None = None
    dry_run: bool | None = None
    params: dict[str, Name] | None = None


class PodChoice(Body):
    pod_id: str


class PinAccess(PodChoice):
    channel: Literal["DO1", "DO2", "DI1", "DI2"]
    action: Literal["read", "write"]
    value: bool | None = None


class RpcCall(Body):
    jsonrpc: Literal["2.0"]
    method: str
    id: Name | Annotated[int, Field(gt=-(2**53), lt=2**53)] | None = None
    params: Json | list[Any] | None = None


@routes.add("GET", "/v1/device-pods")
def list_pods(request: RouteRequest) -> Answer:
    """Every pod, with its status, freshness and blocker."""
    return json_response(_all_pods(request))


@routes.add("GET", "/v1/device-pods/{podId}")
def get_pod(request: RouteRequest) -> Answer:
    """One pod."""
    return json_response(_one_pod(request, request.path["podId"]))


@routes.add("GET", "/v1/device-pods/{podId}/status")
def get_pod_status(request: RouteRequest) -> Answer:
    """One pod's status."""
    return get_pod(request)


@routes.add("POST", "/v1/device-pods/{podId}/jobs", 202)
def start_job(request: RouteRequest, body: NewJob) -> Answer:
    """Start a job: a dry run, unless `dryRun` is false. A repeat with the same `jobId` starts nothing."""
    pod, dry_run = pods.get(request.path["podId"]), body.dry_run is not False
    job_request = pods.JobRequest(
        body.job_id or new_id("job"), pod, body.operation, body.params or {}, dry_run
    )
    job, duplicate = pods.start_job(request.db, request.user, job_request, request.options.pace)
    return json_response({"ok": True, "duplicate": duplicate, "job": pods.job_view(job)}, 202)


@routes.add("GET", "/v1/device-pods/{podId}/jobs")
def list_jobs(request: RouteRequest) -> Answer:
    """The caller's newest jobs on a pod."""
    sql = "SELECT * FROM jobs WHERE user_id = ? AND pod_id = ? ORDER BY rowid DESC LIMIT ?"
    jobs = request.db.all(sql, request.user_id, pods.get(request.path["podId"]).id, LISTED_JOBS)
    return json_response({"ok": True, "jobs": [pods.job_view(job) for job in jobs]})


@routes.add("GET", "/v1/device-pods/{podId}/jobs/{jobId}")
def get_job(request: RouteRequest) -> Answer:
    """A job's progress and output."""
    job = pods.find_job(request.db, request.user, request.path["jobId"])
    if job is None or job["pod_id"] != request.path["podId"]:
        raise ApiError(404, "job_not_found", "You have no job with this id on this pod.")
    return json_response({"ok": True, "job": pods.job_view(job)})


@routes.add("GET", "/v1/hwpod/specs", query=("probe",))
def list_specs(request: RouteRequest) -> Answer:
    """The pods' specifications. With `probe=1`, a blocked pod does not count as available."""
    probing = request.query.get("probe") == "1"
    specs = [
        {
            "ok": not (probing and pod.blocker),
            "status": pod.status if probing else "declared",
            "name": pod.name,
            "hwpodId": pod.id,
            "metadata": {"board": pod.board, "simulated": True},
            "source": "simulated",
        }
        for pod in pods.PODS
    ]
    counts = {"count": len(specs), "availableCount": sum(bool(spec["ok"]) for spec in specs)}
    return json_response({"ok": True, "status": "completed", **counts, "specs": specs})


@routes.add("POST", "/v1/m3/io")
def access_pin(request: RouteRequest, body: PinAccess) -> Answer:
    """Read a digital channel, or write an output."""
    return json_response(_pin(request, body))


@routes.add("POST", "/json-rpc", 200, 204)
def call_procedure(request: RouteRequest, body: RpcCall) -> Answer:
    """One JSON-RPC 2.0 call or notification. Batches are refused."""
    outcome = _outcome(request, body)
    if "id" not in body.model_fields_set:
        return Answer(204)
    return json_response({"jsonrpc": "2.0", "id": body.id, **outcome})


def _outcome(request: RouteRequest, body: RpcCall) -> Json:
    procedures: dict[str, Callable[[], Json]] = {
        "system.health": health,
        "devicePods.list": lambda: _all_pods(request),
        "devicePods.get": lambda: _one_pod(request, PodChoice.model_validate(body.params).pod_id),
        "m3.io": lambda: _pin(request, PinAccess.model_validate(body.params)),
    }
    if body.method not in procedures:
        return {"error": {"code": -32601, "message": f"The methods are: {', '.join(procedures)}."}}
    try:
        return {"result": procedures[body.method]()}
    except ValidationError as error:
        api_error = invalid_request_error(error)
    except ApiError as error:
        api_error = error
    code = -32602 if api_error.status == 400 else -32000
    return {"error": {"code": code, "message": api_error.message, "data": {"code": api_error.code}}}


def _all_pods(request: RouteRequest) -> Json:
    views = [pods.pod_view(request.db, pod, request.user) for pod in pods.PODS]
    return {"ok": True, "simulated": True, "count": len(views), "pods": views}


def _one_pod(request: RouteRequest, pod_id: str) -> Json:
    return {"ok": True, "pod": pods.pod_view(request.db, pods.get(pod_id), request.user)}


def _pin(request: RouteRequest, access: PinAccess) -> Json:
    writing = access.action == "write"
    if writing and (access.value is None or access.channel.startswith("DI")):
        raise ApiError(400, "invalid_request", "A write needs a value, and the channel DO1 or DO2.")
    pod = pods.get(access.pod_id)
    value = pods.pin(request.db, request.user, pod, access.channel, access.value if writing else None)
    return {"ok": True, "simulated": True, "podId": pod.id, "channel": access.channel, "value": value}
