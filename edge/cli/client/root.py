"""The top of the command tree. It turns a command's result or error into output and an exit status."""

import os
import signal
import sys
from types import FrameType
from typing import Any

import click

from edge import __version__
from edge.cli.client import HELP, envelope
from edge.cli.client.advice import advise
from edge.cli.client.declare import TEXT, CliGroup, CommandResult, idle_option, session_option
from edge.cli.client.invocation import Invocation
from edge.cli.client.terminal.printing import as_json, prepare_streams, print_stderr, print_stdout
from edge.cli.repeats import warn_of_repeats
from edge.client.errors import ClientError

client = CliGroup(
    "client",
    help="Use the workbench's API through the edge.",
    lazy={
        "auth": ("auth:auth", "Save, check and delete profiles (a URL and its API key)."),
        "agent": ("agent:agent", "Send, steer and read Code Agent turns, and manage agent sessions."),
        "workspace": (
            "workspace:workspace",
            "Show the account's shared state, such as the selected session.",
        ),
        "device-pod": ("device_pods:device_pod", "List the device pods (lab boards), and run jobs on them."),
        "api-key": ("api_keys:api_key", "List, create, revoke and regenerate API keys."),
    },
)


class _RootGroup(CliGroup):
    def get_help(self, ctx: click.Context) -> str:
        return HELP.rstrip()


@click.group(
    cls=_RootGroup,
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
            raise click.UsageError("-p and its options cannot be used with `client`.")
        return None
    if prompt is None:
        raise click.exceptions.NoArgsIsHelpError(ctx)
    from edge.cli.client.commands.headless import run_task

    return run_task(ctx.obj, prompt, **options)


class _SignalReceived(BaseException):
    """Raised on SIGINT or SIGTERM. click would catch a KeyboardInterrupt and turn it into `Abort`."""

    def __init__(self, number: int) -> None:
        self.number = number


def _raise_on_signal(number: int, frame: FrameType | None) -> None:
    # Restore the default handler, so that a second signal ends the process at once.
    signal.signal(number, signal.SIG_DFL)
    raise _SignalReceived(number)


def run_cli(arguments: list[str]) -> int:
    prepare_streams()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _raise_on_signal)
    invocation = Invocation()
    try:
        return _dispatch(invocation, arguments)
    except OSError as error:
        # Redirect standard output to /dev/null, or Python's flush at exit would report the error again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        # A broken pipe is normal when the reader exits early, as `head` does.
        if not isinstance(error, BrokenPipeError):
            print_stderr(f"Error: {error} [io_error]")
        return 1
    finally:
        invocation.close()


def _dispatch(invocation: Invocation, arguments: list[str]) -> int:
    try:
        warn_of_repeats(root, arguments)
        outcome = root.main(arguments, "hwlab-cli", standalone_mode=False, obj=invocation)
        if not isinstance(outcome, CommandResult):
            return int(outcome or 0)
        if invocation.text_output:
            outcome.show(invocation.screen)
        else:
            print_stdout(as_json(envelope.succeeded(invocation, outcome)))
        return 0
    except click.exceptions.NoArgsIsHelpError as error:
        print_stderr(error.format_message())
    except click.UsageError as error:
        path = error.ctx.command_path if error.ctx else " ".join(["hwlab-cli", *invocation.action.split(".")])
        _print_failure(
            invocation, ClientError("invalid_arguments", error.format_message()), [f"See: {path} --help"]
        )
    except click.Abort:
        _print_failure(
            invocation,
            ClientError("input_required", "Standard input ended before the prompt was answered."),
            [],
        )
    except ClientError as error:
        _print_failure(invocation, error, advise(invocation, error))
    except _SignalReceived as received:
        interrupted = ClientError("interrupted", "Interrupted.")
        _print_failure(invocation, interrupted, advise(invocation, interrupted), interrupted_by_signal=True)
        return 128 + received.number
    return 1


def _print_failure(
    invocation: Invocation, error: ClientError, advice: list[str], *, interrupted_by_signal: bool = False
) -> None:
    def without_key(text: str) -> str:
        """Shorten the API key to its prefix, because a server's error message may quote the key."""
        key = invocation.key.value if invocation.key else ""
        return text.replace(key, envelope.key_prefix(key)) if len(key) > envelope.KEY_PREFIX_LENGTH else text

    if not invocation.text_output:
        print_stdout(without_key(as_json(envelope.failed(invocation, error, advice))))
    if invocation.text_output or interrupted_by_signal or sys.stderr.isatty():
        first = f"\n{error.message}" if interrupted_by_signal else f"Error: {error.message} [{error.code}]"
        print_stderr(without_key("\n  ".join([first, *advice])))
