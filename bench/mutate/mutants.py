"""The mutants of a file. Only the bodies of functions and methods are mutated, with or without decorators."""

from collections.abc import Iterator
from dataclasses import dataclass
from difflib import unified_diff
from hashlib import sha256
from pathlib import Path
from types import CodeType

import libcst as cst
from libcst.metadata import MetadataWrapper, PositionProvider
from mutmut.mutation.mutators import mutation_operators

# Each string is mutated once already. A change of case mostly hits header names, where it has no effect.
OPERATORS = [each for each in mutation_operators if each[1] not in ("string.lower", "string.upper")]


@dataclass(frozen=True, slots=True)
class Function:
    path: Path
    name: str  # the qualified name
    line: int  # of its first decorator, as in `co_firstlineno`
    source: str  # a method comes inside its class, so that `super()` compiles

    def compile(self, source: str) -> CodeType:
        """The code object of this function in `source`. Nothing is executed."""
        found = [compile(source, self.path.resolve(), "exec")]
        for code in found:  # the loop appends the nested code objects
            found += [each for each in code.co_consts if isinstance(each, CodeType)]
        return next(code for code in found if code.co_qualname == self.name)


@dataclass(frozen=True, slots=True)
class Mutant:
    function: Function
    source: str
    lines: range  # from the start of the statement to the end of the change

    @property
    def id(self) -> str:
        """Stays the same while the function does."""
        return sha256(f"{self.function.path}{self.function.source}{self.source}".encode()).hexdigest()[:12]

    @property
    def change(self) -> list[str]:
        diff = list(unified_diff(self.function.source.splitlines(), self.source.splitlines(), n=0))
        return [f"{line[0]} {line[1:].strip()}" for line in diff[2:] if line[0] in "+-"]


def mutants_of(path: Path) -> Iterator[Mutant]:
    wrapper = MetadataWrapper(cst.parse_module(path.read_text("utf-8")))
    module, positions = wrapper.module, wrapper.resolve(PositionProvider)

    def source_of(owner: cst.ClassDef | None, node: cst.FunctionDef) -> str:
        node = node.with_changes(leading_lines=())
        return module.code_for_node(cst.ClassDef(owner.name, cst.IndentedBlock([node])) if owner else node)

    def walk(node: cst.CSTNode, start: int) -> Iterator[tuple[cst.CSTNode, int]]:
        if not isinstance(node, cst.Annotation):
            start = positions[node].start.line if isinstance(node, cst.BaseStatement) else start
            yield node, start
            for child in node.children:
                yield from walk(child, start)

    for owner, definition in _functions(module):
        name = f"{owner.name.value}.{definition.name.value}" if owner else definition.name.value
        line = positions[definition.decorators[0] if definition.decorators else definition].start.line
        function = Function(path, name, line, source_of(owner, definition))
        seen = {function.source}
        for node, start in walk(definition.body, line):
            for changed in _changes(node):
                source = source_of(owner, definition.deep_replace(node, changed))
                if source not in seen and _compiles(function, source):
                    seen.add(source)
                    yield Mutant(function, source, range(start, positions[node].end.line + 1))


def _functions(module: cst.Module) -> Iterator[tuple[cst.ClassDef | None, cst.FunctionDef]]:
    for node in module.body:
        if isinstance(node, cst.FunctionDef):
            yield None, node
        elif isinstance(node, cst.ClassDef):
            yield from ((node, each) for each in node.body.body if isinstance(each, cst.FunctionDef))


def _changes(node: cst.CSTNode) -> Iterator[cst.CSTNode]:
    for kind, _, operator in OPERATORS:
        if isinstance(node, kind):
            yield from operator(node)


def _compiles(function: Function, source: str) -> bool:
    try:
        function.compile(source)
    except SyntaxError:
        return False
    return True
