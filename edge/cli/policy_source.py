"""Reads a policy or test file named on the command line: a path, or a git object such as main:policy.yaml."""

import os
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from edge.policies import Policy, PolicyError, Problem, parse_policy
from edge.policies.file.values import parse_client_address
from edge.policies.file.yamltree import POLICY_FILE_LIMITS, read_bytes

Command = TypeVar("Command", bound=Callable[..., Any])


def open_policy(name: str) -> Policy:
    return parse_policy(read_source(name), name)


def read_source(name: str) -> bytes:
    """Read a file or a git object. Raises PolicyError, also if both have this name.

    Otherwise a pull request could add a file named `main:policy.yaml`, and be compared with itself.
    """
    if ":" not in name:
        return read_bytes(Path(name))
    if not os.path.lexists(name):
        return _git_object(name)
    try:
        _git_object(name)
    except PolicyError:
        return read_bytes(Path(name))
    message = "both a file and a git object have this name; remove the file, or put ./ before its name"
    raise PolicyError([Problem(name, 1, 1, message)])


def _git_object(name: str) -> bytes:
    command = ["git", "cat-file", "blob", "--end-of-options", name]
    try:
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as git:
            assert git.stdout and git.stderr
            data = git.stdout.read(POLICY_FILE_LIMITS.size + 1)
            git.stdout.close()  # if the object is too large, closing the pipe stops git
            reason = git.stderr.read().decode(errors="replace").strip().partition("\n")[0]
        if git.returncode == 0 or len(data) > POLICY_FILE_LIMITS.size:
            return data
    except OSError as error:
        reason = f"git did not start: {error.strerror}"
    message = f"there is no such file, and no such git object ({reason.removeprefix('fatal: ')})"
    raise PolicyError([Problem(name, 1, 1, message)])


def from_option(help_text: str) -> Callable[[Command], Command]:
    """`--from ADDRESS`, for the commands that decide on a request with no connection."""
    return click.option("--from", "address", metavar="ADDRESS", type=parse_client_address, help=help_text)
