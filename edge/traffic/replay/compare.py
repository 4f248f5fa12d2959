"""Comparing two JSON bodies, ignoring the values that differ between any two runs: ids, times and secrets."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from edge.traffic.formats.entries import compact_json
from edge.traffic.redact.secrets import MASK, is_secret_name
from edge.traffic.replay.ids import RANDOM_PART, is_id_name, is_id_value

MAX_SHOWN_CHARS = 80
_TIME = re.compile(
    r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:\.\d++)?)?(?:Z|[+-]\d\d:?\d\d)?"
    r"|[A-Z][a-z]{2}, \d\d [A-Z][a-z]{2} \d{4} \d\d:\d\d:\d\d GMT"
)
# Numbers in fields with these names are times, durations or revision counters.
_CLOCK_NAME = re.compile(
    r"(?:[a-z](?:At|Ms|Time|Seconds|Revision)|_(?:at|ms|time|seconds))$"
    r"|^(?:time|timestamp|ts|date|now|created|updated|expires|exp|iat|elapsed|duration|uptime|revision)$"
)
_BUSY = ("running", "pending", "queued", "accepted", "busy")
_ENDED = ("completed", "failed", "canceled", "cancelled", "succeeded", "result")
# Fields that hold a turn's history. Their items keep the status that they had then, even after the turn ends.
PROGRESS_FIELDS = frozenset({"events", "lastEvent", "runnerTrace"})


def in_progress(value: Any) -> bool:
    """Whether a response body shows unfinished work, and so depends on when it was requested."""
    if isinstance(value, list):
        return any(map(in_progress, value))
    if not isinstance(value, dict) or value.get("status") in _ENDED:
        return False
    children = (item for key, item in value.items() if key not in PROGRESS_FIELDS)
    return value.get("status") in _BUSY or any(map(in_progress, children))


def without_ids_and_times(text: str) -> str:
    return RANDOM_PART.sub("<id>", _TIME.sub("<time>", text))


class JsonComparer:
    def __init__(self, ignored: frozenset[str], redact: Callable[[str], str]) -> None:
        self._ignored = ignored
        self._redact = redact

    def differences(self, old: Any, new: Any, path: str = "$", name: str = "") -> Iterator[str]:
        if isinstance(old, dict) and isinstance(new, dict):
            for key in (key for key in old | new if key not in self._ignored):
                field_path = f"{path}.{self._redact(key)[:MAX_SHOWN_CHARS]}"
                if key in old and key in new:
                    yield from self.differences(old[key], new[key], field_path, key)
                else:
                    yield f"{field_path} is {'gone' if key in old else 'new'}"
        elif isinstance(old, list) and isinstance(new, list):
            if len(old) != len(new):
                yield f"{path}: {len(old):,} items -> {len(new):,}"
            else:
                for index, pair in enumerate(zip(old, new, strict=True)):
                    yield from self.differences(pair[0], pair[1], f"{path}[{index}]", name)
        elif not self.equivalent(old, new, name):
            yield f"{path}: {self.show(old, name)} -> {self.show(new, name)}"

    def equivalent(self, old: Any, new: Any, name: str = "") -> bool:
        if _json_type(old) != _json_type(new):
            return old == MASK and new is not None
        if old == new:
            return True
        if isinstance(old, bool):
            return False
        if is_secret_name(name) or (is_id_name(name) and all(map(_is_id_with_digit, (old, new)))):
            return True
        if not isinstance(old, str):
            return bool(_CLOCK_NAME.search(name))
        if MASK in old:
            return _matches_around_masks(without_ids_and_times(old), without_ids_and_times(new))
        return without_ids_and_times(old) == without_ids_and_times(new)

    def show(self, value: Any, name: str = "") -> str:
        if isinstance(value, dict | list):
            return "an object" if isinstance(value, dict) else "a list"
        if is_secret_name(name) and value is not None:
            return "a secret"
        text = compact_json(self._redact(value) if isinstance(value, str) else value)
        return text if len(text) <= MAX_SHOWN_CHARS else f"{text[:MAX_SHOWN_CHARS]}..."


def _json_type(value: Any) -> type:
    return float if type(value) is int else type(value)


def _is_id_with_digit(value: Any) -> bool:
    """Whether an id has a digit. Ids without one, such as `scripted` and `read-api`, are names to compare."""
    return is_id_value(value) and any(map(str.isdigit, str(value)))


def _matches_around_masks(old: str, new: str) -> bool:
    first, *middle, last = re.split(rf"{MASK}(?:-[0-9a-f]{{8}})?", old)
    at = len(first)
    for part in middle:
        if (found := new.find(part, at)) < 0:
            return False
        at = found + len(part)
    return new.startswith(first) and new[at:].endswith(last)
