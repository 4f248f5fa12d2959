"""`client api-key`. A whole key is printed only when it is created or regenerated, or with --reveal."""

from typing import TYPE_CHECKING

import click

from edge.cli.client.declare import TEXT, CliGroup, CommandResult, argument_or_option
from edge.cli.client.invocation import KEY_VARIABLE, Invocation
from edge.cli.client.terminal.printing import print_stderr
from edge.client.errors import ClientError, Json
from edge.client.json_client import object_at, objects_at

if TYPE_CHECKING:
    from edge.cli.client.terminal.screen import Screen

api_key = CliGroup("api-key", help="List, create, revoke and regenerate API keys.")


@api_key.command("list")
@click.option("--reveal", is_flag=True, help="Also print the whole default key.")
def list_keys(invocation: Invocation, reveal: bool) -> CommandResult:
    """List the account's API keys."""
    body = invocation.api.keys()
    keys = objects_at(body, "keys")
    if not reveal:
        for key in keys:
            key["secret"] = None

    def show(screen: "Screen") -> None:
        from edge.cli.client.terminal.screen import local_time, status_text

        rows = [
            (
                key.get("id"),
                f"{key.get('name')}{' (default)' if key.get('isDefault') else ''}",
                f"{key.get('prefix')}…",
                status_text(key.get("status")),
                local_time(key.get("createdAt")),
            )
            for key in keys
        ]
        screen.table(["KEY ID", "NAME", "KEY", "STATUS", "CREATED"], rows, "No keys.")
        for key in keys:
            if key.get("secret"):
                screen.line(f"\n{key.get('name')}: ", (str(key["secret"]), "bold"))

    return CommandResult(body, show)


def _new_secret_result(body: Json, verb: str) -> CommandResult:
    key = object_at(body, "key")

    def show(screen: "Screen") -> None:
        screen.line((f"{verb}: ", "green"), f"{key.get('name')} ({key.get('id')})")
        screen.line((str(key.get("secret")), "bold"))
        if not key.get("isDefault"):
            screen.hint("Copy it now: it is not shown again.")

    return CommandResult(body, show, {"keyId": key.get("id")})


@api_key.command()
@click.argument("given", metavar="[NAME]", type=TEXT, required=False)
@click.option("--name", type=TEXT, help="The same as the NAME argument.  [default: hwlab-cli]")
def create(invocation: Invocation, given: str | None, name: str | None) -> CommandResult:
    """Create an API key, and print it. It cannot be shown again."""
    return _new_secret_result(
        invocation.api.create_key(argument_or_option(given, name, "--name") or "hwlab-cli"), "Created"
    )


@api_key.command()
@click.argument("key_id", type=TEXT)
def revoke(invocation: Invocation, key_id: str) -> CommandResult:
    """Revoke an API key permanently."""
    body = invocation.api.revoke_key(key_id)
    return CommandResult(body, lambda screen: screen.line(("Revoked: ", "yellow"), key_id), {"keyId": key_id})


@api_key.command()
@click.argument("key_id", type=TEXT)
def regenerate(invocation: Invocation, key_id: str) -> CommandResult:
    """Replace an API key's secret. The old secret stops working.

    KEY_ID may be `default`. If the current profile supplied this key, the new secret is saved in it.
    """
    replaces_current_key = _is_in_use(invocation, key_id)
    body = invocation.api.regenerate_key(key_id)
    secret = object_at(body, "key").get("secret")
    if replaces_current_key and isinstance(secret, str):
        _save_new_secret(invocation, secret)
    return _new_secret_result(body, "Regenerated")


def _is_in_use(invocation: Invocation, key_id: str) -> bool:
    """Whether `key_id` is the key that this command authenticates with.

    A key matches by its secret. If the list has no secret for it, it matches by a prefix that no other key
    has.
    """
    keys = [key for key in objects_at(invocation.api.keys(), "keys") if key.get("status") != "revoked"]
    current_key = invocation.key.value if invocation.key else ""
    matches = [key for key in keys if key.get("secret") == current_key] or [
        key
        for key in keys
        if not key.get("secret") and key.get("prefix") and current_key.startswith(str(key["prefix"]))
    ]
    return len(matches) == 1 and key_id in (
        matches[0].get("id"),
        "default" if matches[0].get("isDefault") else None,
    )


def _save_new_secret(invocation: Invocation, secret: str) -> None:
    source = invocation.key.source if invocation.key else ""
    if source == KEY_VARIABLE:
        invocation.notify(f"That was the key in {KEY_VARIABLE}: set it to the new one.")
    elif source.startswith("profile:"):
        # The old secret no longer works, so a failure here must not prevent printing the new secret.
        try:
            if profile := invocation.profiles.load(invocation.profile_name):
                invocation.profiles.save(invocation.profile_name, profile._replace(api_key=secret))
                invocation.notify(f"Profile {invocation.profile_name} now holds the new key.")
        except ClientError as error:
            print_stderr(f"The profile still holds the old key. {error.message}")
