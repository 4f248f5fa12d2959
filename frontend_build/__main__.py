"""`python -m frontend_build check | build | doctor`"""

import json
import textwrap
from pathlib import Path

import click

from frontend_build.bundle import build_files, write_files
from frontend_build.check import run_check
from frontend_build.doctor import diagnose
from frontend_build.project import BuildError, Project

PROJECT = Project(Path(__file__).resolve().parent.parent)


@click.group()
def main() -> None:
    """Build and check the workbench and the core that it shares with the CLI."""


@main.command()
def build() -> None:
    """Write static/ and edge/client/core.js from the source."""
    try:
        files = build_files(PROJECT)
    except BuildError as error:
        raise click.ClickException(str(error)) from None
    write_files(PROJECT, files)
    for name, content in files.items():
        click.echo(f"{len(content):>9,}  {name}")


@main.command()
def check() -> None:
    """Check types, run the tests, build into a temporary folder, and compare with what is committed."""
    failed = False
    for stage in run_check(PROJECT):
        heading = f"{'ok' if stage.ok else 'FAIL':<5}{stage.name:<10}{stage.seconds:5.1f} s"
        click.echo(
            heading + (f"  {stage.detail}" if stage.ok else "\n" + textwrap.indent(stage.detail, "    "))
        )
        failed |= not stage.ok
    raise SystemExit(int(failed))


@main.command()
@click.option("--url", help="Also open the workbench at this URL, and check its sign-in and layout.")
@click.option(
    "--timeout-ms",
    type=click.IntRange(min=1),
    default=15_000,
    show_default=True,
    help="The timeout for loading the page, and for its sign-in check.",
)
def doctor(url: str | None, timeout_ms: int) -> None:
    """Report, as JSON, which Chromium the browser tests use and whether it works."""
    report = diagnose(url, timeout_ms)
    click.echo(json.dumps(report, indent=2, ensure_ascii=False))
    raise SystemExit(0 if report["ok"] else 1)


if __name__ == "__main__":
    main(prog_name="python -m frontend_build")
