"""What docs/interfaces.md promises is all there, and nothing becomes public unnoticed."""

import inspect
from dataclasses import fields, is_dataclass
from pathlib import Path
from pkgutil import resolve_name

from pydantic import BaseModel

from edge.mitm.options import NAMES, PREFIX
from tests.commands import commands, options

PROMISES = Path(__file__).with_name("promises.txt")
PYTHON = {
    "edge.server": "start Settings StartError Edge.reload Edge.drain Edge.close",
    "edge.policies": "load_policy parse_policy match decide SHIPPED_POLICY Verdict.FORWARD Verdict.REFUSE "
    "Verdict.LOCAL PolicyError Problem Policy.digest Policy.routes Route.id Decision.verdict Decision.status "
    "Decision.code Decision.route",
    "edge.devapi": "start_backend Backend.close CloudApi CloudApi.handle CloudApi.close Answer Account "
    "Options ModelEndpoint OidcClient BackendError openapi_document",
}
INTERNAL_ARGUMENTS = {"edge.server:start": {"upstream", "identity", "recorder"}}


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


def python_lines(name):
    thing = resolve_name(name)
    yield name
    if isinstance(thing, type) and issubclass(thing, BaseModel):
        for field, info in thing.model_fields.items():
            yield f"{name}({field}{'' if info.is_required() else '=…'})"
    elif is_dataclass(thing):
        yield from (f"{name}.{field.name}" for field in fields(thing))
    elif inspect.isfunction(thing) or (isinstance(thing, type) and not issubclass(thing, Exception)):
        for place, each in enumerate(inspect.signature(thing).parameters.values()):
            if each.name not in {"self", *INTERNAL_ARGUMENTS.get(name, ())}:
                where = "" if each.kind is each.KEYWORD_ONLY else f"{place}: "
                yield f"{name}({where}{each.name}{'' if each.default is each.empty else '=…'})"


def surface():
    names = [f"{module}:{name}" for module, listed in PYTHON.items() for name in listed.split()]
    return {*command_lines(), *(line for name in names for line in python_lines(name))}


def promised():
    return {line for line in PROMISES.read_text("utf-8").splitlines() if not line.startswith("#")}


def test_every_promise_is_kept():
    assert sorted(promised() - surface()) == []


def test_every_public_name_is_a_promise():
    assert sorted(surface() - promised()) == []
