"""The top of the command tree, and the one place where an outcome becomes output and an exit status."""

import os
import signal
import sys
from types import FrameType
from typing import Any

import click

from edge import __version__
from edge.cli.client import HELP, envelope
from edge.cli.client.advice import advise
from edge.cli.client.declare import TEXT, Group, Report, idle_option, session_option
from edge.cli.client.invocation import Invocation
from edge.cli.client.terminal.printing import as_json, note, prepare_streams, say
from edge.client.errors import ClientError

client = Group(
    "client",
    help="Use the workbench's API through the edge.",
    lazy={
        "auth": ("auth:auth", "Save, check and forget an address and its key."),
        "agent": ("agent:agent", "Send, steer and read Code Agent turns; agent sessions; the composer."),
        "workspace": ("workspace:workspace", "Show what every tab and profile of the account shares."),
        "device-pod": ("device_pods:device_pod", "See the boards, and run jobs on them."),
        "api-key": ("api_keys:api_key", "List, create, revoke and regenerate API keys."),
    },
)


class _Root(Group):
    def get_help(self, ctx: click.Context) -> str:
        return HELP.rstrip()


@click.group(
    cls=_Root,
    commands=[client],
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.option("-p", "--prompt")
@session_option
@click.option("--provider-profile", type=TEXT)
@idle_option
@click.version_option(__version__, prog_name="hwlab-cli")
@click.pass_context
def root(ctx: click.Context, /, prompt: str | None, **options: Any) -> int | None:
    if ctx.invoked_subcommand is not None:
        if prompt is not None or any(value is not None for value in options.values()):
            raise click.UsageError("-p and its options do not go before `client`.")
        return None
    if prompt is None:
        raise click.exceptions.NoArgsIsHelpError(ctx)
    from edge.cli.client.commands.headless import run_task

    return run_task(ctx.obj, prompt, **options)


class _Signalled(BaseException):
    """Stands in for KeyboardInterrupt, which click would catch and reword."""

    def __init__(self, number: int) -> None:
        self.number = number


def _raise_signalled(number: int, frame: FrameType | None) -> None:
    # A second one ends the process at once.
    signal.signal(number, signal.SIG_DFL)
    raise _Signalled(number)


def run(arguments: list[str]) -> int:
    prepare_streams()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _raise_signalled)
    invocation = Invocation()
    try:
        return _dispatch(invocation, arguments)
    except OSError as error:
        # Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        # A reader that left, as `head` does, needs no word.
        if not isinstance(error, BrokenPipeError):
            note(f"Error: {error} [io_error]")
        return 1
    finally:
        invocation.close()


def _dispatch(run: Invocation, arguments: list[str]) -> int:
    try:
        outcome = root.main(arguments, "hwlab-cli", standalone_mode=False, obj=run)
        if not isinstance(outcome, Report):
            return int(outcome or 0)
        if run.for_people:
            outcome.show(run.screen)
        else:
            say(as_json(envelope.succeeded(run, outcome)))
        return 0
    except click.exceptions.NoArgsIsHelpError as error:
        note(error.format_message())
    except click.UsageError as error:
        path = error.ctx.command_path if error.ctx else " ".join(["hwlab-cli", *run.action.split(".")])
        _fail(run, ClientError("invalid_arguments", error.format_message()), [f"See: {path} --help"])
    except click.Abort:
        _fail(run, ClientError("input_required", "Standard input ended before the answer."), [])
    except ClientError as error:
        _fail(run, error, advise(run, error))
    except _Signalled as signalled:
        interrupted = ClientError("interrupted", "Interrupted.")
        _fail(run, interrupted, advise(run, interrupted), aloud=True)
        return 128 + signalled.number
    return 1


def _fail(run: Invocation, error: ClientError, advice: list[str], *, aloud: bool = False) -> None:
    def without_key(text: str) -> str:
        """A server may quote the key that it refuses."""
        key = run.key.value if run.key else ""
        return text.replace(key, envelope.key_prefix(key)) if len(key) > envelope.KEY_PREFIX_LENGTH else text

    if not run.for_people:
        say(without_key(as_json(envelope.failed(run, error, advice))))
    if run.for_people or aloud or sys.stderr.isatty():
        first = f"\n{error.message}" if aloud else f"Error: {error.message} [{error.code}]"
        note(without_key("\n  ".join([first, *advice])))
