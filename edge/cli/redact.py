"""`hwlab-edge redact`."""

from pathlib import Path

import click

from edge.cli.flags import settings_flags
from edge.cli.replay import CaptureFailure, given_names
from edge.logins.settings import CredentialSettings
from edge.traffic import CaptureError
from edge.traffic.redact.file import redact_file

_MAX_LISTED = 10


@click.command()
@click.argument("capture", type=click.Path(path_type=Path))
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path, dir_okay=False),
    metavar="FILE",
    help="Where to write the redacted HAR. [NAME.redacted.har, next to the capture]",
)
@click.option("--force", is_flag=True, help="Overwrite the output file, even if it is CAPTURE itself.")
@settings_flags(CredentialSettings)
def redact(
    capture: Path, output: Path | None, force: bool, cookie_name: str | None, key_scheme: tuple[str, ...]
) -> None:
    """Write a copy of CAPTURE, a HAR or mitmproxy flow file, without its secrets."""
    output = output or capture.parent / f"{capture.stem}.redacted.har"
    try:
        if output.exists() and not output.is_file():
            raise CaptureError(f"cannot write {output}: it is not a regular file")
        if output.exists() and not force:
            raise CaptureError(f"{output} exists; choose another name with -o, or give --force")
        summary = redact_file(capture, output, given_names(cookie_name, key_scheme))
    except CaptureError as error:
        raise CaptureFailure(error) from None
    for entry in summary.broken[:_MAX_LISTED]:
        click.echo(f"Left out entry {entry.number}: {entry.reason}", err=True)
    counts = {
        "entries": summary.entries,
        "values masked": summary.secrets,
        "bodies left out, since they could not be searched": summary.bodies_left_out,
        "entries left out": len(summary.broken),
    }
    click.echo(f"Wrote {click.format_filename(output)}")
    for what, count in counts.items():
        if count or "left out" not in what:
            click.echo(f"  {what}: {count:,}")
    click.echo("Prompts, replies and user names are still in the file. Read it before you share it.")
