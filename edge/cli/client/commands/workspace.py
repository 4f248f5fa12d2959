"""`client workspace`: shows the state that all the clients of an account share."""

from typing import TYPE_CHECKING

import click

from edge.cli.client.declare import CliCommand, CommandResult
from edge.cli.client.invocation import Invocation
from edge.client.api import workspace_in
from edge.client.json_client import object_at

if TYPE_CHECKING:
    from edge.cli.client.terminal.screen import Screen


@click.command(cls=CliCommand)
def workspace(invocation: Invocation) -> CommandResult:
    """Show the account's shared state, such as the selected session.

    Every browser tab and CLI profile of the account sees the same workspace.
    """
    body = invocation.api.workspace()
    found = workspace_in(body)

    def show(screen: "Screen") -> None:
        screen.details(
            {
                "Workspace": found.get("workspaceId"),
                "Revision": found.get("revision"),
                "Session": found.get("selectedAgentSessionId") or "none selected",
                "Conversation": found.get("selectedConversationId"),
                "Thread": object_at(found, "selectedConversation").get("threadId"),
                "Provider": found.get("providerProfile"),
                "Active trace": found.get("activeTraceId"),
                "Changed by": found.get("updatedByClient"),
            }
        )

    return CommandResult(
        body, show, {"workspaceId": found.get("workspaceId"), "revision": found.get("revision")}
    )
