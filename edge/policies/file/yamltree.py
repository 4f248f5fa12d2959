"""Parses YAML into a tree of plain data with line numbers, within limits on size and depth.

libyaml supplies only the parser events, and this module builds the tree, for two reasons. The limits must be
checked while reading, before a YAML bomb (a small file that expands hugely) has used much memory. And scalars
must follow YAML 1.2, where `off` and `1:30` are text.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple
from urllib.parse import unquote

import yaml

from edge.policies.core.problems import PolicyError, Problem, quoted


class FileLimits(NamedTuple):
    size: int = 2**20
    depth: int = 20
    values: int = 100_000  # with aliases expanded; every 100 characters of text count as one more


POLICY_FILE_LIMITS = FileLimits()

_KEYWORDS: dict[str, object] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}").fullmatch
_TAG = re.compile(r"^%TAG .*|!\S*", re.MULTILINE)
# Characters that YAML forbids, and three (U+0085, U+2028, U+2029) that libyaml treats as line breaks although
# a reviewer sees no line break there.
FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")
TOO_DEEP = "nesting is deeper than the limit of {} levels"
WIDE_SPACE = "this is a full-width or no-break space; type an ASCII space"
# A regular expression for each common typing mistake, with its message. Group 1 marks the position.
_TYPOS = {
    r"^ *(\t)[ \t]*[^\s#]": "this line is indented with a tab; YAML needs spaces",
    r"^[ -]*[\w<]+ ?(：)": "this is a full-width colon (：); type an ASCII colon and a space",
    r"^[ -]*(?:\w+:)?([\u3000\xa0])": WIDE_SPACE,
    r"^[ -]*[a-z_]+(:)[^\s/]": "a colon needs a space after it",
    r"^[ -]*\w+: +[^\s\"'{\[|>&#][^#\n]{0,2000}?(:)(?: |\r?$)": "text with a colon in it needs quotes",
    r"^[ -]*\w+: +\[?(\*)(?![\w-])": "a bare * starts a YAML alias; there is no wildcard, so name each value",
    r"^(```)": "this is a Markdown code fence; remove the line",
    r"^(<{7}) ": "this is a merge conflict's marker; finish the merge",
    r"^[^#{\n]*\{[^#\n]{0,200}?: (/[^\s,{\"']{0,200}\{)": "inside {...}, a path with braces needs quotes",
}


class YamlNode:
    """A value and its position in the file.

    This is not a dataclass: a file may have 100,000 nodes, and most need only the class-level defaults.
    """

    data: Any = None
    value_count = 1
    height = 0
    children: Mapping[str | int, "YamlNode"] = MappingProxyType({})
    keys: Mapping[str | int, "YamlNode"] = MappingProxyType({})

    def __init__(self, line: int, column: int) -> None:
        self.line = line
        self.column = column

    def find(self, path: Sequence[str | int], *, key: bool = False) -> "YamlNode":
        """The node of the value (or of its key) at `path`, or else its closest existing ancestor."""
        node = self
        for depth, step in enumerate(path, 1):
            if step not in node.children:
                break
            node = node.keys[step] if key and depth == len(path) else node.children[step]
        return node


@dataclass(slots=True)
class YamlDocument:
    name: str
    root: YamlNode
    problems: list[Problem]

    def add_problem(self, node: YamlNode, message: str) -> None:
        self.problems.append(Problem(self.name, node.line, node.column, message))


def read_bytes(path: Path, limits: FileLimits = POLICY_FILE_LIMITS) -> bytes:
    """Read at most one byte more than the size limit, so that a huge file is never read in full."""
    try:
        with path.open("rb") as file:
            return file.read(limits.size + 1)
    except OSError as error:
        raise PolicyError([Problem(str(path), 1, 1, f"cannot read the file: {error.strerror}")]) from None


def read_text(data: bytes, name: str, limits: FileLimits = POLICY_FILE_LIMITS) -> str:
    if len(data) > limits.size:
        raise PolicyError(
            [Problem(name, 1, 1, f"the file is larger than the limit of {limits.size >> 20} MiB")]
        )
    try:
        return data.decode(json.detect_encoding(data))  # JSON and YAML allow the same encodings
    except UnicodeDecodeError as error:
        before = error.object[: error.start].decode(error.encoding, "replace")
        message = f"the file is not {error.encoding.upper()} (was it saved as GBK?); save it as UTF-8"
        raise PolicyError([_at_end_of(before, name, message)]) from None


def read_yaml(text: str, name: str) -> YamlDocument:
    """Raises PolicyError if no tree can be built. Other problems are added to the document's `problems`."""
    if found := FORBIDDEN.search(text):
        message = f"the invisible character U+{ord(found[0]):04X} is not allowed; remove it"
        raise PolicyError([_at_end_of(text[: found.start()], name, message)])
    with explain_syntax_errors(text, name, POLICY_FILE_LIMITS.depth):
        document = _TreeBuilder(name, yaml.parse(text, yaml.CSafeLoader)).document()
    if isinstance(document.root.data, str) and (typos := find_typos(text, name)):
        raise PolicyError(typos)
    return document


@contextmanager
def explain_syntax_errors(text: str, name: str, depth: int) -> Iterator[None]:
    """Turns libyaml's errors into PolicyError."""
    try:
        yield
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        line, column = (mark.line + 1, mark.column + 1) if mark else (1, 1)
        if "nesting depth" in str(error.problem):  # libyaml reads ahead, and can reach its own limit first
            raise PolicyError([Problem(name, line, column, TOO_DEEP.format(depth))]) from None
        context = f" ({error.context}, line {error.context_mark.line + 1})" if error.context_mark else ""
        hint = "; check this line's indentation" if "parsing a block" in str(error.context) else ""
        syntax = Problem(name, line, column, f"not valid YAML: {error.problem}{context}{hint}")
        typos = find_typos(text, name)
        explained = any(line - 2 <= typo.line <= line for typo in typos)
        raise PolicyError(typos if explained else [syntax, *typos]) from None
    except UnicodeDecodeError:
        # libyaml lets some invalid UTF-8 through in the %-escapes of a tag. This error has no position.
        at = next((tag.start() for tag in _TAG.finditer(text) if "\ufffd" in unquote(tag[0])), 0)
        message = "not valid YAML: this tag has %-escapes that are not UTF-8; remove it"
        raise PolicyError([_at_end_of(text[:at], name, message)]) from None


def scalar_value(event: yaml.ScalarEvent) -> object:
    text = event.value
    if event.style or event.tag:
        return text
    return int(text) if _INTEGER(text) else _KEYWORDS.get(text, text)


def _at_end_of(text: str, name: str, message: str) -> Problem:
    return Problem(name, text.count("\n") + 1, len(text) - text.rfind("\n"), message)


def find_typos(text: str, name: str) -> list[Problem]:
    """Find common typing mistakes. libyaml's own errors for them are unclear and often name another line."""
    return [
        _at_end_of(text[: found.start(1)], name, message)
        for typo, message in _TYPOS.items()
        for _, found in zip(range(20), re.finditer(typo, text, re.MULTILINE), strict=False)
    ]


class _TreeBuilder:
    def __init__(self, name: str, events: Iterator[Any]) -> None:
        self._document = YamlDocument(name, YamlNode(1, 1), [])
        self._events = events
        self._anchors: dict[str, YamlNode] = {}
        self._values = 0

    def document(self) -> YamlDocument:
        roots = []
        for event in self._events:
            if isinstance(event, yaml.NodeEvent) and (node := self._node(event, 1)).data is not None:
                roots.append(node)
        if len(roots) > 1:
            raise self._fatal(roots[1], "a second YAML document starts here; a file holds one")
        self._document.root = roots[0] if roots else self._document.root
        return self._document

    def _fatal(self, node: YamlNode, message: str) -> PolicyError:
        return PolicyError([Problem(self._document.name, node.line, node.column, message)])

    def _count(self, node: YamlNode, value_count: int) -> None:
        self._values += value_count
        if self._values > POLICY_FILE_LIMITS.values:
            limit = f"{POLICY_FILE_LIMITS.values:,} values, with aliases expanded"
            raise self._fatal(node, f"the file holds more than the limit of {limit}")

    def _check_depth(self, node: YamlNode, depth: int) -> None:
        if depth > POLICY_FILE_LIMITS.depth:
            raise self._fatal(node, TOO_DEEP.format(POLICY_FILE_LIMITS.depth))

    def _node(self, event: Any, depth: int) -> YamlNode:
        mark = event.start_mark
        node = YamlNode(mark.line + 1, mark.column + 1)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._fatal(
                    node, f"no finished anchor named {quoted(event.anchor)} comes before this alias"
                )
            target = self._anchors[str(event.anchor)]
            self._count(node, target.value_count)
            self._check_depth(node, depth + target.height)
            return target
        if event.tag not in (None, "tag:yaml.org,2002:str"):
            raise self._fatal(node, f"tags such as {quoted(event.tag)} are not supported; remove it")
        self._check_depth(node, depth)
        before = self._values
        if isinstance(event, yaml.ScalarEvent):
            self._count(node, 1 + len(event.value) // 100)
            node.data = scalar_value(event)
        else:
            self._count(node, 1)
            (self._sequence if isinstance(event, yaml.SequenceStartEvent) else self._mapping)(node, depth)
            node.height = 1 + max((child.height for child in node.children.values()), default=0)
        node.value_count = self._values - before
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _items(self, depth: int) -> Iterator[YamlNode]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield self._node(event, depth + 1)

    def _sequence(self, node: YamlNode, depth: int) -> None:
        node.children = dict(enumerate(self._items(depth)))
        node.data = [child.data for child in node.children.values()]

    def _mapping(self, node: YamlNode, depth: int) -> None:
        keys: dict[str | int, YamlNode] = {}
        children: dict[str | int, YamlNode] = {}
        items = self._items(depth)
        for key, value in zip(items, items, strict=True):
            if isinstance(key.data, list | dict):
                self._document.add_problem(
                    key, "a key must be text; put quotes around a value that starts with {"
                )
            elif (name := str(key.data)).startswith(("\u3000", "\xa0")):
                self._document.add_problem(key, WIDE_SPACE)
            elif name in keys:
                # If the first key of a list item appears again, the likely cause is a missing dash before the
                # next item.
                fix = "keep one" + ", or put a dash before a new item" * (
                    depth > 1 and name == next(iter(keys))
                )
                first = keys[name].line
                self._document.add_problem(key, f"duplicate key {quoted(name)}, first on line {first}; {fix}")
            else:
                keys[name], children[name] = key, value
        if merged := children.pop("<<", None):
            for source in merged.children.values() if isinstance(merged.data, list) else [merged]:
                if not isinstance(source.data, dict):
                    self._document.add_problem(keys["<<"], "<< takes a mapping, or a list of mappings")
                    continue
                for name_there, child in source.children.items():
                    keys.setdefault(name_there, source.keys[name_there])
                    children.setdefault(name_there, child)
        node.keys, node.children = keys, children
        node.data = {name: child.data for name, child in children.items()}
