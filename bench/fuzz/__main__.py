"""Fuzz the parsers, and print one line for each target. Exits 1 if a fault is found."""

import argparse
import json
import re
import shutil
import subprocess
import sys
import tempfile
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from bench.fuzz import TARGETS
from bench.fuzz.inputs import run_input

MAX_INPUT_BYTES = 4096
# Only for an input that never ends. `run_input` limits the CPU time, which a busy machine does not change.
HANG_SECONDS = 120


def fuzz(name: str, flags: list[str]) -> bool:
    """The folder is kept only if it holds a failing input."""
    folder = Path(tempfile.mkdtemp(prefix=f"fuzz-{name}-"))
    flags = [*flags, f"-max_len={MAX_INPUT_BYTES}", f"-timeout={HANG_SECONDS}", f"-artifact_prefix={folder}/"]
    command = [sys.executable, "-m", "bench.fuzz.worker", name, str(folder), *flags]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode == 0:
        inputs, accepted, seconds = json.loads((folder / "counts.json").read_text())
        print(f"ok     {name:12} {inputs:9,} inputs, {accepted:9,} accepted, {seconds:4.0f} CPU-seconds")
        shutil.rmtree(folder)
        return True
    print(f"FAULT  {name}")
    print(done.stdout.strip() or re.sub(r"(?m)^(?:INFO:|#\d).*\n", "", done.stderr))
    for file in folder.glob("*-*"):
        print(f"To repeat it: python -m bench.fuzz {name} --input {file}")
    return False


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.fuzz", description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=f"{', '.join(TARGETS)}; all by default")
    amount = parser.add_mutually_exclusive_group()
    amount.add_argument("--seconds", type=int, default=30, metavar="N", help="for each target; 30 by default")
    amount.add_argument("--runs", type=int, metavar="N", help="the number of inputs for each target")
    amount.add_argument("--input", type=Path, metavar="FILE", help="run one saved input, without atheris")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="of the mutator; random by default")
    args = parser.parse_args()
    if unknown := [name for name in args.targets if name not in TARGETS]:
        parser.error(f"{unknown[0]} is no target; choose from {', '.join(TARGETS)}")
    if args.seconds < 1 or (args.runs is not None and args.runs < 1):
        parser.error("--seconds and --runs must be at least 1")
    if args.input:
        if len(args.targets) != 1 or not args.input.is_file():
            parser.error("--input needs one target, and a file")
        run_input(import_module(f"bench.fuzz.targets.{args.targets[0]}"), args.input.read_bytes())
        print("ok")
        return 0
    if find_spec("atheris") is None:
        parser.exit(2, "Fuzzing needs atheris: .venv/bin/pip install --editable '.[dev,fuzz]'\n")
    flags = [f"-runs={args.runs}" if args.runs else f"-max_total_time={args.seconds}", f"-seed={args.seed}"]
    passed = [fuzz(name, flags) for name in args.targets or TARGETS]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
