"""The two commands' trees, as click declares them."""

import click

from edge.cli.client.root import root as client
from edge.cli.main import main as edge

PROGRAMS = {"hwlab-edge": edge, "hwlab-cli": client}


def walk(name, command):
    """Each command with its full name, such as `hwlab-edge policy diff`."""
    yield name, command
    if isinstance(command, click.Group):
        context = click.Context(command)
        for word in command.list_commands(context):
            yield from walk(f"{name} {word}", command.get_command(context, word))


def commands():
    return {name: command for program in PROGRAMS.items() for name, command in walk(*program)}


def options(command):
    return [each for each in command.params if isinstance(each, click.Option)]
