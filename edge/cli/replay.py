"""`hwlab-edge replay`."""

import gc
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from edge.cli.flags import make_settings, settings_flags
from edge.cli.policy_source import from_option
from edge.escaping import printable
from edge.logins.credentials import CredentialNames
from edge.logins.settings import CredentialSettings, credential_names
from edge.policies import PolicyError, load_policy
from edge.traffic import CaptureError
from edge.traffic.replay import LIVE_TIMEOUT_SECONDS, LIVE_WAIT_SECONDS, render
from edge.traffic.replay.capture import Capture, read_capture
from edge.traffic.replay.report import ReplayReport

MAX_SECRET_BYTES = 16 * 1024
_FILE = click.Path(path_type=Path)
_SECONDS = click.FloatRange(0, 3600, min_open=True)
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
@click.option("--as", "role", metavar="ROLE", help="Offline: give every caller this role (or 'anonymous').")
@from_option("Offline: give every client this IP address.")
@click.option("--target", metavar="URL", help="Replay live, against this URL. No other host is contacted.")
@click.option(
    "--allow-writes",
    is_flag=True,
    help="Live: also send methods other than GET and HEAD. This can flash a board.",
)
@click.option(
    "--api-key-file",
    type=_FILE,
    metavar="FILE",
    help="Live: send signed-in requests with the API key in this file.",
)
@click.option(
    "--cookie-file",
    type=_FILE,
    metavar="FILE",
    help="Live: send signed-in requests with the login cookie's value in this file.",
)
@click.option(
    "--password-file",
    type=_FILE,
    metavar="FILE",
    help="Live: repeat the recorded sign-in with the password in this file.",
)
@click.option(
    "--recorded-credentials",
    is_flag=True,
    help="Live: send the credentials that an unredacted capture holds.",
)
@click.option("--header", multiple=True, metavar="NAME", help="Live: compare this header too. Repeatable.")
@click.option("--ignore", multiple=True, metavar="FIELD", help="Live: ignore this JSON field. Repeatable.")
@click.option(
    "--timeout",
    type=_SECONDS,
    default=LIVE_TIMEOUT_SECONDS,
    show_default=True,
    metavar="SECONDS",
    help="Live: timeout for one response.",
)
@click.option(
    "--wait",
    type=_SECONDS,
    default=LIVE_WAIT_SECONDS,
    show_default=True,
    metavar="SECONDS",
    help="Live: how long to wait for a turn to end, or a rate limit to expire.",
)
@click.option(
    "--host",
    metavar="HOST[:PORT]",
    help="The host to replay, if the capture has several. [the most likely one]",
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
    """Replay CAPTURE, a HAR or mitmproxy flow file, against a policy or a running edge."""
    _check_flags(policy, role, target, live)
    if address and target:
        raise click.UsageError("--from goes with --policy.")
    read = partial(read_capture, capture, host=host, names=given_names(cookie_name, key_scheme))
    # A loaded capture is many small objects with no reference cycles, so frequent garbage collection would
    # only waste time.
    gc.set_threshold(200_000, 100, 100)
    try:
        report = _offline(read, policy, role, address) if policy else _live(read, str(target), live)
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
    if target is not None and live["password_file"] and not live["allow_writes"]:
        raise click.UsageError(
            "Signing in is a write, so --password-file needs --allow-writes. "
            "For reads alone, give --api-key-file or --cookie-file."
        )
    source = click.get_current_context().get_parameter_source
    for name in live if policy else ():
        if source(name) is not ParameterSource.DEFAULT:
            raise click.UsageError(f"--{name.replace('_', '-')} goes with --target.")


def _offline(
    read: Callable[..., Capture], policy_file: Path, role: str | None, address: str | None
) -> ReplayReport:
    from edge.traffic.replay.offline import replay_offline

    policy = load_policy(policy_file)
    return replay_offline(read(), policy, role, address)


def _live(read: Callable[..., Capture], url: str, flags: dict[str, Any]) -> ReplayReport:
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    from edge.traffic.replay.live import LiveOptions, replay_live
    from edge.traffic.replay.request_builder import ReplayCredentials

    options = LiveOptions(
        allow_writes=flags["allow_writes"],
        credentials=ReplayCredentials(
            api_key=_read_secret(flags["api_key_file"]),
            cookie=_read_secret(flags["cookie_file"]),
            password=_read_secret(flags["password_file"], strip="\r\n"),
            recorded=flags["recorded_credentials"],
        ),
        headers=tuple(name.strip().lower() for name in flags["header"]),
        ignore=frozenset(flags["ignore"]),
        timeout=flags["timeout"],
        wait=flags["wait"],
    )
    capture = read(bodies=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(
        *columns, console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()
    ) as bar:
        task = bar.add_task("Replaying", total=len(capture.exchanges))
        return replay_live(capture, url, options, lambda: bar.advance(task))


def _read_secret(path: Path | None, strip: str | None = None) -> str | None:
    if path is None:
        return None
    try:
        with path.open(encoding="utf-8-sig") as file:
            secret = file.read(MAX_SECRET_BYTES + 1).strip(strip)
    except OSError as error:
        raise CaptureError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise CaptureError(f"cannot read {path}: it is not UTF-8 text; save it as UTF-8") from None
    if not (0 < len(secret) < MAX_SECRET_BYTES and secret.isprintable()):
        raise CaptureError(f"{path} must hold the secret alone, on one line")
    return secret
