"""The options and the printing that the `hwlab-edge policy` commands share."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import NoReturn

import click

from edge.cli.policy_source import Command
from edge.escaping import printable
from edge.policies.core.routes import ANONYMOUS
from edge.policies.review.openapi import OpenApiOperation, read_operations

base_path_option = click.option(
    "--base-path", metavar="PATH", help="The path prefix of the operations. Overrides the document's."
)


def open_operations(name: str, base_path: str | None) -> list[OpenApiOperation]:
    if re.match("https?://", name):
        raise click.BadParameter("save the document to a file first, as with curl -o", param_hint="ROUTES")
    return read_operations(Path(name), base_path)


def optional_operations(name: str | None, base_path: str | None) -> list[OpenApiOperation] | None:
    """The operations of `--routes`."""
    if name is None and base_path is not None:
        raise click.UsageError("--base-path describes an OpenAPI document; give one with --routes")
    return None if name is None else open_operations(name, base_path)


def exit_with_error(message: str) -> NoReturn:
    click.echo(message, err=True)
    sys.exit(2)


def format_option(*more: str) -> Callable[[Command], Command]:
    choices = click.Choice(["text", "json", *more], case_sensitive=False)
    return click.option(
        "--format",
        "output_format",
        type=choices,
        default="text",
        show_default=True,
        help="The output format.",
    )


def parse_caller(_: click.Context, __: click.Parameter, name: str | None) -> str | None:
    if name == "":
        raise click.BadParameter("name a role, or anonymous")
    return ANONYMOUS if name and name.lower() == ANONYMOUS else name


def print_lines(lines: Iterable[str]) -> None:
    _write(f"{printable(line)}\n" for line in lines)


def print_json(report: object) -> None:
    _write(chain(json.JSONEncoder(indent=2).iterencode(report), "\n"))


def _write(pieces: Iterator[str]) -> None:
    """Print in batches.

    Joining a whole long report takes several times its size in memory, and `echo` flushes on each call.
    """
    while batch := list(islice(pieces, 1000)):
        click.echo("".join(batch), nl=False)
