"""Everything in promises.txt still exists, and nothing becomes public without a line there.

The public surface is derived from the code, so a new flag, variable, export or attribute fails a test.
"""

import ast
import inspect
import re
import tomllib
from enum import Enum
from fnmatch import fnmatchcase
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules

import pytest
from pydantic import BaseModel

import edge
from edge.mitm.options import NAMES, PREFIX
from edge.policies import SHIPPED_POLICY
from tests.commands import commands, options

ROOT = Path(__file__).parents[1]
PROMISES = Path(__file__).with_name("promises.txt")
CAPTURE = ROOT / "tests/traffic/workbench-visit.har"
# Reachable from a public name, but not promised. `*` matches any text that has no line in promises.txt.
INTERNAL = {
    *(f"edge.server:start({name}=…)" for name in ("upstream", "identity", "recorder")),
    *(f"edge.policies:{name}.*" for name in ("Policy", "Route", "Match", "Decision")),
    "edge.policies:RequestFacts.as_json",
    "edge.devapi:Options.profiles",
    "pytest replay_capture().*",
    # Classes that programs receive, but do not construct.
    *(f"edge.policies:{name}(*" for name in ("Policy", "Route", "Decision", "Problem", "PolicyError")),
    "edge.server:Edge(*",
    *(f"edge.devapi:{name}(*" for name in ("Backend", "Account", "Answer")),
}


def command_lines():
    for name, command in commands().items():
        yield name
        for option in options(command):
            # The options that every level of hwlab-cli takes are listed once, at the top.
            if option.expose_value or " " not in name:
                yield from (f"{name} {flag}" for flag in option.opts)
            if option.envvar:
                yield f"{name} ${option.envvar}"
    yield from (f"mitmproxy {PREFIX}{name}" for name in NAMES)


def variable_lines():
    """The environment variables that the code reads directly, and not through a flag."""
    for file in (ROOT / "edge").rglob("*.py"):
        yield from (f"${name}" for name in re.findall(r'"(HWLAB_[A-Z_]+)"', file.read_text("utf-8")))


def argument_lines(name, function):
    for position, each in enumerate(inspect.signature(function).parameters.values()):
        if each.name != "self":
            where = "" if each.kind is each.KEYWORD_ONLY else f"{position}: "
            yield f"{name}({where}{each.name}{'' if each.default is each.empty else '=…'})"


def attributes(cls):
    """Those that the class defines or annotates, and those that its methods set on `self`."""
    on_self = [
        node.attr
        for node in ast.walk(ast.parse(inspect.getsource(cls)))
        if isinstance(node, ast.Attribute) and ast.unparse(node.value) == "self"
    ]
    names = (
        cls.__members__ if issubclass(cls, Enum) else [*vars(cls), *inspect.get_annotations(cls), *on_self]
    )
    return {name for name in names if not name.startswith("_")}


def object_lines(name, thing):
    yield name
    if inspect.isfunction(thing):
        yield from argument_lines(name, thing)
    elif isinstance(thing, type) and issubclass(thing, BaseModel):
        for field, info in thing.model_fields.items():
            yield f"{name}({field}{'' if info.is_required() else '=…'})"
    elif isinstance(thing, type):
        if "__init__" in vars(thing):
            yield from argument_lines(name, thing)
        for attribute in attributes(thing):
            yield from object_lines(f"{name}.{attribute}", getattr(thing, attribute, None))


def python_lines():
    """A package directly under `edge` is public if it has `__all__`."""
    for found in iter_modules(edge.__path__, "edge."):
        module = import_module(found.name)
        for name in getattr(module, "__all__", ()):
            yield from object_lines(f"{found.name}:{name}", getattr(module, name))


def fixture_lines(request):
    plugins = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["entry-points"][
        "pytest11"
    ]
    for plugin in map(import_module, plugins.values()):
        for name, thing in vars(plugin).items():
            if not name.startswith("_") and getattr(thing, "__module__", None) == plugin.__name__:
                yield from object_lines(f"pytest {name}", request.getfixturevalue(name))
    report = request.getfixturevalue("replay_capture")(CAPTURE, SHIPPED_POLICY)
    yield from (f"pytest replay_capture().{name}" for name in attributes(type(report)))


@pytest.fixture(scope="module")
def surface(request):
    return {*command_lines(), *variable_lines(), *python_lines(), *fixture_lines(request)}


def promised(file=PROMISES):
    return {line for line in file.read_text("utf-8").splitlines() if not line.startswith("#")}


def test_no_released_promise_is_taken_off_the_list():
    released = [promised(file) for file in ROOT.glob("tests/released/*/files/promises.txt")]
    assert released and sorted(set().union(*released) - promised()) == []


def test_every_promise_is_kept(surface):
    assert sorted(promised() - surface) == []


def test_every_public_name_is_a_promise(surface):
    unlisted = sorted(surface - promised())
    assert [line for line in unlisted if not any(fnmatchcase(line, each) for each in INTERNAL)] == []


def test_the_docs_name_every_variable_and_export(surface):
    docs = "".join(page.read_text("utf-8") for page in (ROOT / "docs").glob("*.md"))
    names = [found[1] for line in surface if (found := re.fullmatch(r"(?:\$|pytest |[\w.]+:)(\w+)", line))]
    assert sorted(name for name in names if not re.search(rf"\b{name}\b", docs)) == []
