"""`hwlab-edge doctor`: finds which part of a deployment is broken or slow.

A request passes these *hops*: the public address, the edge, the login check, and the upstream or a named
backend. The doctor tests and times each, with GET requests only. Every check adds a *finding* (ok, warn, fail
or skip) to one report.

One fault can fail two hops: a stopped edge also fails the public address, and a stopped backend may also fail
the login check. So if the edge or a backend failed, that hop is reported as the broken one.

hops         runs all the checks, and has those of the public address and the edge
backends     checks the upstream and the named backends
logins       compares `attempts`, the doctor's own login check, with `edge_logins`, the edge's
bypass       checks that no request that the policy refuses gets past the edge
reasons      the advice for each reason for which a login fails
features     with an API key, checks which routes and fields cloud-api has
paths        chooses from the policy what to request
deployment   the edge that was reached, and the policy that it runs
probe        sends one GET request, and tells whose response it is
questions    asks `hwlab-edge authz` as its proxy would
report       the findings and the times; `output` prints them
settings     the URLs and credentials to test with
"""

import asyncio
import os
import sys
from typing import Any

import click

from edge.cli.doctor.hops import check_hops
from edge.cli.doctor.output import show_json, show_text
from edge.cli.doctor.settings import DoctorSettings
from edge.cli.flags import flag, make_settings, settings_flags, with_default
from edge.cli.help_groups import GroupedCommand
from edge.cli.proxy_flag import proxy_flag
from edge.logins.credentials import COOKIE
from edge.logins.settings import LoginSettings
from edge.server.settings import DEFAULT_HOST, DEFAULT_PORT

_LOCAL_EDGE = f"http://{DEFAULT_HOST}:{DEFAULT_PORT}"
_CREDENTIALS = {"api_key": "HWLAB_API_KEY", "cookie": "HWLAB_SESSION_COOKIE"}


@click.command(
    cls=GroupedCommand,
    groups={
        "Where the edge is": "--public-origin --url --no-public --for",
        "What to test": "--policy --upstream --backend --protected-path --pages-prefix --trace-id",
        "Times and output": "--timeout --slow-after --format",
    },
    epilog="It reads the same environment variables as serve. Set HWLAB_API_KEY to test a real API key and "
    "to see which features will work. Set HWLAB_SESSION_COOKIE to the value of a login cookie to "
    "test a real login. Exit status: 0 if no hop is broken, 1 if one is, and 2 for wrong usage.",
)
@flag("public_origin", "URL", "The public address: the URL that users type into the browser.")
@click.option(
    "--no-public", is_flag=True, help="Skip the public address, for example in a Pod that cannot reach it."
)
@flag("url", "URL", f"The edge's own URL, without the tunnel. [{_LOCAL_EDGE} if there is no public address]")
@proxy_flag("The edge is `hwlab-edge authz` for this proxy. --url is then its port, or its admin port.")
@flag("upstream", "URL", "The upstream's own URL. [reach it only through the edge]")
@flag("backend", "NAME=URL", "A named backend's own URL. Repeatable.", multiple=True)
@flag("policy", "FILE", "The edge's policy, to choose paths from. [the shipped policy, if the edge runs it]")
@flag("pages_prefix", "PATH", "The prefix under which the policy's `pages` puts /health. [from --policy]")
@settings_flags(DoctorSettings, *LoginSettings.model_fields, "sign_in_url")
@flag(
    "logout_path",
    "PATH",
    with_default("A path that the doctor must not request.", DoctorSettings, "logout_path"),
)
@flag(
    "protected_path", "PATH", "A route that needs a login and is safe to GET. [from the policy, or else /v1]"
)
@click.option(
    "--trace-id", metavar="ID", help="The turn for the feature checks. [the selected session's last turn]"
)
@flag("timeout", "SECONDS", with_default("The timeout of each request.", DoctorSettings, "timeout"))
@flag("slow_after", "SECONDS", with_default("Warn of a hop that takes longer.", DoctorSettings, "slow_after"))
@click.option(
    "--format",
    "output",
    type=click.Choice(["text", "json"]),
    default="text",
    help="The output format. [text]",
)
def doctor(no_public: bool, output: str, **values: Any) -> None:
    """Find the hop that is broken or slow: the public address, the edge, a backend or the login check.

    With an API key, it also reports which routes and response fields cloud-api has. It sends only GET
    requests, so it changes nothing.

    \b
    From outside, with a real key:
      HWLAB_API_KEY=... hwlab-edge doctor --public-origin https://lab.example
    """
    values = {name: value or None for name, value in values.items()}
    if no_public:
        values["public_origin"] = None
    if not (values["url"] or values["public_origin"]):
        values["url"] = _LOCAL_EDGE
    for name, variable in _CREDENTIALS.items():
        secret = os.environ.get(variable, "").strip()
        if not (secret.isascii() and secret.isprintable()):
            raise click.UsageError(f"{variable} contains a character that is not printable ASCII.")
        values[name] = secret.removeprefix(f"{values['cookie_name'] or COOKIE}=") or None
    try:
        settings = make_settings(DoctorSettings, values)
    except click.ClickException as error:
        raise click.UsageError(error.message) from None
    report = asyncio.run(check_hops(settings))
    (show_json if output == "json" else show_text)(report)
    sys.exit(1 if report.broken else 0)
