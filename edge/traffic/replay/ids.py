"""Recognising ids among other values, and mapping between the ids in a capture and those of a live run."""

import re
import secrets
import uuid
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote, unquote

_ID_NAME = re.compile(r"(?:^|[_-])(?i:u?u?ids?)$|[a-z](?:Ids?|IDs?)$|^jobName$")
_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
# Matches a UUID, a long hex number, or the random part of `trc_mq1x8k2v9a`. It does not match a name such as
# `stm32h743-board`.
RANDOM_PART = re.compile(
    rf"(?<![0-9a-z])(?:{_UUID}|[0-9a-f]{{12,}}+|(?<=_)(?=[a-z]*+\d)[0-9a-z]{{8,}}+)(?![0-9a-z])",
    re.IGNORECASE,
)
_WORD = re.compile(r"[\w-]{8,}", re.ASCII)
_TARGET_PART = re.compile(r"(?<=[/=])[^/?&=]+(?![^/?&])")


def is_id_name(name: str) -> bool:
    return bool(_ID_NAME.search(name))


def is_id_value(value: Any) -> bool:
    return type(value) in (str, int) and value != ""


def paired_ids(old: Any, new: Any, name: str = "") -> Iterator[tuple[Any, Any]]:
    """Yield the pairs of ids that are at the same path in two JSON values.

    Lists are skipped, because their order may differ. Pairing their items could map one board's id to another
    board.
    """
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old:
            if key in new:
                yield from paired_ids(old[key], new[key], key)
    elif is_id_name(name) and is_id_value(old) and is_id_value(new):
        yield old, new


def client_generated_ids(path: str, body: Any) -> Iterator[str]:
    """Yield the ids that a client generated for a new resource, such as `jobId` in a POST to `jobs`."""
    noun = path.rstrip("/").rpartition("/")[2].removesuffix("s")
    names = ("id", "traceId" if noun == "chat" else f"{noun}Id")
    for name in names if isinstance(body, dict) else ():
        if isinstance(value := body.get(name), str) and RANDOM_PART.search(value):
            yield value


def fresh_id(like: str) -> str:
    def fresh(part: re.Match[str]) -> str:
        return str(uuid.uuid4()) if "-" in part[0] else secrets.token_hex(len(part[0]))[: len(part[0])]

    return RANDOM_PART.sub(fresh, like)


class IdMap:
    """Replaces old ids with new ones. A short id, such as 7, is replaced only where an id is expected."""

    def __init__(self) -> None:
        self._new: dict[str, Any] = {}

    def __contains__(self, old: Any) -> bool:
        return str(old) in self._new

    def add(self, old: Any, new: Any) -> None:
        self._new[str(old)] = new

    def in_text(self, text: str) -> str:
        return _WORD.sub(self._word, text) if self._new else text

    def _word(self, found: re.Match[str]) -> str:
        return str(self._new.get(found[0], found[0]))

    def in_target(self, target: str) -> str:
        return _TARGET_PART.sub(self._target_part, target)

    def _target_part(self, found: re.Match[str]) -> str:
        old = unquote(found[0])
        new = str(self._new.get(old, old))
        # The new id is untrusted text, and must remain one path segment: escape it, and reject `.` and `..`.
        return found[0] if new == old or not new.strip(".") else quote(new, safe="", errors="replace")

    def in_json(self, value: Any, name: str = "") -> Any:
        if isinstance(value, dict):
            return {self.in_text(key): self.in_json(item, key) for key, item in value.items()}
        if isinstance(value, list):
            return [self.in_json(item, name) for item in value]
        if is_id_value(value) and value in self and is_id_name(name):
            return self._new[str(value)]
        if isinstance(value, str):
            return self.in_target(value) if value.startswith("/") else self.in_text(value)
        return value
