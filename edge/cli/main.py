"""`hwlab-edge`: a table of commands, each imported only when it runs."""

import sys
from importlib import import_module

import click

from edge import __version__
from edge.cli.repeats import warn_of_repeats

# name: (module and attribute, the line that `--help` shows)
COMMANDS = {
    "demo": ("edge.cli.demo:demo", "Run the edge and a built-in backend on this machine."),
    "serve": ("edge.cli.serve:serve", "Run the edge in front of a backend."),
    "authz": ("edge.cli.authz:authz", "Run the gate beside nginx, Caddy or Traefik (forward auth)."),
    "policy": ("edge.cli.policy:policy", "Check, explain, test and compare route policies."),
    "replay": ("edge.cli.replay:replay", "Replay recorded traffic against a policy or a running edge."),
    "redact": ("edge.cli.redact:redact", "Remove the secrets from a capture."),
    "mitm": ("edge.cli.mitm:mitm", "Run the same gate inside mitmproxy."),
    "doctor": ("edge.cli.doctor:doctor", "Find the hop that is broken or slow."),
}


class _LazyGroup(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not ctx.resilient_parsing:
            warn_of_repeats(self, args)
        return super().parse_args(ctx, args)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module, _, attribute = COMMANDS[cmd_name][0].partition(":")
        command: click.Command = getattr(import_module(module), attribute)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in COMMANDS.items()])


@click.group(
    "hwlab-edge",
    cls=_LazyGroup,
    invoke_without_command=True,
    subcommand_metavar="COMMAND [ARGS]...",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(__version__)
@click.pass_context
def main(ctx: click.Context) -> None:
    """An HTTP gateway for a cloud hardware lab."""
    if ctx.invoked_subcommand is None:
        click.echo(ctx.get_help(), err=True)
        sys.exit(1)
