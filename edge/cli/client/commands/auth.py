"""`client auth`: profiles, each an address and a key that was checked against it."""

import os
import sys
from typing import TYPE_CHECKING

import click

from edge.cli.client.declare import TEXT, Group, Report
from edge.cli.client.envelope import key_prefix
from edge.cli.client.invocation import ADDRESS_VARIABLE, KEY_VARIABLE, Invocation, Setting
from edge.cli.client.text_input import read_file
from edge.client.errors import ClientError, Json
from edge.client.http import HttpTransport, normal_address
from edge.client.json_client import part
from edge.client.profiles import Profile

if TYPE_CHECKING:
    from edge.cli.client.terminal.screen import Screen

auth = Group("auth", help="Save, check and forget an address and its key.")


@auth.command()
@click.option("--username", type=TEXT, help="Sign in with a password, and save the account's default key.")
@click.option(
    "--stdin",
    "--api-key-stdin",
    "--password-stdin",
    "from_stdin",
    is_flag=True,
    help="Read the secret there.",
)
def login(run: Invocation, username: str | None, from_stdin: bool) -> Report:
    """Check a key and save it in a profile.

    The key comes from HWLAB_API_KEY, a prompt or standard input, and never from an argument, which
    other users of the machine could read.
    """
    name = run.profile_name
    run.profiles.path(name)
    run.address = _address(run)
    transport = HttpTransport(run.address.value)
    variable = os.environ.get(KEY_VARIABLE, "").strip()
    if username:
        password = _secret("Password", from_stdin).rstrip("\n")
        key = Setting(run.connect(transport, None).default_key_by_password(username, password), "password")
    elif variable and not from_stdin:
        key = Setting(variable, KEY_VARIABLE)
    elif typed := _secret("API key", from_stdin).strip():
        key = Setting(typed, "stdin")
    else:
        raise ClientError("api_key_required", "No API key was given.")
    body = run.connect(transport, key).login()
    actor = part(body, "actor")
    path = run.profiles.save(name, Profile(transport.base_url, key.value, actor.get("username")))
    if variable and variable != key.value:
        run.remark(
            f"Commands use the other key in {KEY_VARIABLE} until you unset it or give --profile {name}."
        )

    def show(screen: "Screen") -> None:
        screen.line(("Signed in ", "green"), f"to {transport.base_url} as {_who(actor)}.")
        screen.hint(f"Saved as profile {name} in {path}")

    return Report(body, show, {"profile": name, "profilePath": str(path)})


def _address(run: Invocation) -> Setting:
    if run.flags.built_in:
        raise click.UsageError("The built-in backend needs no login.")
    for value, source in (
        (run.flags.base_url, "--base-url"),
        (os.environ.get(ADDRESS_VARIABLE), ADDRESS_VARIABLE),
    ):
        if value:
            return Setting(normal_address(value), source)
    if saved := run.profiles.load(run.profile_name):
        return Setting(normal_address(saved.base_url), f"profile:{run.profile_name}")
    if not sys.stdin.isatty():
        raise click.UsageError("Give the edge's address with --base-url.")
    return Setting(normal_address(click.prompt("The edge's address", err=True)), "--base-url")


def _secret(name: str, from_stdin: bool) -> str:
    if sys.stdin.isatty() and not from_stdin:
        return str(click.prompt(name, hide_input=True, err=True))
    return read_file("-")


def _who(actor: Json) -> str:
    return f"{actor.get('username') or actor.get('id')} ({actor.get('role')})"


@auth.command()
def status(run: Invocation) -> Report:
    """Ask the edge whose key this is."""
    body = run.api.login()

    def show(screen: "Screen") -> None:
        assert run.address and run.key
        screen.facts(
            {
                "Signed in as": _who(part(body, "actor")),
                "Address": f"{run.address.value}  from {run.address.source}",
                "Key": f"{key_prefix(run.key.value)}  from {run.key.source}",
            }
        )

    return Report(body, show)


@auth.command()
def logout(run: Invocation) -> Report:
    """Forget a profile. Its key stays valid until it is revoked."""
    name = run.profile_name
    removed = run.profiles.remove(name)

    def show(screen: "Screen") -> None:
        screen.line(
            f"Forgot profile {name}. Its key is not revoked." if removed else f"No profile is named {name}."
        )
        if os.environ.get(KEY_VARIABLE):
            screen.hint(f"{KEY_VARIABLE} is still set.")

    return Report({"profile": name, "removed": removed}, show)


@auth.command()
def profiles(run: Invocation) -> Report:
    """List the saved profiles."""
    listed = [_describe(run, name) for name in run.profiles.names()]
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
    return Report(
        {"profiles": listed}, lambda screen: screen.table(["  NAME", "ADDRESS", "USER", "KEY"], rows, empty)
    )


def _describe(run: Invocation, name: str) -> Json:
    described = {"name": name, "current": name == run.profile_name.lower()}
    try:
        profile = run.profiles.load(name)
    except ClientError as error:
        return described | {"error": error.code}
    if profile is None:
        return described | {"error": "profile_not_found"}
    prefix = key_prefix(profile.api_key)
    return described | {"baseUrl": profile.base_url, "username": profile.username, "apiKeyPrefix": prefix}
