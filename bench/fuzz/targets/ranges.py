"""A `Range` header, for bodies of several sizes. It selects the bytes that Werkzeug's reading selects."""

import re

from werkzeug.http import parse_range_header

from bench.fuzz.inputs import as_text
from edge.http.ranges import MAX_RANGES, read_ranges

SEEDS = [b"bytes=0-9", b"bytes=-5", b"Bytes=5-, 0-0,\t99-1000", b"bytes=9-1", b"items=0-1", b"bytes=-0,,100-"]
WORDS = ["-", ",", "=", " ", "0", "1", "9", "10", "99", "100", "+1", "1_0", "٣", "9" * 30, ",0-1" * 32]
_SIZES = (0, 1, 10, 100)


def parse(data: bytes) -> None:
    read_ranges(as_text(data), 100)


def check(data: bytes) -> bool:
    header = as_text(data)
    wanted = _slices(header)
    for size in _SIZES:
        body = range(size)
        expected = [body[each] for each in wanted if body[each]] if wanted and size else None
        assert (found := read_ranges(header, size)) == expected, f"{found}, not {expected}, of {size} bytes"
    return wanted is not None


def _slices(header: str) -> list[slice] | None:
    """Werkzeug gets one range at a time, because it refuses those that overlap or are out of order."""
    unit, _, text = header.partition("=")
    items = [item.strip(" \t") for item in text.split(",") if item.strip(" \t")]
    # Werkzeug allows more than RFC 9110 does: spaces inside a range, a sign on its end, and any length.
    if unit.lower() != "bytes" or re.search(r"[0-9]{101}", text) or not 0 < len(items) <= MAX_RANGES:
        return None
    slices = []
    for item in items:
        if re.fullmatch("-0+", item):  # valid and not satisfiable, but Werkzeug calls it invalid
            slices.append(slice(0))
        elif re.search(r"\s|-.*-", item) or not (parsed := parse_range_header(f"bytes={item}")):
            return None
        else:
            slices.append(slice(*parsed.ranges[0]))
    return slices
