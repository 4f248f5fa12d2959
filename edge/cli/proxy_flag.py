"""`--for`, the flag of `authz` and `doctor` that names the proxy. It sets the setting `proxy`."""

from collections.abc import Callable

import click

from edge.authz.proxies import PROXIES
from edge.cli.flags import Command, flag


def proxy_flag(help_text: str, *, required: bool = False) -> Callable[[Command], Command]:
    choice = click.Choice(list(PROXIES), case_sensitive=False)
    return flag("for", "|".join(PROXIES), help_text, setting="proxy", type=choice, required=required)
