"""`--help` in groups, for the commands that have many flags."""

from collections.abc import Mapping
from typing import Any

import click

# A group's title: its flags, in the order shown. A command shows only the flags that it has.
GROUPS = {
    "Policy": "--policy --policy-tests --shadow-policy",
    "Backends": "--upstream --backend --identity-header",
    "Logins": "--cookie-name --key-scheme --session-path --key-path --id-from --roles-from --logout-path "
    "--sign-in-url",
    "JWT logins": "--jwt-secret-file --jwks-url --jwt-issuer --jwt-audience --jwt-id-from --jwt-roles-from "
    "--jwt-bearer",
    "Static files": "--static --immutable --csp",
    "Network": "--host --port --public-origin --trusted-proxy --proxy-protocol --direct-port --tls-cert "
    "--tls-key",
    "Limits": "--max-connections --head-timeout --stall-timeout --grace --redis-url",
    "Monitoring": "--admin-port --admin-host --access-log --no-access-log --revision --environment",
    "Captures": "--record --upstream-capture",
}
OTHER = "Other"


class GroupedCommand(click.Command):
    """A command whose help shows its own `groups` first, then `GROUPS`, and then any flag that is left."""

    def __init__(self, *args: Any, groups: Mapping[str, str], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.groups = groups

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        left = {
            max(param.opts, key=len): row
            for param in self.get_params(ctx)
            if (row := param.get_help_record(ctx))
        }
        sections = [
            (title, [left.pop(flag) for flag in flags.split() if flag in left])
            for title, flags in (*self.groups.items(), *GROUPS.items())
        ]
        for title, rows in (*sections, (OTHER, list(left.values()))):
            if rows:
                with formatter.section(title):
                    formatter.write_dl(rows)
