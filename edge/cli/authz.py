"""`hwlab-edge authz`."""

from contextlib import AsyncExitStack
from functools import partial
from typing import Any

import click

from edge.authz.handler import open_authorizer
from edge.authz.proxies import PROXIES
from edge.authz.settings import NOT_APPLICABLE, AuthzSettings
from edge.cli.flags import flag, make_settings, settings_flags
from edge.cli.process import fit_to_file_limit, run, until_stopped
from edge.cli.serve import announce, no_access_log_flag, open_access_log
from edge.server.lifecycle import start_carrier

_HELP = {
    "upstream": "The backend that checks logins. Not needed if --session-path is a URL.",
    "trusted_proxy": "The proxy's address. Its X-Forwarded-For then names the client. Repeatable.",
}


@click.command(epilog="Each flag is also a variable: --for is HWLAB_EDGE_FOR, and so on.")
@flag(
    "for",
    "|".join(PROXIES),
    "The proxy that asks. Only its headers are read: a client can forge those of the others.",
    type=click.Choice(list(PROXIES), case_sensitive=False),
    required=True,
)
@settings_flags(AuthzSettings, *(AuthzSettings.model_fields.keys() - NOT_APPLICABLE), reworded=_HELP)
@no_access_log_flag
def authz(no_access_log: bool, **values: Any) -> None:
    """Tell nginx, Caddy or Traefik which requests the policy allows (forward auth).

    examples/ has a configuration for each proxy. Let only the proxy reach this port.
    """
    values["proxy"] = values.pop("for")
    settings = make_settings(AuthzSettings, values)

    async def main() -> int:
        async with AsyncExitStack() as stack:
            on_access = None if no_access_log else open_access_log(stack)
            carrier = partial(open_authorizer, settings)
            edge = await start_carrier(fit_to_file_limit(settings), carrier, on_access)
            name = f"hwlab-edge authz for {settings.proxy}"
            return await until_stopped(edge, lambda: announce(name, edge, settings))

    run(main)
