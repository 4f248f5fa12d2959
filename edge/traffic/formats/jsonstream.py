"""Parsing a JSON file one value at a time, so that the file may be larger than memory.

Each value is parsed by the standard `json` module. ijson is not used, for two reasons. It rejects the whole
file at a lone surrogate, which browsers do write, or at a raw control character. And its errors give no line
number and quote the text, secrets included.
"""

import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

# In format version 1, a recorded entry can be as large as its file. So this limit must not be lower than
# `writer.MAX_FILE_BYTES`.
MAX_VALUE_CHARS = 2**30
_READ_CHARS = 2**20
_SPACE = re.compile(r"[ \t\r\n]*")
# The start of a number, a literal such as `true`, or an escape sequence, at the end of the text read so far.
_PARTIAL_TOKEN = re.compile(r"[\w.+\\-]{0,12}\s*")
_REST_OF_NUMBER = re.compile(r"[.eE+-]{0,2}")


class BadJson(Exception):
    pass


class TruncatedJson(BadJson):
    pass


class JsonValueTooLong(Exception):
    pass


class JsonStream:
    def __init__(self, file: TextIO) -> None:
        self._file = file
        self._text = ""
        self._at = 0
        self._lines_passed = 0
        self._decode = json.JSONDecoder(strict=False).raw_decode

    def peek(self) -> str:
        """The next character that is not white space, or "" at the end."""
        while True:
            if space := _SPACE.match(self._text, self._at):
                self._at = space.end()
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, end = self._decode(self._text, self._at)
            except json.JSONDecodeError as error:
                if not (
                    error.msg.startswith("Unterminated") or _PARTIAL_TOKEN.fullmatch(self._text, error.pos)
                ):
                    raise self._error(error.msg.lower(), error.pos) from None
                self._check_length(len(self._text))
                if not self._read_more():
                    raise TruncatedJson from None
            except RecursionError:
                raise self._error("nested too deeply", self._at) from None
            except ValueError:
                raise self._error("a number has too many digits", self._at) from None
            else:
                self._check_length(end)
                # A number at the end of the buffer may continue in the next read.
                if not (_REST_OF_NUMBER.fullmatch(self._text, end) and self._read_more()):
                    self._at = end
                    return value

    def keys(self) -> Iterator[str]:
        """Yield the keys of the next object. The caller must consume each key's value before the next key."""
        for _ in self._members("{", "}"):
            if self.peek() != '"':
                self._expect('"')
            key = self.value()
            self._expect(":")
            yield key

    def items(self) -> Iterator[Any]:
        for _ in self._members("[", "]"):
            yield self.value()

    def end(self) -> None:
        if self.peek():
            raise self._error("more text follows the end", self._at)

    def _members(self, opening: str, closing: str) -> Iterator[None]:
        self._expect(opening)
        if self.peek() != closing:
            yield
            while self.peek() != closing:
                self._expect(",")
                yield
        self._expect(closing)

    def _expect(self, char: str) -> None:
        if not (found := self.peek()):
            raise TruncatedJson
        if found != char:
            raise self._error(f"expecting {char!r}", self._at)
        self._at += 1

    def _check_length(self, end: int) -> None:
        if end - self._at > MAX_VALUE_CHARS:
            raise JsonValueTooLong(f"one entry is longer than {MAX_VALUE_CHARS:,} characters")

    def _read_more(self) -> bool:
        """Read more text, and return False at the end of the file.

        A value that is incomplete is parsed again from its start after each read. Each read therefore doubles
        the unparsed text, up to the limit, which keeps the total time linear.
        """
        pending = len(self._text) - self._at
        if not (more := self._file.read(max(_READ_CHARS, min(pending, MAX_VALUE_CHARS + 1 - pending)))):
            return False
        self._lines_passed += self._text.count("\n", 0, self._at)
        self._text, self._at = self._text[self._at :] + more, 0
        return True

    def _error(self, problem: str, at: int) -> BadJson:
        line = self._lines_passed + self._text.count("\n", 0, at) + 1
        return BadJson(f"line {line}: {problem}")
