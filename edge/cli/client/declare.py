"""What commands are declared with: their result type, the click classes, and the shared options."""

from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from edge.cli.client.text_input import decode_argument
from edge.client.errors import Json

if TYPE_CHECKING:
    from edge.cli.client.terminal.screen import Screen

# One year. A socket rejects a timeout that is much larger.
MAX_MS = 365 * 24 * 3600 * 1000


class CommandResult(NamedTuple):
    """What a command returns. `body` and `fields` go into the JSON envelope; `show` prints the text form."""

    body: Json
    show: Callable[["Screen"], None]
    fields: Json | None = None


class _NonEmptyText(click.ParamType[str]):
    name = "text"

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> str:
        # Reject an empty value, which is usually an unset shell variable. Otherwise an empty id would mean
        # "the selected session", or change the request's path to another route.
        if not value.strip():
            self.fail("it is empty.", param, ctx)
        return decode_argument(value).strip()


class BoundedInt(click.ParamType[int]):
    """An integer in a range. Unlike `click.IntRange`, it does not print its bounds in the help."""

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
    help="While waiting, fail after N ms with no response; 0 means never.  [default: 5 minutes]",
)
wait_option = click.option("--wait", is_flag=True, help="Wait until the turn ends.")
session_option = click.option(
    "--session-id", type=TEXT, metavar="ID", help="The agent session to use.  [default: the selected one]"
)


def argument_or_option(argument: str | None, option: str | None, name: str) -> str | None:
    """The value that was given as a positional argument or with the option `name`. They must not differ."""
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
        option("--base-url", metavar="URL", help="The edge's URL."),
        option("--profile", type=TEXT, metavar="NAME", help="Use this saved URL and API key."),
        option("--built-in", is_flag=True, help="Run the built-in backend in this process, and use it."),
        option("--data-dir", metavar="DIR", help="The built-in backend's data folder."),
        option(
            "--format",
            type=click.Choice(["json", "text"], False),
            help="The output format.  [default: text on a terminal, otherwise json]",
        ),
        option(
            "--timeout-ms",
            type=BoundedInt(1, MAX_MS),
            metavar="N",
            help="Fail if the whole command takes more than N ms.",
        ),
    ]


def action_of(ctx: click.Context) -> str:
    """The command's name in the envelope's `action` field, such as `client.agent.trace`."""
    return ".".join(ctx.command_path.split()[1:]) or "prompt"


class CliCommand(click.Command):
    """A command with the common options. Its function takes an `Invocation` and returns a `CommandResult`."""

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
    """A group with the common options, which can import a subcommand on first use.

    `lazy` maps a subcommand's name to its `module:attribute` in `commands/` and its summary in the help.
    """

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
