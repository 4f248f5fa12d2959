"""Parses only selected keys of a large JSON or YAML file. The rest is checked for syntax and dropped.

`json.loads` and `yaml.load` build the whole tree, which can take 30 times the size of the file in memory. The
hooks of `json` do not receive an object's position in the tree, so they cannot choose what to keep. This
module therefore parses the few levels that are kept, and uses `json` to skip everything else. For YAML, it
reads libyaml's parser events.
"""

import json
import re
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from typing import Any

import yaml

from edge.policies.core.problems import PolicyError, Problem, quoted
from edge.policies.file.yamltree import (
    FORBIDDEN,
    TOO_DEEP,
    WIDE_SPACE,
    explain_syntax_errors,
    find_typos,
    scalar_value,
)

MAX_DEPTH = 100
MAX_JSON_VALUES = 3_000_000
MAX_YAML_VALUES = 2_000_000  # keys included
MAX_KEPT = 500_000  # with aliases expanded; every 100 characters of YAML text count as one more
MAX_TAG_DIRECTIVES = 100

_TOO_MANY = "the file holds more than the limit of {:,} values"
_TOO_MANY_KEPT = f"paths, servers and anchors hold more than the limit of {MAX_KEPT:,} values"
_SPACE = re.compile(r"[ \t\r\n]*")
_SEPARATOR = re.compile(r"[ \t\r\n]*([,:]?)[ \t\r\n]*")
_CLOSING = {"{": "}", "[": "]"}


class _Keep(Enum):
    """Which keys of a mapping are kept: those in the `KeyFilter`, or all. A list's items inherit this."""

    NAMED = auto()
    ALL = auto()


class KeyFilter:
    """The keys to keep. A key matches in any letter case and at any depth, if its parent keys are kept.

    `maps` are keys such as `paths`, whose own keys are chosen by the file's author and so are all kept.
    """

    def __init__(self, fields: Iterable[str], maps: Iterable[str]) -> None:
        self._keys = {key.upper(): _Keep.NAMED for key in fields} | {key.upper(): _Keep.ALL for key in maps}

    def below(self, key: str, keep: _Keep) -> _Keep | None:
        """What to keep of this key's value. None means that the value is dropped."""
        return self._keys.get(key.upper(), _Keep.NAMED if keep is _Keep.ALL else None)


def parse_selected_keys(text: str, name: str, key_filter: KeyFilter) -> Any:
    """Parse JSON or YAML into plain data that has only the selected keys. Raises PolicyError."""
    if re.match(r'\s*(?:\{\s*["/]|//|/\*)', text):
        return _JsonReader(text, name, key_filter).document()
    return _YamlReader(text, name, key_filter).document()


class _JsonReader:
    def __init__(self, text: str, name: str, key_filter: KeyFilter) -> None:
        self._text = text
        self._name = name
        self._key_filter = key_filter
        self._kept = 0
        # Keep integers as text, because Python refuses to convert very long ones.
        self._scalar = json.JSONDecoder(parse_int=str).raw_decode
        # For dropped values: replace each object with a bool as soon as it is parsed, to free its memory.
        self._skip = json.JSONDecoder(parse_int=bool, object_hook=bool).raw_decode

    def document(self) -> Any:
        # An upper bound that needs no parsing: each nested value follows a comma or an opening bracket.
        if sum(map(self._text.count, ",[{")) > MAX_JSON_VALUES:
            raise self._error(0, _TOO_MANY.format(MAX_JSON_VALUES) + ", counted by commas and brackets")
        try:
            data, end = self._value(self._after_space(0), 1, _Keep.NAMED)
            if (end := self._after_space(end)) < len(self._text):
                raise json.JSONDecodeError("Extra data", self._text, end)
        except json.JSONDecodeError as error:
            raise self._error(
                error.pos, f"not valid JSON: {self._typo_hint(error.pos) or error.msg}"
            ) from None
        except RecursionError:
            raise self._error(0, "the JSON is nested too deeply") from None
        return data

    def _value(self, at: int, depth: int, keep: _Keep) -> tuple[Any, int]:
        """Return the value that starts at index `at`, and the index of its end."""
        text = self._text
        if depth > MAX_DEPTH:
            raise self._error(at, f"the JSON is nested too deeply: the limit is {MAX_DEPTH} levels")
        if (closing := _CLOSING.get(text[at : at + 1])) is None:
            return self._scalar(text, at)
        data: Any = {} if closing == "}" else []
        at = self._after_space(at + 1)
        more = not text.startswith(closing, at)
        while more:
            if closing == "}":
                at = self._member(data, at, depth, keep)
            else:
                item, at = self._value(at, depth + 1, keep)
                self._count_kept(at)
                data.append(item)
            separator = _SEPARATOR.match(text, at)
            assert separator
            more = separator[1] == ","
            at = separator.end() if more else separator.start(1)
        if not text.startswith(closing, at):
            raise json.JSONDecodeError("Expecting ',' delimiter", text, at)
        return data, at + 1

    def _member(self, mapping: dict[str, Any], at: int, depth: int, keep: _Keep) -> int:
        text = self._text
        if not text.startswith('"', at):
            raise json.JSONDecodeError("Expecting property name enclosed in double quotes", text, at)
        key, end = self._scalar(text, at)
        separator = _SEPARATOR.match(text, end)
        assert separator
        if separator[1] != ":":
            raise json.JSONDecodeError("Expecting ':' delimiter", text, separator.start(1))
        if not (below := self._key_filter.below(key, keep)):
            return self._skip(text, separator.end())[1]
        # JSON keeps the last of two equal keys, which would hide the operations of the first.
        if key in mapping and key.startswith("/"):
            raise self._error(at, f"the path {quoted(key)} is listed twice; merge the two")
        self._count_kept(at)
        mapping[key], end = self._value(separator.end(), depth + 1, below)
        return end

    def _after_space(self, at: int) -> int:
        space = _SPACE.match(self._text, at)
        assert space
        return space.end()

    def _count_kept(self, at: int) -> None:
        self._kept += 1
        if self._kept > MAX_KEPT:
            raise self._error(at, _TOO_MANY_KEPT)

    def _typo_hint(self, at: int) -> str | None:
        if self._text.startswith(("//", "/*", "#"), at):
            return "it allows no comments"
        if self._text.startswith(("}", "]"), at) and self._text[:at].rstrip().endswith(","):
            return "remove the comma before this bracket"
        return None

    def _error(self, at: int, message: str) -> PolicyError:
        position = json.JSONDecodeError(message, self._text, at)
        return PolicyError([Problem(self._name, position.lineno, position.colno, message)])


class _SanitizedStream:
    """A file-like object for libyaml. It replaces the characters that libyaml refuses with U+FFFD.

    Tools that generate OpenAPI documents leave such characters in descriptions.
    """

    def __init__(self, text: str) -> None:
        self._text = text
        self._at = 0

    def read(self, size: int = 2**14) -> str:
        self._at += size
        return FORBIDDEN.sub("\ufffd", self._text[self._at - size : self._at])


class _YamlReader:
    def __init__(self, text: str, name: str, key_filter: KeyFilter) -> None:
        self._text = text
        self._name = name
        self._key_filter = key_filter
        self._events: Iterator[Any] = iter(yaml.CSafeLoader(_SanitizedStream(text)).get_event, None)
        self._anchors: dict[str, tuple[Any, int]] = {}  # the data, and how many values it holds
        self._values = 0
        self._kept = 0

    def document(self) -> Any:
        # libyaml compares each %TAG directive with all earlier ones, which takes quadratic time.
        if self._text.count("\n%TAG") + self._text.count("\r%TAG") > MAX_TAG_DIRECTIVES:
            message = f"the file holds more than the limit of {MAX_TAG_DIRECTIVES} %TAG directives"
            raise PolicyError([Problem(self._name, 1, 1, message)])
        root = None
        with explain_syntax_errors(self._text, self._name, MAX_DEPTH):
            for event in self._events:
                if not isinstance(event, yaml.NodeEvent):
                    continue
                if (data := self._value(event, 1, _Keep.NAMED)) is not None:
                    if root is not None:
                        raise self._error(event, "a second YAML document starts here; a file holds one")
                    root = data
        if isinstance(root, str) and (typos := find_typos(self._text, self._name)):
            raise PolicyError(typos)
        return root

    def _value(self, event: Any, depth: int, keep: _Keep | None) -> Any:
        if depth > MAX_DEPTH:
            raise self._error(event, TOO_DEEP.format(MAX_DEPTH))
        # Count the tag's length too, because a %TAG directive can expand each short tag into a long one.
        self._values += 1 + len(getattr(event, "tag", None) or "") // 100
        if self._values > MAX_YAML_VALUES:
            raise self._error(event, _TOO_MANY.format(MAX_YAML_VALUES))
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event, keep)
        if event.anchor is None:
            return self._content(event, depth, keep)
        # Keep all keys of an anchored value: a later alias may use it anywhere, even as one of the `maps`.
        before = self._kept
        data = self._content(event, depth, _Keep.ALL)
        self._anchors[event.anchor] = data, self._kept - before
        self._count_kept(event, 1)
        return data

    def _alias(self, event: Any, keep: _Keep | None) -> Any:
        if event.anchor not in self._anchors:
            message = f"no finished anchor named {quoted(event.anchor)} comes before this alias"
            raise self._error(event, message)
        data, value_count = self._anchors[event.anchor]
        if keep:
            self._count_kept(event, value_count)
        return data

    def _content(self, event: Any, depth: int, keep: _Keep | None) -> Any:
        if keep is None:
            if not isinstance(event, yaml.ScalarEvent):
                for item in self._items():
                    self._value(item, depth + 1, None)
            return None
        if isinstance(event, yaml.ScalarEvent):
            self._count_kept(event, len(event.value) // 100)
            return scalar_value(event)
        if isinstance(event, yaml.MappingStartEvent):
            return self._mapping(depth, keep)
        items = []
        for item in self._items():
            self._count_kept(item, 1)
            items.append(self._value(item, depth + 1, keep))
        return items

    def _items(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _mapping(self, depth: int, keep: _Keep) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        lines: dict[str, int] = {}
        for event in self._items():
            key = self._key(event, depth + 1)
            below = keep if key == "<<" else self._key_filter.below(key, keep)
            value = self._value(next(self._events), depth + 1, below)
            if not below:
                continue
            if key in mapping:
                message = f"duplicate key {quoted(key)}, first on line {lines[key]}; keep one"
                raise self._error(event, message)
            if key == "<<":
                value = value if isinstance(value, list) else [value]
                if not all(isinstance(source, dict) for source in value):
                    raise self._error(event, "<< takes a mapping, or a list of mappings")
            self._count_kept(event, 1)
            mapping[key], lines[key] = value, event.start_mark.line + 1
        for source in mapping.pop("<<", ()):
            for key, value in source.items():
                mapping.setdefault(key, value)
        return mapping

    def _key(self, event: Any, depth: int) -> str:
        key = self._value(event, depth, _Keep.NAMED)
        if isinstance(key, list | dict):
            raise self._error(event, "a key must be text; put quotes around a value that starts with {")
        if str(key).startswith(("\u3000", "\xa0")):
            raise self._error(event, WIDE_SPACE)
        return str(key)

    def _count_kept(self, event: Any, values: int) -> None:
        self._kept += values
        if self._kept > MAX_KEPT:
            raise self._error(event, f"{_TOO_MANY_KEPT}, with aliases expanded")

    def _error(self, event: Any, message: str) -> PolicyError:
        mark = event.start_mark
        return PolicyError([Problem(self._name, mark.line + 1, mark.column + 1, message)])
