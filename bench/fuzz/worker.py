"""Fuzzes one target in this process. The arguments are its name, a scratch folder and libFuzzer's flags."""

import json
import re
import sys
import tempfile
import time
from collections import deque
from importlib import import_module
from pathlib import Path
from random import Random

import atheris

from bench.fuzz import TARGETS
from bench.fuzz.inputs import run_input

_VALID_KEPT = 200
_SCALAR = re.compile(rb'"[^"\n]*"|[\w.%-]+')
_COLLECTION = re.compile(rb"\[[^\[\]\n]*\]|\{[^{}\n]*\}")


def main() -> None:
    name, folder, flags = sys.argv[1], Path(sys.argv[2]), sys.argv[3:]
    # libFuzzer exits without running Python's clean-up, so the parent removes the temporary files.
    tempfile.tempdir = str(folder)
    with atheris.instrument_imports(include=[*TARGETS[name], "bench.fuzz.targets"]):
        target = import_module(f"bench.fuzz.targets.{name}")
    (corpus := folder / "corpus").mkdir()
    for number, seed in enumerate(target.SEEDS):
        (corpus / str(number)).write_bytes(seed)
    words = [word.encode("utf-8", "surrogateescape") for word in target.WORDS]
    counts = (folder / "counts.json").open("wb", buffering=0)
    inputs = accepted = 0
    valid = deque[bytes](maxlen=_VALID_KEPT)

    def run(data: bytes) -> None:
        nonlocal inputs, accepted
        inputs += 1
        if run_input(target, data):
            accepted += 1
            valid.append(data)
        counts.seek(0)
        counts.write(json.dumps([inputs, accepted, time.process_time()]).ljust(80).encode())

    def mutate(data: bytes, max_size: int, seed: int) -> bytes:
        rng = Random(seed)
        # Most new coverage is in error handling, so the corpus fills with inputs that no oracle compares.
        if rng.random() < 0.6:
            data = rng.choice(valid if valid and rng.random() < 0.7 else target.SEEDS)
        # Changing bytes rarely gives a value another type and keeps the syntax. Swapping in a word does.
        if not words or rng.random() < 0.5:
            return atheris.Mutate(data, max_size)
        start = end = rng.randint(0, len(data))
        if rng.random() < 0.7 and (values := [*_SCALAR.finditer(data), *_COLLECTION.finditer(data)]):
            start, end = rng.choice(values).span()
        return (data[:start] + rng.choice(words) + data[end:])[:max_size]

    atheris.Setup([sys.argv[0], str(corpus), *flags], run, custom_mutator=mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
