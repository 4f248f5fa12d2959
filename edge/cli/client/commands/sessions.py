"""`client agent session`: creates, lists, selects and shows agent sessions."""

from typing import TYPE_CHECKING

import click

from edge.cli.client.declare import TEXT, CliGroup, CommandResult, argument_or_option
from edge.cli.client.invocation import Invocation
from edge.client import core
from edge.client.api import session_from, session_in, workspace_in
from edge.client.errors import ClientError, Json
from edge.client.json_client import object_at, objects_at

if TYPE_CHECKING:
    from edge.cli.client.terminal.screen import Screen

RECENT_MESSAGES = 6

session = CliGroup("session", help="Create, list, select and read agent sessions.")
_argument = click.argument("given", metavar="[ID]", type=TEXT, required=False)
_option = click.option("--session-id", type=TEXT, metavar="ID", help="The same as the ID argument.")


def session_details(found: Json) -> dict[str, object]:
    from edge.cli.client.terminal.screen import status_text

    return {
        "Session": found.get("sessionId"),
        "Title": found.get("title") or None,
        "Status": status_text(found.get("status")),
        "Provider": found.get("providerProfile"),
        "Conversation": found.get("conversationId"),
        "Thread": found.get("threadId"),
        "Last trace": found.get("lastTraceId") or None,
        "Continues in": found.get("nextSessionId"),
    }


def _selection_result(invocation: Invocation, body: Json, verb: str) -> CommandResult:
    found = session_in(body)

    def show(screen: "Screen") -> None:
        provider = f"  provider {found['providerProfile']}" if found.get("providerProfile") else ""
        screen.line((f"{verb}: ", "green"), str(found.get("sessionId")), (provider, "dim"))
        screen.hint(f"Next: {invocation.command_line('agent', 'send', '--wait', '--message', 'TEXT')}")

    return CommandResult(body, show, {"sessionId": found.get("sessionId")})


@session.command()
@click.option(
    "--provider-profile", type=TEXT, metavar="NAME", help="The model provider for all the session's turns."
)
@click.option("--title", type=TEXT, help="A title for the session.")
def create(invocation: Invocation, provider_profile: str | None, title: str | None) -> CommandResult:
    """Create an agent session, and select it."""
    body = invocation.api.create_session(provider_profile, title)
    if title and not session_in(body).get("title"):
        invocation.notify("This cloud-api did not keep the title.")
    return _selection_result(invocation, body, "Created and selected")


@session.command("list")
def list_sessions(invocation: Invocation) -> CommandResult:
    """List the account's agent sessions."""
    body = invocation.api.sessions()

    def show(screen: "Screen") -> None:
        from edge.cli.client.terminal.screen import local_time, one_line, status_text

        rows = [
            (
                ("* " if found.get("sessionId") == body.get("selectedAgentSessionId") else "  ")
                + str(found.get("sessionId")),
                status_text(found.get("status")),
                found.get("providerProfile"),
                local_time(found.get("updatedAt"), "%m-%d %H:%M"),
                one_line(found.get("title") or found.get("firstUserMessagePreview"), 40),
            )
            for found in objects_at(body, "sessions")
        ]
        empty = f"No sessions yet. Create one: {invocation.command_line('agent', 'session', 'create')}"
        screen.table(["  SESSION ID", "STATUS", "PROVIDER", "UPDATED", "ABOUT"], rows, empty)

    return CommandResult(body, show)


@session.command()
@_argument
@_option
def select(invocation: Invocation, given: str | None, session_id: str | None) -> CommandResult:
    """Select an agent session.

    The selection belongs to the account, so it also changes in every browser tab and CLI profile.
    """
    chosen = argument_or_option(given, session_id, "--session-id")
    if chosen is None:
        raise click.UsageError("Name the session to select.")
    return _selection_result(invocation, invocation.api.select_session(chosen), "Selected")


@session.command()
@_argument
@_option
def status(invocation: Invocation, given: str | None, session_id: str | None) -> CommandResult:
    """Show an agent session, by default the selected one."""
    chosen = argument_or_option(given, session_id, "--session-id")
    if chosen is None:
        chosen = core.call("composerPolicy", {"workspace": workspace_in(invocation.api.workspace())})[
            "sessionId"
        ]
    if chosen is None:
        raise ClientError(
            "session_required", "No agent session is selected.", details={"action": "choose-session"}
        )
    body = invocation.api.session(chosen)
    if session_in(body).get("sessionId") != chosen:
        workspace = workspace_in(invocation.api.workspace())
        if workspace.get("selectedAgentSessionId") != chosen:
            raise ClientError("not_found", "This cloud-api describes a session only while it is selected.")
        body = {"session": session_from(workspace, chosen, {})}

    def show(screen: "Screen") -> None:
        from edge.cli.client.terminal.screen import one_line

        screen.details(session_details(session_in(body)))
        if messages := objects_at(object_at(body, "conversation"), "messages")[-RECENT_MESSAGES:]:
            screen.line()
        for message in messages:
            preview = one_line(message.get("text"), 100) or f"({message.get('status')})"
            screen.line(
                ("you    ", "magenta") if message.get("role") == "user" else ("agent  ", "cyan"), preview
            )

    return CommandResult(body, show, {"sessionId": chosen})
