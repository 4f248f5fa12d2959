"""`hwlab-edge doctor`: finds which part of a deployment is broken.

A request passes four *hops*: the public address, the edge, cloud-api and the login check. The doctor tests
each in order, with GET requests only. Every check adds a *finding* (ok, warn, fail or skip) to one report.

One fault can fail two hops: a stopped edge also fails the public address, and a stopped cloud-api also fails
the login check. So if the edge or cloud-api failed, that hop is reported as the broken one.

hops      runs all the checks, and has those of the public address, the edge and cloud-api
logins    checks cloud-api's login routes, and the edge's use of them
features  with an API key, checks which routes and fields cloud-api has
probe     sends one GET request
report    the findings, and which hop is broken
settings  the URLs and credentials to test with
"""

import asyncio
import json
import os
import sys
from dataclasses import asdict
from typing import Any

import click

from edge.cli.doctor.hops import check_hops
from edge.cli.doctor.report import DoctorReport, Level
from edge.cli.doctor.settings import DoctorSettings
from edge.cli.flags import flag, make_settings, settings_flags, with_default
from edge.logins.credentials import COOKIE
from edge.logins.settings import LoginServiceSettings
from edge.server.settings import DEFAULT_HOST, DEFAULT_PORT

_LOCAL_EDGE = f"http://{DEFAULT_HOST}:{DEFAULT_PORT}"
_COLOURS = {Level.OK: "green", Level.WARN: "yellow", Level.FAIL: "red", Level.SKIP: None}
_CREDENTIALS = {"api_key": "HWLAB_API_KEY", "cookie": "HWLAB_SESSION_COOKIE"}


@click.command(
    epilog="It reads the same environment variables as serve. Set HWLAB_API_KEY to test a real API key and "
    "to see which features will work. Set HWLAB_SESSION_COOKIE to the value of a login cookie to "
    "test a real login. Exit status: 0 if no hop is broken, 1 if one is, and 2 for wrong usage."
)
@flag("public_origin", "URL", "The public address: the URL that users type into the browser.")
@click.option(
    "--no-public", is_flag=True, help="Skip the public address, for example in a Pod that cannot reach it."
)
@flag("url", "URL", f"The edge's own URL, without the tunnel. [{_LOCAL_EDGE} if there is no public address]")
@flag("upstream", "URL", "cloud-api's own URL. [reach it only through the edge]")
@flag("pages_prefix", "PATH", "The prefix under which the policy's `pages` puts /health. [none]")
@settings_flags(DoctorSettings, *LoginServiceSettings.model_fields)
@flag(
    "protected_path",
    "PATH",
    with_default("A route that needs a login and is safe to GET.", DoctorSettings, "protected_path"),
)
@click.option(
    "--trace-id", metavar="ID", help="The turn for the feature checks. [the selected session's last turn]"
)
@flag("timeout", "SECONDS", with_default("The timeout of each request.", DoctorSettings, "timeout"))
@click.option(
    "--format",
    "output",
    type=click.Choice(["text", "json"]),
    default="text",
    help="The output format. [text]",
)
def doctor(no_public: bool, output: str, **values: Any) -> None:
    """Find the hop that is broken: the public address, the edge, cloud-api or the login check.

    With an API key, it also reports which routes and response fields cloud-api has. It sends only GET
    requests, so it changes nothing.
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
    if output == "json":
        findings = [asdict(finding) for finding in report.findings]
        click.echo(
            json.dumps({"ok": not report.broken, "broken": report.broken, "findings": findings}, indent=2)
        )
    else:
        _show(report)
    sys.exit(1 if report.broken else 0)


def _show(report: DoctorReport) -> None:
    hop = None
    for finding in report.findings:
        if finding.hop is not hop:
            hop = finding.hop
            click.secho(hop, bold=True)
        click.echo(f"  {click.style(finding.level.ljust(4), fg=_COLOURS[finding.level])}  {finding.message}")
        if finding.advice:
            click.echo(f"        {finding.advice}")
    warnings = sum(finding.level is Level.WARN for finding in report.findings)
    if report.broken:
        click.secho(f"\nThe broken hop: {report.broken}.", fg="red", bold=True)
    else:
        click.secho(f"\nNo hop is broken. Warnings: {warnings}.", bold=True)
