"""Running one input within a time limit, and what the targets derive from an input.

Every random choice is seeded with the input, so a saved input repeats its fault.
"""

import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from itertools import pairwise
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from types import ModuleType

MAX_CPU_SECONDS = 2
# Quadratic time shows only on a long input, so one input in this many is also parsed with a part repeated.
STRETCH_ONE_IN = 200
STRETCHED_BYTES = 60_000


def run_input(target: ModuleType, data: bytes) -> bool:
    """Raises on a fault. Returns whether the parser accepted the input."""
    with _time_limit("the input"):
        accepted: bool = target.check(data)
    if data and zlib.crc32(data) % STRETCH_ONE_IN == 0 and hasattr(target, "parse"):
        rng = Random(data)
        start = rng.randrange(len(data))
        part = data[start : start + rng.choice((1, 2, 4, 16))]
        with _time_limit(f"the input with {part!r} repeated at byte {start}"):
            target.parse(data[:start] + part * (STRETCHED_BYTES // len(part)) + data[start:])
    return accepted


@contextmanager
def _time_limit(what: str) -> Iterator[None]:
    began = time.process_time()
    yield
    seconds = time.process_time() - began
    assert seconds < MAX_CPU_SECONDS, f"{what} took {seconds:.1f} CPU-seconds"


def pieces(data: bytes) -> list[bytes]:
    """`data`, split at up to eight places."""
    rng = Random(data)
    cuts = sorted({0, len(data), *(rng.randint(0, len(data)) for _ in range(8))})
    return [data[start:end] for start, end in pairwise(cuts)]


def as_text(data: bytes) -> str:
    """As the server decodes a header."""
    return data.decode("utf-8", "surrogateescape")


def saved(data: bytes) -> Path:
    """For the readers that take a path. Each call replaces the same file."""
    # A new file, because ext4 writes a file to disk when it is truncated and rewritten.
    (path := Path(_scratch().name, "input")).unlink(missing_ok=True)
    path.write_bytes(data)
    return path


@cache
def _scratch() -> TemporaryDirectory[str]:
    return TemporaryDirectory()
