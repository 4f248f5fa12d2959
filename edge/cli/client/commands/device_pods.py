"""`client device-pod`: the boards, and jobs on them. What is simulated is always marked so."""

from typing import TYPE_CHECKING

import click

from edge.cli.client.declare import TEXT, Group, Report, one_of
from edge.cli.client.invocation import Invocation
from edge.client.errors import Json
from edge.client.json_client import part, parts
from edge.client.retry import OUTAGE, read_patiently
from edge.client.submit import new_id

if TYPE_CHECKING:
    from edge.cli.client.terminal.screen import Screen

JOB_POLL_SECONDS = 0.5
_SIMULATED = "Simulated: no real hardware is behind this."

device_pod = Group("device-pod", help="See the boards, and run jobs on them.")


def _blocker(pod: Json) -> str | None:
    blocker = part(pod, "blocker")
    return f"{blocker.get('message')} [{blocker.get('code')}]" if blocker else None


@device_pod.command("list")
def list_pods(run: Invocation) -> Report:
    """List the device pods, with status, freshness and blocker."""
    body = run.api.pods()

    def show(screen: "Screen") -> None:
        from edge.cli.client.terminal.screen import state, text

        rows = [
            (
                pod.get("podId"),
                pod.get("board"),
                state(pod.get("status")),
                state(part(pod, "freshness").get("state")),
                text("simulated", "yellow")
                if pod.get("simulated") or body.get("simulated")
                else pod.get("source"),
                part(pod, "blocker").get("code"),
            )
            for pod in parts(body, "pods")
        ]
        screen.table(["POD ID", "BOARD", "STATUS", "DATA", "SOURCE", "BLOCKER"], rows, "No device pods.")

    return Report(body, show)


@device_pod.command()
@click.argument("pod_id", type=TEXT)
def status(run: Invocation, pod_id: str) -> Report:
    """Show one pod, and the operations that it offers."""
    body = run.api.pod(pod_id)
    pod = part(body, "pod")

    def show(screen: "Screen") -> None:
        from edge.cli.client.terminal.screen import local_time, state, text

        freshness = part(pod, "freshness")
        seen = local_time(freshness.get("observedAt"), "%Y-%m-%d %H:%M:%S")
        screen.facts(
            {
                "Pod": pod.get("podId"),
                "Board": pod.get("board"),
                "Status": state(pod.get("status")),
                "Data": state(freshness.get("state")).append(f", seen {seen}" if seen else "", "default"),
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
                ", ".join(str(param.get("name")) for param in parts(operation, "params")),
            )
            for operation in parts(pod, "operations")
        ]
        screen.table(["OPERATION", "DOES", "WRITES", "ALLOWED", "PARAMETERS"], rows, "No operations.")

    return Report(body, show, {"podId": pod_id})


@device_pod.command()
@click.argument("pod_id", type=TEXT)
@click.argument("given", metavar="[OPERATION]", type=TEXT, required=False)
@click.option("--operation", type=TEXT, help="The same as the argument.")
@click.option("--param", "params", type=TEXT, multiple=True, metavar="NAME=VALUE", help="Repeatable.")
@click.option("--execute", is_flag=True, help="Run it on the board.")
@click.option("--dry-run", is_flag=True, help="Only check it; the default.")
@click.option("--job-id", type=TEXT, metavar="ID", help="With no operation: the job to read.")
@click.option("--wait", is_flag=True, help="Follow the job to its end.")
def job(
    run: Invocation,
    pod_id: str,
    given: str | None,
    operation: str | None,
    params: tuple[str, ...],
    execute: bool,
    dry_run: bool,
    job_id: str | None,
    wait: bool,
) -> Report:
    """Start a job on a pod. With no operation, read a job or list them."""
    operation = one_of(given, operation, "--operation")
    if execute and dry_run:
        raise click.UsageError("Give --dry-run or --execute, not both.")
    if operation is None and (params or execute):
        raise click.UsageError("Name the operation to run. `device-pod status` lists them.")
    api = run.api
    if operation:
        values = _values(params)
        run.job = (pod_id, job_id or new_id("job"))
        body = api.start_job(*run.job, operation, values, dry_run=not execute)
        run.exchange = api.connection.last
    elif job_id:
        body = api.job(pod_id, job_id)
    else:
        return _jobs(api.jobs(pod_id))
    found = run.job = (pod_id, str(part(body, "job").get("jobId") or job_id))
    while wait and part(body, "job").get("status") in ("queued", "running"):
        api.connection.sleep(JOB_POLL_SECONDS)
        body = read_patiently(api.connection, lambda: api.job(*found), OUTAGE)
    fields = {"podId": pod_id, "jobId": found[1], "jobStatus": part(body, "job").get("status")}
    return Report(body, lambda screen: _show_job(run, screen, found, part(body, "job")), fields)


def _values(params: tuple[str, ...]) -> Json:
    values: Json = {}
    for param in params:
        name, equals, value = param.partition("=")
        if not equals or not name or name in values:
            raise click.UsageError(f"Write --param as NAME=VALUE, each name once: {param}")
        values[name] = value
    return values


def _jobs(body: Json) -> Report:
    def show(screen: "Screen") -> None:
        from edge.cli.client.terminal.screen import local_time, state

        rows = [
            (
                found.get("jobId"),
                found.get("operation"),
                state(found.get("status")),
                found.get("dryRun"),
                local_time(found.get("createdAt")),
            )
            for found in parts(body, "jobs")
        ]
        screen.table(["JOB ID", "OPERATION", "STATUS", "DRY RUN", "STARTED"], rows, "No jobs yet.")

    return Report(body, show)


def _show_job(run: Invocation, screen: "Screen", ids: tuple[str, str], found: Json) -> None:
    from edge.cli.client.terminal.screen import state, text

    screen.facts(
        {
            "Job": ids[1],
            "Operation": f"{found.get('operation')} on {ids[0]}",
            "Mode": "dry run; --execute runs it on the board" if found.get("dryRun") else "executed",
            "Status": state(found.get("status")),
            "Cause": part(found, "error").get("message"),
            "Source": text(_SIMULATED, "yellow") if found.get("simulated") else None,
        }
    )
    if found.get("output"):
        screen.line(f"\n{str(found['output']).rstrip()}")
    if found.get("status") in ("queued", "running"):
        screen.hint(f"Follow it: {run.command('device-pod', 'job', ids[0], '--job-id', ids[1], '--wait')}")
