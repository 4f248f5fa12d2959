"""`--help` of the commands that have many flags."""

import re
import shlex

import click
import pytest

from edge.cli.help_groups import GROUPS, OTHER, GroupedCommand
from edge.cli.main import main
from tests.commands import options

NAMES = ("serve", "authz", "demo", "mitm", "doctor")


def command_named(name):
    return main.get_command(click.Context(main), name)


def help_of(command):
    return command.get_help(click.Context(command, info_name=command.name, terminal_width=78))


def shown(command):
    """Each group's title, with the flags below it."""
    sections = re.findall(r"(?m)^(\S.*):\n((?: .*\n?)+)", help_of(command))
    return {title: re.findall(r"(?m)^  (--[\w-]+)", rows) for title, rows in sections}


def flags_of(command):
    return [option.opts[0] for option in options(command)]


@pytest.mark.parametrize("name", NAMES)
def test_every_flag_is_in_exactly_one_group(name):
    command = command_named(name)
    groups = shown(command)
    assert groups.pop(OTHER) == ["--help"]
    assert sorted(flag for flags in groups.values() for flag in flags) == sorted(flags_of(command))


@pytest.mark.parametrize("name", NAMES)
def test_a_commands_own_groups_come_first_and_name_only_its_flags(name):
    command = command_named(name)
    own = [(title, flags.split()) for title, flags in command.groups.items()]
    assert list(shown(command).items())[: len(own)] == own


def test_the_shared_groups_name_only_real_flags_and_each_once():
    listed = " ".join(GROUPS.values()).split()
    assert len(listed) == len(set(listed))
    assert set(listed) <= {flag for name in NAMES for flag in flags_of(command_named(name))}


def test_a_flag_with_no_group_is_still_shown():
    command = GroupedCommand("new", params=[click.Option(["--new"]), click.Option(["--port"])], groups={})
    assert shown(command) == {"Network": ["--port"], OTHER: ["--new", "--help"]}


@pytest.mark.parametrize("name", NAMES)
def test_the_help_fits_80_columns(name):
    assert [line for line in help_of(command_named(name)).splitlines() if len(line) > 80] == []


@pytest.mark.parametrize("name", ["serve", "authz", "mitm", "doctor"])
def test_the_examples_parse(name):
    command = command_named(name)
    examples = re.findall(
        rf"(?m)^ +(?:\w+=\S+ )?hwlab-edge {name} (.*)", help_of(command).replace("\\\n", "")
    )
    assert examples
    for example in examples:
        assert command.make_context(name, shlex.split(example)).args == []
