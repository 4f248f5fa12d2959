"""The flags of `hwlab-edge replay --target`, and the live replay that they describe."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from edge.cli.policy_source import Command
from edge.traffic import CaptureError
from edge.traffic.replay import LIVE_TIMEOUT_SECONDS, LIVE_WAIT_SECONDS
from edge.traffic.replay.capture import Capture
from edge.traffic.replay.report import ReplayReport

MAX_SECRET_BYTES = 16 * 1024
_FILE = click.Path(path_type=Path)
_SECONDS = click.FloatRange(0, 3600, min_open=True)
_OPTIONS = (
    click.option(
        "--allow-writes",
        is_flag=True,
        help="Live: also send methods other than GET and HEAD. This can flash a board.",
    ),
    click.option(
        "--api-key-file",
        type=_FILE,
        metavar="FILE",
        help="Live: send signed-in requests with the API key in this file.",
    ),
    click.option(
        "--cookie-file",
        type=_FILE,
        metavar="FILE",
        help="Live: send signed-in requests with the login cookie's value in this file.",
    ),
    click.option(
        "--password-file",
        type=_FILE,
        metavar="FILE",
        help="Live: repeat the recorded sign-in with the password in this file.",
    ),
    click.option(
        "--recorded-credentials",
        is_flag=True,
        help="Live: send the credentials that an unredacted capture holds.",
    ),
    click.option(
        "--header", multiple=True, metavar="NAME", help="Live: compare this header too. Repeatable."
    ),
    click.option(
        "--ignore", multiple=True, metavar="FIELD", help="Live: ignore this JSON field. Repeatable."
    ),
    click.option(
        "--timeout",
        type=_SECONDS,
        default=LIVE_TIMEOUT_SECONDS,
        show_default=True,
        metavar="SECONDS",
        help="Live: timeout for one response.",
    ),
    click.option(
        "--wait",
        type=_SECONDS,
        default=LIVE_WAIT_SECONDS,
        show_default=True,
        metavar="SECONDS",
        help="Live: how long to wait for a turn to end, or a rate limit to expire.",
    ),
)


def live_options(command: Command) -> Command:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def check_live_flags(flags: dict[str, Any]) -> None:
    if flags["password_file"] and not flags["allow_writes"]:
        raise click.UsageError(
            "Signing in is a write, so --password-file needs --allow-writes. "
            "For reads alone, give --api-key-file or --cookie-file."
        )


def run_live(read: Callable[..., Capture], url: str, flags: dict[str, Any]) -> ReplayReport:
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
