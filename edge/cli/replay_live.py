"""The flags of `hwlab-edge replay --target`, and the live replay that they describe."""

import os
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import click

from edge.cli.policy_source import Command
from edge.traffic import CaptureError
from edge.traffic.replay import LIVE_TIMEOUT_SECONDS, LIVE_WAIT_SECONDS
from edge.traffic.replay.capture import Capture
from edge.traffic.replay.report import ReplayReport

MAX_SECRET_BYTES = 16 * 1024
_SECONDS = click.FloatRange(0, 3600, min_open=True)
_OPTIONS = (
    click.option(
        "--allow-writes",
        is_flag=True,
        help="Live: also send methods other than GET and HEAD. This can flash a board.",
    ),
    click.option(
        "--api-key-file",
        multiple=True,
        metavar="[WHO=]FILE",
        help="Live: send signed-in requests with the API key in this file. WHO is a recorded role, caller id "
        "or user name; without it, the key is for all other callers. Repeatable.",
    ),
    click.option(
        "--cookie-file",
        multiple=True,
        metavar="[WHO=]FILE",
        help="Live: send signed-in requests with the login cookie's value in this file. Repeatable.",
    ),
    click.option(
        "--password-file",
        multiple=True,
        metavar="[WHO=]FILE",
        help="Live: repeat a recorded sign-in with the password in this file. Repeatable.",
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
    from edge.traffic.replay.logins import ReplayCredentials

    options = LiveOptions(
        allow_writes=flags["allow_writes"],
        credentials=ReplayCredentials(
            api_keys=_read_secrets(flags["api_key_file"]),
            cookies=_read_secrets(flags["cookie_file"]),
            passwords=_read_secrets(flags["password_file"], strip="\r\n"),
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


def _read_secrets(values: Iterable[str], strip: str | None = None) -> dict[str, str]:
    """Return the secrets by WHO, which is empty for a plain FILE. As with other flags, the last one wins."""
    return {who: _read_secret(path, strip) for who, path in dict(map(_who_and_file, values)).items()}


def _who_and_file(value: str) -> tuple[str, Path]:
    """Split `[WHO=]FILE`. Both parts may hold `=`, so the longest name of an existing file wins."""
    splits = [(value[:at], value[at + 1 :]) for at, char in enumerate(value) if char == "=" and at]
    for who, name in [("", value), *splits]:
        # A shell may leave the `~` after `=` as it is. `Path.expanduser` raises on an unknown user.
        for each in (name, os.path.expanduser(name)):  # noqa: PTH111
            if os.access(each, os.F_OK):
                return who, Path(each)
    also = f" or {splits[0][1]}" if splits else ""
    raise CaptureError(f"cannot read {value}{also}: No such file or directory")


def _read_secret(path: Path, strip: str | None) -> str:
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
