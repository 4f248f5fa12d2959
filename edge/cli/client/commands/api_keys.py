"""`client api-key`. A whole key is printed only when it is made, or asked for."""

from typing import TYPE_CHECKING

import click

from edge.cli.client.declare import TEXT, Group, Report, one_of
from edge.cli.client.invocation import KEY_VARIABLE, Invocation
from edge.cli.client.terminal.printing import note
from edge.client.errors import ClientError, Json
from edge.client.json_client import part, parts

if TYPE_CHECKING:
    from edge.cli.client.terminal.screen import Screen

api_key = Group("api-key", help="List, create, revoke and regenerate API keys.")


@api_key.command("list")
@click.option("--reveal", is_flag=True, help="Print the default key whole.")
def list_keys(run: Invocation, reveal: bool) -> Report:
    """List the account's keys."""
    body = run.api.keys()
    keys = parts(body, "keys")
    if not reveal:
        for key in keys:
            key["secret"] = None

    def show(screen: "Screen") -> None:
        from edge.cli.client.terminal.screen import local_time, state

        rows = [
            (
                key.get("id"),
                f"{key.get('name')}{' (default)' if key.get('isDefault') else ''}",
                f"{key.get('prefix')}…",
                state(key.get("status")),
                local_time(key.get("createdAt")),
            )
            for key in keys
        ]
        screen.table(["KEY ID", "NAME", "KEY", "STATUS", "CREATED"], rows, "No keys.")
        for key in keys:
            if key.get("secret"):
                screen.line(f"\n{key.get('name')}: ", (str(key["secret"]), "bold"))

    return Report(body, show)


def _new_secret(body: Json, verb: str) -> Report:
    key = part(body, "key")

    def show(screen: "Screen") -> None:
        screen.line((f"{verb}: ", "green"), f"{key.get('name')} ({key.get('id')})")
        screen.line((str(key.get("secret")), "bold"))
        if not key.get("isDefault"):
            screen.hint("Copy it now: it is not shown again.")

    return Report(body, show, {"keyId": key.get("id")})


@api_key.command()
@click.argument("given", metavar="[NAME]", type=TEXT, required=False)
@click.option("--name", type=TEXT, help="The same as the argument.  [default: hwlab-cli]")
def create(run: Invocation, given: str | None, name: str | None) -> Report:
    """Create a key, and print it once."""
    return _new_secret(run.api.create_key(one_of(given, name, "--name") or "hwlab-cli"), "Created")


@api_key.command()
@click.argument("key_id", type=TEXT)
def revoke(run: Invocation, key_id: str) -> Report:
    """Revoke a key for good."""
    body = run.api.revoke_key(key_id)
    return Report(body, lambda screen: screen.line(("Revoked: ", "yellow"), key_id), {"keyId": key_id})


@api_key.command()
@click.argument("key_id", type=TEXT)
def regenerate(run: Invocation, key_id: str) -> Report:
    """Give a key a new secret; the old one stops working. KEY_ID may be `default`."""
    replaces_ours = _is_in_use(run, key_id)
    body = run.api.regenerate_key(key_id)
    secret = part(body, "key").get("secret")
    if replaces_ours and isinstance(secret, str):
        _keep_working(run, secret)
    return _new_secret(body, "Regenerated")


def _is_in_use(run: Invocation, key_id: str) -> bool:
    """Whether this is the key that we are using. Unless its secret is listed, its prefix must be unique."""
    keys = [key for key in parts(run.api.keys(), "keys") if key.get("status") != "revoked"]
    ours = run.key.value if run.key else ""
    alike = [key for key in keys if key.get("secret") == ours] or [
        key
        for key in keys
        if not key.get("secret") and key.get("prefix") and ours.startswith(str(key["prefix"]))
    ]
    return len(alike) == 1 and key_id in (
        alike[0].get("id"),
        "default" if alike[0].get("isDefault") else None,
    )


def _keep_working(run: Invocation, secret: str) -> None:
    source = run.key.source if run.key else ""
    if source == KEY_VARIABLE:
        run.remark(f"That was the key in {KEY_VARIABLE}: set it to the new one.")
    elif source.startswith("profile:"):
        # The old key is gone, so no failure here may keep the new one from being printed.
        try:
            if profile := run.profiles.load(run.profile_name):
                run.profiles.save(run.profile_name, profile._replace(api_key=secret))
                run.remark(f"Profile {run.profile_name} now holds the new key.")
        except ClientError as error:
            note(f"The profile still holds the old key. {error.message}")
