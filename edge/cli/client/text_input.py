"""Reads the user's text from an argument, a file or standard input, and checks that it is UTF-8."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from edge.cli.client.terminal.printing import print_stderr
from edge.client.errors import ClientError

# The shipped policy's limit on a request's body.
MAX_TEXT_BYTES = 1024 * 1024

F = TypeVar("F", bound=Callable[..., Any])


def message_options(command: F) -> F:
    from_file = click.option("--message-file", metavar="FILE", help="Read the message from a UTF-8 file.")
    typed = click.option(
        "-m", "--message", metavar="TEXT", help="The message. Give - to read standard input."
    )
    return typed(from_file(command))


def read_message(message: str | None, message_file: str | None) -> str:
    if message is not None and message_file is not None:
        raise click.UsageError("Give --message or --message-file, not both.")
    if "-" in (message, message_file) and sys.stdin.isatty():
        print_stderr("Type the message, and end it with Ctrl-D.")
    if message_file is not None:
        text = read_file(message_file)
    elif message is None:
        raise ClientError("message_required", "Give --message TEXT, --message-file FILE or --message -.")
    else:
        text = read_file("-") if message == "-" else decode_argument(message)
    if not text.strip():
        raise ClientError("message_required", "The message is empty.")
    return text.lstrip("\n").rstrip()


def decode_argument(text: str) -> str:
    """Decode an argument as UTF-8. In an ASCII locale, Python gives non-ASCII bytes as surrogate escapes."""
    return _decode(text.encode("utf-8", "surrogateescape"), "The argument")


def read_file(name: str) -> str:
    source = "Standard input" if name == "-" else name
    try:
        if name == "-":
            data = sys.stdin.buffer.read(MAX_TEXT_BYTES + 1)
        else:
            with Path(name).open("rb") as file:
                data = file.read(MAX_TEXT_BYTES + 1)
    except OSError as error:
        raise ClientError("input_unreadable", f"Cannot read {source}: {error.strerror}.") from error
    return _decode(data, source)


def _decode(data: bytes, source: str) -> str:
    if len(data) > MAX_TEXT_BYTES:
        raise ClientError("input_too_large", f"{source} is larger than {MAX_TEXT_BYTES >> 20} MiB.")
    advice = f"{source} is not UTF-8 text; it may be GBK, UTF-16 or binary. Save it as UTF-8."
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise ClientError("input_not_utf8", advice) from error
    if "\0" in text:
        raise ClientError("input_not_utf8", advice)
    return text.replace("\r\n", "\n").replace("\r", "\n")
