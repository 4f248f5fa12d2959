"""`client auth`: manages profiles. A profile is an edge's URL and an API key that was checked there."""

import os
import sys
from typing import TYPE_CHECKING

import click

from edge.cli.client.declare import TEXT, CliGroup, CommandResult
from edge.cli.client.envelope import key_prefix
from edge.cli.client.invocation import KEY_VARIABLE, URL_VARIABLE, Invocation, SourcedValue
from edge.cli.client.text_input import read_file
from edge.client.errors import ClientError, Json
from edge.client.http import HttpTransport, normalize_base_url
from edge.client.json_client import object_at
from edge.client.profiles import Profile

if TYPE_CHECKING:
    from edge.cli.client.terminal.screen import Screen

auth = CliGroup("auth", help="Save, check and delete profiles (a URL and its API key).")


@auth.command()
@click.option(
    "--username", type=TEXT, help="Sign in as this user with a password, and save the account's default key."
)
@click.option(
    "--stdin",
    "--api-key-stdin",
    "--password-stdin",
    "from_stdin",
    is_flag=True,
    help="Read the API key, or the password for --username, from standard input.",
)
def login(invocation: Invocation, username: str | None, from_stdin: bool) -> CommandResult:
    """Check an API key, and save it in a profile with the edge's URL.

    The key comes from HWLAB_API_KEY, a prompt or standard input. It is never an argument, because other users
    of the machine can read a process's arguments.
    """
    name = invocation.profile_name
    invocation.profiles.path(name)
    invocation.base_url = _login_url(invocation)
    transport = HttpTransport(invocation.base_url.value)
    variable = os.environ.get(KEY_VARIABLE, "").strip()
    if username:
        password = _read_secret("Password", from_stdin).rstrip("\n")
        key = SourcedValue(
            invocation.connect(transport, None).default_key_by_password(username, password), "password"
        )
    elif variable and not from_stdin:
        key = SourcedValue(variable, KEY_VARIABLE)
    elif typed := _read_secret("API key", from_stdin).strip():
        key = SourcedValue(typed, "stdin")
    else:
        raise ClientError("api_key_required", "No API key was given.")
    body = invocation.connect(transport, key).login()
    actor = object_at(body, "actor")
    path = invocation.profiles.save(name, Profile(transport.base_url, key.value, actor.get("username")))
    if variable and variable != key.value:
        invocation.notify(
            f"Commands use the other key in {KEY_VARIABLE} until you unset it or give --profile {name}."
        )

    def show(screen: "Screen") -> None:
        screen.line(("Signed in ", "green"), f"to {transport.base_url} as {_describe_user(actor)}.")
        screen.hint(f"Saved as profile {name} in {path}")

    return CommandResult(body, show, {"profile": name, "profilePath": str(path)})


def _login_url(invocation: Invocation) -> SourcedValue:
    if invocation.flags.built_in:
        raise click.UsageError("The built-in backend needs no login.")
    for value, source in (
        (invocation.flags.base_url, "--base-url"),
        (os.environ.get(URL_VARIABLE), URL_VARIABLE),
    ):
        if value:
            return SourcedValue(normalize_base_url(value), source)
    if saved := invocation.profiles.load(invocation.profile_name):
        return SourcedValue(normalize_base_url(saved.base_url), f"profile:{invocation.profile_name}")
    if not sys.stdin.isatty():
        raise click.UsageError("Give the edge's URL with --base-url.")
    return SourcedValue(normalize_base_url(click.prompt("The edge's URL", err=True)), "--base-url")


def _read_secret(name: str, from_stdin: bool) -> str:
    if sys.stdin.isatty() and not from_stdin:
        return str(click.prompt(name, hide_input=True, err=True))
    return read_file("-")


def _describe_user(actor: Json) -> str:
    return f"{actor.get('username') or actor.get('id')} ({actor.get('role')})"


@auth.command()
def status(invocation: Invocation) -> CommandResult:
    """Show which user the API key belongs to, and where the URL and the key came from."""
    body = invocation.api.login()

    def show(screen: "Screen") -> None:
        assert invocation.base_url and invocation.key
        screen.details(
            {
                "Signed in as": _describe_user(object_at(body, "actor")),
                "URL": f"{invocation.base_url.value}  from {invocation.base_url.source}",
                "Key": f"{key_prefix(invocation.key.value)}  from {invocation.key.source}",
            }
        )

    return CommandResult(body, show)


@auth.command()
def logout(invocation: Invocation) -> CommandResult:
    """Delete a profile. Its API key stays valid until it is revoked."""
    name = invocation.profile_name
    removed = invocation.profiles.remove(name)

    def show(screen: "Screen") -> None:
        screen.line(
            f"Deleted profile {name}. Its key is not revoked." if removed else f"No profile is named {name}."
        )
        if os.environ.get(KEY_VARIABLE):
            screen.hint(f"{KEY_VARIABLE} is still set.")

    return CommandResult({"profile": name, "removed": removed}, show)


@auth.command()
def profiles(invocation: Invocation) -> CommandResult:
    """List the saved profiles."""
    listed = [_describe_profile(invocation, name) for name in invocation.profiles.names()]
    rows = [
        (
            f"{'*' if each['current'] else ' '} {each['name']}",
            each.get("baseUrl") or each.get("error"),
            each.get("username"),
            each.get("apiKeyPrefix"),
        )
        for each in listed
    ]
    empty = "No profiles yet. Save one: hwlab-cli client auth login"
    return CommandResult(
        {"profiles": listed}, lambda screen: screen.table(["  NAME", "URL", "USER", "KEY"], rows, empty)
    )


def _describe_profile(invocation: Invocation, name: str) -> Json:
    described = {"name": name, "current": name == invocation.profile_name.lower()}
    try:
        profile = invocation.profiles.load(name)
    except ClientError as error:
        return described | {"error": error.code}
    if profile is None:
        return described | {"error": "profile_not_found"}
    prefix = key_prefix(profile.api_key)
    return described | {"baseUrl": profile.base_url, "username": profile.username, "apiKeyPrefix": prefix}
