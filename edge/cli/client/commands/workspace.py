"""`client workspace`."""

from typing import TYPE_CHECKING

import click

from edge.cli.client.declare import Command, Report
from edge.cli.client.invocation import Invocation
from edge.client.api import workspace_in
from edge.client.json_client import part

if TYPE_CHECKING:
    from edge.cli.client.terminal.screen import Screen


@click.command(cls=Command)
def workspace(run: Invocation) -> Report:
    """Show what every tab and profile of the account shares."""
    body = run.api.workspace()
    found = workspace_in(body)

    def show(screen: "Screen") -> None:
        screen.facts(
            {
                "Workspace": found.get("workspaceId"),
                "Revision": found.get("revision"),
                "Session": found.get("selectedAgentSessionId") or "none selected",
                "Conversation": found.get("selectedConversationId"),
                "Thread": part(found, "selectedConversation").get("threadId"),
                "Provider": found.get("providerProfile"),
                "Active trace": found.get("activeTraceId"),
                "Changed by": found.get("updatedByClient"),
            }
        )

    return Report(body, show, {"workspaceId": found.get("workspaceId"), "revision": found.get("revision")})
