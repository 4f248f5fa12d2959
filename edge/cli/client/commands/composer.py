"""`client agent composer`: acts like the workbench's input box, using the core's `composerPolicy`."""

from typing import TYPE_CHECKING

from edge.cli.client.advice import session_advice
from edge.cli.client.commands import turns
from edge.cli.client.declare import CliGroup, CommandResult, idle_option, session_option, wait_option
from edge.cli.client.invocation import Invocation
from edge.cli.client.text_input import message_options, read_message
from edge.client import core
from edge.client.errors import ClientError
from edge.client.submit import compose, composer_input

if TYPE_CHECKING:
    from edge.cli.client.terminal.screen import Screen

composer = CliGroup("composer", help="Act like the workbench's input box: start a turn, or steer one.")


@composer.command()
@session_option
def status(invocation: Invocation, session_id: str | None) -> CommandResult:
    """Show whether `submit` would now start a turn, steer one, or be refused."""
    composer_state = composer_input(invocation.api, session_id)
    policy = core.call("composerPolicy", composer_state)

    def show(screen: "Screen") -> None:
        from edge.cli.client.terminal.screen import status_text, text

        does = "steers the running turn" if policy["submitMode"] == "steer" else "starts a turn"
        screen.details(
            {
                "A submit": text(f"is refused: {policy['blocker']}", "yellow") if policy["blocker"] else does,
                "Route": None if policy["blocker"] else policy["route"],
                "Target trace": policy["targetTraceId"],
                "Session": policy["sessionId"],
                "Status": policy["sessionStatus"] and status_text(policy["sessionStatus"]),
                "Provider": policy["providerProfile"],
            }
        )
        try:
            compose(composer_state, "any message", may_steer=True)
        except ClientError as refusal:
            screen.hint(*session_advice(invocation, refusal.details))

    return CommandResult(policy, show, {"composer": policy})


@composer.command()
@message_options
@session_option
@wait_option
@idle_option
def submit(
    invocation: Invocation,
    message: str | None,
    message_file: str | None,
    session_id: str | None,
    wait: bool,
    idle_timeout_ms: int | None,
) -> CommandResult:
    """Steer the running turn if there is one, and otherwise start a turn."""
    text = read_message(message, message_file)
    composer_state = composer_input(invocation.api, session_id, keep_trying=wait)
    submission = compose(composer_state, text, may_steer=True, retry=session_id is not None)
    command_result = turns.submit(invocation, submission, wait=wait, idle_timeout_ms=idle_timeout_ms)
    return command_result._replace(
        fields=(command_result.fields or {}) | {"composer": core.call("composerPolicy", composer_state)}
    )
