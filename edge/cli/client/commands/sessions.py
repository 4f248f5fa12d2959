"""`client agent session`: agent sessions, which only the user creates and selects."""

from typing import TYPE_CHECKING

import click

from edge.cli.client.declare import TEXT, Group, Report, one_of
from edge.cli.client.invocation import Invocation
from edge.client import core
from edge.client.api import session_from, session_in, workspace_in
from edge.client.errors import ClientError, Json
from edge.client.json_client import part, parts

if TYPE_CHECKING:
    from edge.cli.client.terminal.screen import Screen

RECENT_MESSAGES = 6

session = Group("session", help="Create, list, select and read agent sessions.")
_argument = click.argument("given", metavar="[ID]", type=TEXT, required=False)
_option = click.option("--session-id", type=TEXT, metavar="ID", help="The same as the argument.")


def session_facts(found: Json) -> dict[str, object]:
    from edge.cli.client.terminal.screen import state

    return {
        "Session": found.get("sessionId"),
        "Title": found.get("title") or None,
        "Status": state(found.get("status")),
        "Provider": found.get("providerProfile"),
        "Conversation": found.get("conversationId"),
        "Thread": found.get("threadId"),
        "Last trace": found.get("lastTraceId") or None,
        "Goes on in": found.get("nextSessionId"),
    }


def _selected(run: Invocation, body: Json, verb: str) -> Report:
    found = session_in(body)

    def show(screen: "Screen") -> None:
        provider = f"  provider {found['providerProfile']}" if found.get("providerProfile") else ""
        screen.line((f"{verb}: ", "green"), str(found.get("sessionId")), (provider, "dim"))
        screen.hint(f"Next: {run.command('agent', 'send', '--wait', '--message', 'TEXT')}")

    return Report(body, show, {"sessionId": found.get("sessionId")})


@session.command()
@click.option("--provider-profile", type=TEXT, metavar="NAME", help="The provider of all its turns.")
@click.option("--title", type=TEXT)
def create(run: Invocation, provider_profile: str | None, title: str | None) -> Report:
    """Create an agent session, and select it."""
    body = run.api.create_session(provider_profile, title)
    if title and not session_in(body).get("title"):
        run.remark("This cloud-api did not keep the title.")
    return _selected(run, body, "Created and selected")


@session.command("list")
def list_sessions(run: Invocation) -> Report:
    """List the account's agent sessions."""
    body = run.api.sessions()

    def show(screen: "Screen") -> None:
        from edge.cli.client.terminal.screen import local_time, one_line, state

        rows = [
            (
                ("* " if found.get("sessionId") == body.get("selectedAgentSessionId") else "  ")
                + str(found.get("sessionId")),
                state(found.get("status")),
                found.get("providerProfile"),
                local_time(found.get("updatedAt"), "%m-%d %H:%M"),
                one_line(found.get("title") or found.get("firstUserMessagePreview"), 40),
            )
            for found in parts(body, "sessions")
        ]
        empty = f"No sessions yet. Create one: {run.command('agent', 'session', 'create')}"
        screen.table(["  SESSION ID", "STATUS", "PROVIDER", "UPDATED", "ABOUT"], rows, empty)

    return Report(body, show)


@session.command()
@_argument
@_option
def select(run: Invocation, given: str | None, session_id: str | None) -> Report:
    """Select an agent session, for every tab and profile of the account."""
    chosen = one_of(given, session_id, "--session-id")
    if chosen is None:
        raise click.UsageError("Name the session to select.")
    return _selected(run, run.api.select_session(chosen), "Selected")


@session.command()
@_argument
@_option
def status(run: Invocation, given: str | None, session_id: str | None) -> Report:
    """Show an agent session, by default the selected one."""
    chosen = one_of(given, session_id, "--session-id")
    if chosen is None:
        chosen = core.call("composerPolicy", {"workspace": workspace_in(run.api.workspace())})["sessionId"]
    if chosen is None:
        raise ClientError(
            "session_required", "No agent session is selected.", details={"action": "choose-session"}
        )
    body = run.api.session(chosen)
    if session_in(body).get("sessionId") != chosen:
        workspace = workspace_in(run.api.workspace())
        if workspace.get("selectedAgentSessionId") != chosen:
            raise ClientError("not_found", "cloud-api tells nothing of this session unless it is selected.")
        body = {"session": session_from(workspace, chosen, {})}

    def show(screen: "Screen") -> None:
        from edge.cli.client.terminal.screen import one_line

        screen.facts(session_facts(session_in(body)))
        if messages := parts(part(body, "conversation"), "messages")[-RECENT_MESSAGES:]:
            screen.line()
        for message in messages:
            said = one_line(message.get("text"), 100) or f"({message.get('status')})"
            screen.line(
                ("you    ", "magenta") if message.get("role") == "user" else ("agent  ", "cyan"), said
            )

    return Report(body, show, {"sessionId": chosen})
