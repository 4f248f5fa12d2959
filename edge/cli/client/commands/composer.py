"""`client agent composer`: the workbench's input box, decided by the same policy."""

from typing import TYPE_CHECKING

from edge.cli.client.advice import for_session
from edge.cli.client.commands import turns
from edge.cli.client.declare import Group, Report, idle_option, session_option, wait_option
from edge.cli.client.invocation import Invocation
from edge.cli.client.text_input import message_options, read_message
from edge.client import core
from edge.client.errors import ClientError
from edge.client.submit import compose, composer_facts

if TYPE_CHECKING:
    from edge.cli.client.terminal.screen import Screen

composer = Group("composer", help="Do what the workbench's input box would: start a turn, or steer.")


@composer.command()
@session_option
def status(run: Invocation, session_id: str | None) -> Report:
    """Show what a submit would do now."""
    facts = composer_facts(run.api, session_id)
    policy = core.call("composerPolicy", facts)

    def show(screen: "Screen") -> None:
        from edge.cli.client.terminal.screen import state, text

        does = "steers the running turn" if policy["submitMode"] == "steer" else "starts a turn"
        screen.facts(
            {
                "A submit": text(f"is refused: {policy['blocker']}", "yellow") if policy["blocker"] else does,
                "Route": None if policy["blocker"] else policy["route"],
                "Target trace": policy["targetTraceId"],
                "Session": policy["sessionId"],
                "Status": policy["sessionStatus"] and state(policy["sessionStatus"]),
                "Provider": policy["providerProfile"],
            }
        )
        try:
            compose(facts, "any message", may_steer=True)
        except ClientError as refusal:
            screen.hint(*for_session(run, refusal.details))

    return Report(policy, show, {"composer": policy})


@composer.command()
@message_options
@session_option
@wait_option
@idle_option
def submit(
    run: Invocation,
    message: str | None,
    message_file: str | None,
    session_id: str | None,
    wait: bool,
    idle_timeout_ms: int | None,
) -> Report:
    """Steer the running turn if there is one, and otherwise start a turn."""
    text = read_message(message, message_file)
    facts = composer_facts(run.api, session_id, patient=wait)
    submission = compose(facts, text, may_steer=True, retry=session_id is not None)
    report = turns.submit(run, submission, wait=wait, idle_timeout_ms=idle_timeout_ms)
    return report._replace(fields=(report.fields or {}) | {"composer": core.call("composerPolicy", facts)})
