"""`hwlab-edge serve`."""

import json
import sys
from contextlib import AsyncExitStack
from typing import Any

import click

from edge.cli.captures import (
    open_recorded_backend,
    open_recorder,
    record_flag,
    upstream_capture_flag,
)
from edge.cli.flags import flag, make_settings, settings_flags
from edge.cli.help_groups import GroupedCommand
from edge.cli.output import AccessLog
from edge.cli.process import fit_to_file_limit, run, until_stopped
from edge.gate.settings import NO_UPSTREAM
from edge.logins.settings import credential_names
from edge.server import Edge, Settings, start

no_access_log_flag = flag("no_access_log", None, "Write no line for each request on standard output.")


@click.command(
    cls=GroupedCommand,
    groups={"Essentials": "--upstream --policy --host --port --public-origin"},
    epilog="Each flag is also a variable: --upstream is HWLAB_EDGE_UPSTREAM, and so on.",
)
@settings_flags(Settings)
@no_access_log_flag
@record_flag
@upstream_capture_flag
def serve(no_access_log: bool, record: str | None, upstream_capture: str | None, **values: Any) -> None:
    """Run the edge in front of a backend.

    \b
    In front of cloud-api, with the shipped policy and the workbench:
      hwlab-edge serve --upstream http://cloud-api:6667

    \b
    In front of another application, whose /api/me returns {"id": ...}:
      hwlab-edge serve --upstream http://127.0.0.1:3000 --policy policy.yaml \\
        --cookie-name sessionid --session-path /api/me --key-path /api/me \\
        --id-from id --sign-in-url '/login?next={return}'
    """
    if upstream_capture:
        values["upstream"] = NO_UPSTREAM
    settings = make_settings(Settings, values)

    async def main() -> int:
        async with AsyncExitStack() as stack:
            edge = await start_edge(
                stack, settings, access_log=not no_access_log, record=record, capture=upstream_capture
            )
            return await until_stopped(edge, lambda: announce("hwlab-edge", edge, settings))

    run(main)


async def start_edge(
    stack: AsyncExitStack,
    settings: Settings,
    *,
    access_log: bool,
    record: str | None = None,
    capture: str | None = None,
) -> Edge:
    on_access = open_access_log(stack) if access_log else None
    backend = open_recorded_backend(capture, credential_names(settings))
    return await start(
        fit_to_file_limit(settings),
        on_access=on_access,
        upstream=backend,
        identity=backend.identity if backend else None,
        recorder=open_recorder(stack, record, settings),
    )


def open_access_log(stack: AsyncExitStack) -> AccessLog:
    access_log = AccessLog()
    stack.callback(access_log.close)
    return access_log


def announce(name: str, edge: Edge, settings: Settings) -> None:
    # Standard output holds only JSON lines, because programs read it.
    if not sys.stdout.isatty():
        ports = {"adminPort": edge.admin_port} | (
            {"directPort": edge.direct_port} if edge.direct_port else {}
        )
        click.echo(json.dumps({"event": "listening", "url": edge.url, **ports}))
    direct = f"; direct clients on port {edge.direct_port}" if edge.direct_port else ""
    admin = f"; probes and metrics on port {edge.admin_port}" if edge.admin_port else ""
    public = f" (public: {settings.public_origin})" if settings.public_origin else ""
    click.echo(f"{name} is listening on {edge.url}{public}{direct}{admin}", err=True)
