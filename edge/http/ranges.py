"""Reading the `Range` header (RFC 9110, section 14)."""

import re

# More than this is a broken client or an attack (section 14.2).
MAX_RANGES = 64

# `int` refuses very long numbers, so their length is limited here.
_RANGE = re.compile(r"([0-9]{0,100})-([0-9]{0,100})")


def read_ranges(header: str, size: int) -> list[range] | None:
    """The offsets that `header` selects in a body of `size` bytes, in the order asked for.

    An empty list means that no range is satisfiable. None means that the header must be ignored.
    """
    unit, _, text = header.partition("=")
    items = [item for each in text.split(",") if (item := each.strip(" \t"))]
    # An empty body has no range that `Content-Range` could name.
    if unit.lower() != "bytes" or not 0 < len(items) <= MAX_RANGES or not size:
        return None
    ranges = []
    for item in items:
        if item == "-" or not (found := _RANGE.fullmatch(item)):
            return None
        first, last = found.groups()
        if not first:
            ranges.append(range(max(size - int(last), 0), size))
        elif not last:
            ranges.append(range(int(first), size))
        elif int(first) <= int(last):
            ranges.append(range(int(first), min(int(last) + 1, size)))
        else:
            return None
    return [each for each in ranges if each]
