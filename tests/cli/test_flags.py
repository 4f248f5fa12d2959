"""Flags and mitmproxy options, as they are derived from a settings model."""

from typing import Annotated

import click
import pytest
from click.testing import CliRunner
from pydantic import BeforeValidator

from edge.cli import flags
from edge.mitm import options
from edge.pages.settings import PageSettings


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
