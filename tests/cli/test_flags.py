"""Flags and mitmproxy options, as they are derived from a settings model."""

from typing import Annotated

import click
import pytest
from click.testing import CliRunner
from pydantic import BeforeValidator

from edge.cli import flags
from edge.mitm import options
from edge.pages.settings import PageSettings
from tests import launch


class Model(PageSettings):
    named: Annotated[dict[str, str], BeforeValidator(lambda items: dict(i.split("=") for i in items))] = {}  # noqa: RUF012
    globs: tuple[str, ...] = ("default",)


@pytest.fixture
def parse(monkeypatch):
    monkeypatch.setattr(flags, "FLAGS", flags.FLAGS | {"named": ("A=B", ""), "globs": ("GLOB", "")})

    @click.command()
    @flags.settings_flags(Model)
    def command(**values):
        return flags.make_settings(Model, values)

    def run(*arguments, **env):
        arguments = ["--upstream", "http://127.0.0.1:9", *arguments]
        result = CliRunner().invoke(
            command, arguments, env=env, standalone_mode=False, catch_exceptions=False
        )
        return result.return_value

    return run


def test_a_tuple_or_a_dict_is_repeatable(parse):
    settings = parse("--named", "a=1", "--named", "b=2", "--globs", "x y", "--globs", "{a,b}")
    assert (settings.named, settings.globs) == ({"a": "1", "b": "2"}, ("x y", "{a,b}"))


def test_a_repeatable_flag_that_is_not_given_keeps_its_default(parse):
    assert parse().globs == ("default",)


def test_a_variable_holds_several_values(parse):
    settings = parse(HWLAB_EDGE_NAMED="a=1 b=2", HWLAB_EDGE_TRUSTED_PROXY="10.0.0.0/8,::1 127.0.0.1")
    assert (settings.named, len(settings.trusted_proxy)) == ({"a": "1", "b": "2"}, 3)


def test_a_dict_becomes_one_mitmproxy_option_for_each_item(parse, monkeypatch):
    monkeypatch.setattr(options, "NAMES", ("named", "globs"))
    settings = parse("--named", "a=1", "--named", "b=2", "--globs", "x")
    assert options.as_options(settings) == ["hwlab_named=a=1", "hwlab_named=b=2", "hwlab_globs=x"]


@pytest.mark.parametrize("value,want", [("the lab, v2", "the lab, v2"), ("web\ncli\n", ("web", "cli"))])
def test_the_audience_variable_is_not_split_at_spaces_or_commas(parse, value, want):
    assert parse("--jwt-secret-file", "s", HWLAB_EDGE_JWT_AUDIENCE=value).jwt_audience == want


def test_a_switch_may_come_from_its_variable(parse):
    assert parse("--jwt-secret-file", "s", HWLAB_EDGE_JWT_BEARER="true").jwt_bearer


REPEATS = {
    "serve": ("hwlab-edge serve --revision s3cret --revision=s3cret --help", ["--revision"]),
    "a subcommand": ("hwlab-edge policy check --format json --format text --help", ["--format"]),
    "two spellings": ("hwlab-edge redact a -o s3cret --output s3cret --help", ["--output"]),
    "hwlab-cli": ("hwlab-cli -p s3cret --prompt s3cret --help", ["--prompt"]),
    "repeatable": ("hwlab-edge serve --key-scheme a --key-scheme b --jwt-bearer --jwt-bearer --help", []),
    "a value like a flag": ("hwlab-edge serve --revision --revision --help", []),
}


@pytest.mark.parametrize("line,want", REPEATS.values(), ids=REPEATS)
def test_a_flag_that_takes_one_value_draws_a_warning_if_given_twice(line, want):
    program, *arguments = line.split()
    (done := launch.run([launch.PROGRAMS / program, *arguments])).check_returncode()
    assert [warning.split()[1] for warning in done.stderr.splitlines()] == want
    assert "s3cret" not in done.stderr


def test_the_last_value_wins(parse):
    assert parse("--revision", "a", "--revision", "b").revision == "b"
