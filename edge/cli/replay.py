"""`hwlab-edge replay`."""

import gc
import sys
from functools import partial
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from edge.cli.flags import make_settings, settings_flags
from edge.cli.policy_source import from_option
from edge.cli.progress import reading_progress
from edge.cli.replay_live import check_live_flags, live_options, run_live
from edge.escaping import printable
from edge.logins.credentials import CredentialNames
from edge.logins.settings import CredentialSettings, credential_names
from edge.policies import PolicyError, load_policy
from edge.traffic import CaptureError
from edge.traffic.replay import render
from edge.traffic.replay.capture import read_capture
from edge.traffic.replay.report import ReplayReport

_FILE = click.Path(path_type=Path)
_FORMATS = {"text": render.as_text, "json": render.as_json, "junit": render.as_junit}


class CaptureFailure(click.ClickException):
    exit_code = 2

    def __init__(self, error: Exception) -> None:
        super().__init__("\n".join(map(printable, str(error).split("\n"))))


def given_names(cookie_name: str | None, key_scheme: tuple[str, ...]) -> CredentialNames:
    try:
        settings = make_settings(CredentialSettings, {"cookie_name": cookie_name, "key_scheme": key_scheme})
    except click.ClickException as error:
        raise click.UsageError(error.message) from None
    return credential_names(settings)


@click.command(
    epilog="Exits with 0 if nothing differs, 1 if something does, 2 on an error or if nothing was compared."
)
@click.argument("capture", type=_FILE)
@click.option(
    "--policy", type=_FILE, metavar="FILE", help="Replay offline, through the gate with this policy."
)
@click.option(
    "--as",
    "role",
    metavar="ROLE",
    help="Offline: give every caller this role (or 'anonymous'). In a log: only those it does not show.",
)
@from_option("Offline: give every client this IP address.")
@click.option("--target", metavar="URL", help="Replay live, against this URL. No other host is contacted.")
@live_options
@click.option(
    "--host",
    metavar="HOST[:PORT]",
    help="The host to replay, if the capture has several. [the most likely one; all of a log's]",
)
@settings_flags(CredentialSettings)
@click.option(
    "--format",
    "report_format",
    type=click.Choice(list(_FORMATS), case_sensitive=False),
    default="text",
    help="The format of the report. [text]",
)
def replay(
    capture: Path,
    policy: Path | None,
    role: str | None,
    address: str | None,
    target: str | None,
    host: str | None,
    report_format: str,
    cookie_name: str | None,
    key_scheme: tuple[str, ...],
    **live: Any,
) -> None:
    """Replay CAPTURE, a HAR or mitmproxy flow file, against a policy or a running edge.

    With --policy, CAPTURE may also be an access log of the edge, nginx, Apache, Caddy or Traefik.
    """
    _check_flags(policy, role, target, live)
    if address and target:
        raise click.UsageError("--from goes with --policy.")
    names = given_names(cookie_name, key_scheme)
    # A loaded capture is many small objects with no reference cycles, so frequent garbage collection would
    # only waste time.
    gc.set_threshold(200_000, 100, 100)
    try:
        if policy:
            report = _offline(capture, policy, role, address, host, names)
        else:
            report = run_live(partial(read_capture, capture, host=host, names=names), str(target), live)
    except (CaptureError, PolicyError) as error:
        raise CaptureFailure(error) from None
    except KeyboardInterrupt:
        sys.exit(130)
    click.echo(_FORMATS[report_format](report).encode(sys.stdout.encoding, "backslashreplace"))
    if report.compared_nothing and report_format != "text":
        click.echo(render.NOTHING_COMPARED, err=True)
    sys.exit(2 if report.compared_nothing else 1 if report.different else 0)


def _check_flags(policy: Path | None, role: str | None, target: str | None, live: dict[str, Any]) -> None:
    if (policy is None) == (target is None):
        raise click.UsageError("Give either --policy FILE or --target URL.")
    if role is not None and target is not None:
        raise click.UsageError(
            "--as goes with --policy. A live caller comes from --api-key-file or --cookie-file."
        )
    if role is not None and not role.strip():
        raise click.UsageError("--as needs a role, such as user, admin or anonymous.")
    if target is not None:
        check_live_flags(live)
    source = click.get_current_context().get_parameter_source
    for name in live if policy else ():
        if source(name) is not ParameterSource.DEFAULT:
            raise click.UsageError(f"--{name.replace('_', '-')} goes with --target.")


def _offline(
    path: Path,
    policy_file: Path,
    role: str | None,
    address: str | None,
    host: str | None,
    names: CredentialNames,
) -> ReplayReport:
    from edge.traffic.replay.offline import replay_traffic
    from edge.traffic.replay.traffic import open_traffic

    policy = load_policy(policy_file)
    with reading_progress() as progress:
        traffic = open_traffic(path, host=host, names=names, progress=progress)
        return replay_traffic(traffic, policy, role, address)
