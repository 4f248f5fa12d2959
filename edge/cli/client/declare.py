"""How a command is declared: lazily loaded groups, and the options that every level takes."""

from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from edge.cli.client.text_input import decode_argument
from edge.client.errors import Json

if TYPE_CHECKING:
    from edge.cli.client.terminal.screen import Screen

# A year: sockets refuse a time-out much larger.
MAX_MS = 365 * 24 * 3600 * 1000


class CommandResult(NamedTuple):
    """What a command found: `body` and `fields` for the envelope, `show` for people."""

    body: Json
    show: Callable[["Screen"], None]
    fields: Json | None = None


class _NonEmptyText(click.ParamType[str]):
    name = "text"

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> str:
        # An unset shell variable must not turn into "the selected session" or another route.
        if not value.strip():
            self.fail("it is empty.", param, ctx)
        return decode_argument(value).strip()


class BoundedInt(click.ParamType[int]):
    """`click.IntRange` would print its bounds in every line of help."""

    name = "number"

    def __init__(self, minimum: int, maximum: int) -> None:
        self._range = click.IntRange(minimum, maximum)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        try:
            return self._range.convert(value, param, ctx)
        except click.BadParameter:
            self.fail(f"give a whole number from {self._range.min} to {self._range.max}.", param, ctx)


TEXT = _NonEmptyText()

idle_option = click.option(
    "--idle-timeout-ms",
    type=BoundedInt(0, MAX_MS),
    metavar="N",
    help="While waiting, give up after this long with no answer; 0 means never.  [default: 5 minutes]",
)
wait_option = click.option("--wait", is_flag=True, help="Follow the turn to its end.")
session_option = click.option(
    "--session-id", type=TEXT, metavar="ID", help="The agent session.  [default: the selected one]"
)


def argument_or_option(argument: str | None, option: str | None, name: str) -> str | None:
    """A value that may be given as an argument or with the option `name`."""
    if argument and option and argument != option:
        raise click.UsageError(f"The argument and {name} differ: give one of them.")
    return argument or option


def common_options() -> list[click.Parameter]:
    def remember(ctx: click.Context, param: click.Parameter, value: object) -> None:
        if value is not None and value is not False:
            setattr(ctx.obj.flags, str(param.name), value)

    def option(*names: str, **settings: Any) -> click.Option:
        return click.Option(names, expose_value=False, is_eager=True, callback=remember, **settings)

    return [
        option("--base-url", metavar="URL", help="The edge's address."),
        option("--profile", type=TEXT, metavar="NAME", help="A saved address and key."),
        option("--built-in", is_flag=True, help="Use the built-in backend, in this process."),
        option("--data-dir", metavar="DIR", help="Where the built-in backend keeps its data."),
        option("--format", type=click.Choice(["json", "text"], False), help="Override the choice of output."),
        option("--timeout-ms", type=BoundedInt(1, MAX_MS), metavar="N", help="Give up after this long."),
    ]


def action_of(ctx: click.Context) -> str:
    """The envelope's name for a command, such as `client.agent.trace`."""
    return ".".join(ctx.command_path.split()[1:]) or "prompt"


class CliCommand(click.Command):
    """Its function takes the `Invocation` first, and returns a `Report`."""

    def __init__(self, *args: Any, **settings: Any) -> None:
        super().__init__(*args, **settings)
        self.params += common_options()

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.obj.action = action_of(ctx)
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        assert self.callback
        return self.callback(ctx.obj, **ctx.params)


class CliGroup(click.Group):
    """`lazy` maps a name to its `module:attribute` in this package and its line in the help."""

    command_class = CliCommand

    def __init__(self, *args: Any, lazy: dict[str, tuple[str, str]] | None = None, **settings: Any) -> None:
        super().__init__(*args, **settings)
        self.params += common_options()
        self._lazy = lazy or {}

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self._lazy:
            return super().get_command(ctx, cmd_name)
        module, _, attribute = self._lazy[cmd_name][0].partition(":")
        command: click.Command = getattr(import_module(f"edge.cli.client.commands.{module}"), attribute)
        return command

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*self.commands, *self._lazy]

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        loaded = [(name, command.get_short_help_str(90)) for name, command in self.commands.items()]
        with formatter.section("Commands"):
            formatter.write_dl(loaded + [(name, summary) for name, (_, summary) in self._lazy.items()])
