"""`hwlab-edge doctor`.

A request crosses four *hops*: the public address, the edge, cloud-api and the login check. `hops` and
`logins` ask each in turn, with GET requests alone (`probe`), and note *findings* in a `report`. An edge that
is down fails the public address too, and a cloud-api that is down the login check, so those two are blamed
first. Given a key, `features` then asks cloud-api what it offers.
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
from edge.server.settings import DEFAULT_HOST, DEFAULT_PORT

_LOCAL_EDGE = f"http://{DEFAULT_HOST}:{DEFAULT_PORT}"
_COLOURS = {Level.OK: "green", Level.WARN: "yellow", Level.FAIL: "red", Level.SKIP: None}
_CREDENTIALS = {"api_key": "HWLAB_API_KEY", "cookie": "HWLAB_SESSION_COOKIE"}


@click.command(
    epilog="It reads the same variables as serve. Set HWLAB_API_KEY to test a real key and to learn which "
    "features will work, and HWLAB_SESSION_COOKIE to the value of a hwlab_session cookie to test that. "
    "Exit status: 0, or 1 if a hop is broken."
)
@flag("public_origin", "URL", "The address that users type.")
@click.option(
    "--no-public", is_flag=True, help="Leave the public address out, as in a pod that cannot reach it."
)
@flag("url", "URL", f"The edge itself. [with no public address, {_LOCAL_EDGE}]")
@flag("upstream", "URL", "cloud-api itself. [ask it through the edge]")
@settings_flags(DoctorSettings, "session_path", "key_path")
@flag(
    "protected_path",
    "PATH",
    with_default("A route that needs a login and is safe to GET.", DoctorSettings, "protected_path"),
)
@click.option("--trace-id", metavar="ID", help="The turn to read. [the selected session's last]")
@flag("timeout", "SECONDS", with_default("The timeout of each request.", DoctorSettings, "timeout"))
@click.option("--format", "output", type=click.Choice(["text", "json"]), default="text")
def doctor(no_public: bool, output: str, **values: Any) -> None:
    """Find the hop that is broken: the public address, the edge, cloud-api or the login check.

    With a key, it also says which routes and shapes cloud-api has. It makes GET requests alone.
    """
    values = {name: value or None for name, value in values.items()}
    if no_public:
        values["public_origin"] = None
    if not (values["url"] or values["public_origin"]):
        values["url"] = _LOCAL_EDGE
    for name, variable in _CREDENTIALS.items():
        secret = os.environ.get(variable, "").strip()
        if not (secret.isascii() and secret.isprintable()):
            raise click.UsageError(f"{variable} holds a character that no credential has.")
        values[name] = secret.removeprefix("hwlab_session=") or None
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
