"""`hwlab-edge authz`."""

from contextlib import AsyncExitStack
from functools import partial
from typing import Any

import click

from edge.authz.handler import open_authorizer
from edge.authz.settings import NOT_APPLICABLE, AuthzSettings
from edge.cli.flags import make_settings, settings_flags
from edge.cli.help_groups import GroupedCommand
from edge.cli.process import fit_to_file_limit, run, until_stopped
from edge.cli.proxy_flag import proxy_flag
from edge.cli.serve import announce, no_access_log_flag, open_access_log
from edge.server.lifecycle import start_carrier

_HELP = {
    "upstream": "The backend that checks logins. Not needed if --session-path is a URL.",
    "trusted_proxy": "The proxy's address. Its X-Forwarded-For then names the client. Repeatable.",
}


@click.command(
    cls=GroupedCommand,
    groups={"Essentials": "--for --policy --upstream --host --port --trusted-proxy"},
    epilog="Each flag is also a variable: --for is HWLAB_EDGE_FOR, and so on.",
)
@proxy_flag(
    "The proxy that asks. Only its headers are read: a client can forge those of the others.", required=True
)
@settings_flags(AuthzSettings, *(AuthzSettings.model_fields.keys() - NOT_APPLICABLE), reworded=_HELP)
@no_access_log_flag
def authz(no_access_log: bool, **values: Any) -> None:
    """Tell nginx, Caddy or Traefik which requests the policy allows (forward auth).

    examples/ has a configuration for each proxy. Let only the proxy reach this port.

    \b
    For an nginx on this machine:
      hwlab-edge authz --for nginx --port 4181 --policy policy.yaml \\
        --upstream http://127.0.0.1:3000 --trusted-proxy 127.0.0.1
    """
    settings = make_settings(AuthzSettings, values)

    async def main() -> int:
        async with AsyncExitStack() as stack:
            on_access = None if no_access_log else open_access_log(stack)
            carrier = partial(open_authorizer, settings)
            edge = await start_carrier(fit_to_file_limit(settings), carrier, on_access)
            name = f"hwlab-edge authz for {settings.proxy}"
            return await until_stopped(edge, lambda: announce(name, edge, settings))

    run(main)
