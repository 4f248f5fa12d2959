"""`client device-pod`: lists the boards and runs jobs on them. Simulated hardware is always labelled."""

from typing import TYPE_CHECKING

import click

from edge.cli.client.declare import TEXT, CliGroup, CommandResult, argument_or_option
from edge.cli.client.invocation import Invocation
from edge.client.errors import Json
from edge.client.json_client import object_at, objects_at
from edge.client.retry import OUTAGE_DELAYS, read_with_retries
from edge.client.submit import new_id

if TYPE_CHECKING:
    from edge.cli.client.terminal.screen import Screen

JOB_POLL_SECONDS = 0.5
_SIMULATED = "Simulated: no real hardware is used."

device_pod = CliGroup("device-pod", help="List the device pods (lab boards), and run jobs on them.")


def _blocker(pod: Json) -> str | None:
    blocker = object_at(pod, "blocker")
    return f"{blocker.get('message')} [{blocker.get('code')}]" if blocker else None


@device_pod.command("list")
def list_pods(invocation: Invocation) -> CommandResult:
    """List the device pods.

    Each row has the pod's status, how recent that status is (DATA), and what prevents its use (BLOCKER).
    """
    body = invocation.api.pods()

    def show(screen: "Screen") -> None:
        from edge.cli.client.terminal.screen import status_text, text

        rows = [
            (
                pod.get("podId"),
                pod.get("board"),
                status_text(pod.get("status")),
                status_text(object_at(pod, "freshness").get("state")),
                text("simulated", "yellow")
                if pod.get("simulated") or body.get("simulated")
                else pod.get("source"),
                object_at(pod, "blocker").get("code"),
            )
            for pod in objects_at(body, "pods")
        ]
        screen.table(["POD ID", "BOARD", "STATUS", "DATA", "SOURCE", "BLOCKER"], rows, "No device pods.")

    return CommandResult(body, show)


@device_pod.command()
@click.argument("pod_id", type=TEXT)
def status(invocation: Invocation, pod_id: str) -> CommandResult:
    """Show one device pod, and the operations that it offers."""
    body = invocation.api.pod(pod_id)
    pod = object_at(body, "pod")

    def show(screen: "Screen") -> None:
        from edge.cli.client.terminal.screen import local_time, status_text, text

        freshness = object_at(pod, "freshness")
        seen = local_time(freshness.get("observedAt"), "%Y-%m-%d %H:%M:%S")
        screen.details(
            {
                "Pod": pod.get("podId"),
                "Board": pod.get("board"),
                "Status": status_text(pod.get("status")),
                "Data": status_text(freshness.get("state")).append(
                    f", seen {seen}" if seen else "", "default"
                ),
                "Blocker": _blocker(pod),
                "Source": text(_SIMULATED, "yellow") if pod.get("simulated") else pod.get("source"),
            }
        )
        screen.line()
        rows = [
            (
                operation.get("id"),
                operation.get("label"),
                operation.get("writes"),
                operation.get("allowed"),
                ", ".join(str(param.get("name")) for param in objects_at(operation, "params")),
            )
            for operation in objects_at(pod, "operations")
        ]
        screen.table(["OPERATION", "DOES", "WRITES", "ALLOWED", "PARAMETERS"], rows, "No operations.")

    return CommandResult(body, show, {"podId": pod_id})


@device_pod.command()
@click.argument("pod_id", type=TEXT)
@click.argument("given", metavar="[OPERATION]", type=TEXT, required=False)
@click.option("--operation", type=TEXT, help="The same as the OPERATION argument.")
@click.option(
    "--param",
    "params",
    type=TEXT,
    multiple=True,
    metavar="NAME=VALUE",
    help="A parameter of the operation. Repeatable.",
)
@click.option("--execute", is_flag=True, help="Really run the operation on the board.")
@click.option(
    "--dry-run", is_flag=True, help="Only check the operation, without running it. This is the default."
)
@click.option(
    "--job-id", type=TEXT, metavar="ID", help="The job to show. With an OPERATION, the id of the new job."
)
@click.option("--wait", is_flag=True, help="Wait until the job ends.")
def job(
    invocation: Invocation,
    pod_id: str,
    given: str | None,
    operation: str | None,
    params: tuple[str, ...],
    execute: bool,
    dry_run: bool,
    job_id: str | None,
    wait: bool,
) -> CommandResult:
    """Start a job on a device pod, or show its jobs.

    With an OPERATION, start a job. It is a dry run unless you give --execute. `device-pod status POD_ID`
    lists the operations.

    Without an OPERATION, list the pod's jobs, or show the one in --job-id.
    """
    operation = argument_or_option(given, operation, "--operation")
    if execute and dry_run:
        raise click.UsageError("Give --dry-run or --execute, not both.")
    if operation is None and (params or execute):
        raise click.UsageError("Name the operation to run. `device-pod status` lists them.")
    api = invocation.api
    if operation:
        values = _parse_params(params)
        invocation.job = (pod_id, job_id or new_id("job"))
        body = api.start_job(*invocation.job, operation, values, dry_run=not execute)
        invocation.main_request = api.client.last
    elif job_id:
        body = api.job(pod_id, job_id)
    else:
        return _job_list_result(api.jobs(pod_id))
    found = invocation.job = (pod_id, str(object_at(body, "job").get("jobId") or job_id))
    while wait and object_at(body, "job").get("status") in ("queued", "running"):
        api.client.sleep(JOB_POLL_SECONDS)
        body = read_with_retries(api.client, lambda: api.job(*found), OUTAGE_DELAYS)
    fields = {"podId": pod_id, "jobId": found[1], "jobStatus": object_at(body, "job").get("status")}
    return CommandResult(
        body, lambda screen: _show_job(invocation, screen, found, object_at(body, "job")), fields
    )


def _parse_params(params: tuple[str, ...]) -> Json:
    values: Json = {}
    for param in params:
        name, equals, value = param.partition("=")
        if not equals or not name or name in values:
            raise click.UsageError(f"Write --param as NAME=VALUE, each name once: {param}")
        values[name] = value
    return values


def _job_list_result(body: Json) -> CommandResult:
    def show(screen: "Screen") -> None:
        from edge.cli.client.terminal.screen import local_time, status_text

        rows = [
            (
                found.get("jobId"),
                found.get("operation"),
                status_text(found.get("status")),
                found.get("dryRun"),
                local_time(found.get("createdAt")),
            )
            for found in objects_at(body, "jobs")
        ]
        screen.table(["JOB ID", "OPERATION", "STATUS", "DRY RUN", "STARTED"], rows, "No jobs yet.")

    return CommandResult(body, show)


def _show_job(invocation: Invocation, screen: "Screen", ids: tuple[str, str], found: Json) -> None:
    from edge.cli.client.terminal.screen import status_text, text

    screen.details(
        {
            "Job": ids[1],
            "Operation": f"{found.get('operation')} on {ids[0]}",
            "Mode": "dry run; --execute runs it on the board" if found.get("dryRun") else "executed",
            "Status": status_text(found.get("status")),
            "Cause": object_at(found, "error").get("message"),
            "Source": text(_SIMULATED, "yellow") if found.get("simulated") else None,
        }
    )
    if found.get("output"):
        screen.line(f"\n{str(found['output']).rstrip()}")
    if found.get("status") in ("queued", "running"):
        screen.hint(
            f"Follow it: {invocation.command_line('device-pod', 'job', ids[0], '--job-id', ids[1], '--wait')}"
        )
