"""`python -m bench.mutate [PATH...]`: mutation tests of the policy core and the gate.

It needs the extra `mutate`, and works in a temporary copy of the checkout.
"""

import argparse
import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from bench.mutate.runner import Outcome

if TYPE_CHECKING:
    from bench.mutate.mutants import Mutant

ROOT = Path(__file__).resolve().parents[2]
COPIED = ("bench", "docs", "edge", "examples", "static", "tests")
# For each package, quick tests that run it in their own process: a mutant does not reach a subprocess.
TESTS = {
    "edge/policies/core": (
        *("tests/policies/core", "tests/policies/test_shipped.py", "tests/policies/diff/test_diff.py"),
        *("tests/policies/diff/test_conditions.py", "tests/policies/file/test_load.py"),
        *("tests/policies/file/test_application_keys.py", "tests/policies/review/test_lint.py"),
        *("tests/policies/review/test_explain.py", "tests/policies/review/test_table.py"),
        "tests/gate/test_applications.py",
    ),
    "edge/gate": (
        *("tests/gate", "tests/logins/test_logins.py", "tests/logins/test_reasons.py"),
        *("tests/logins/test_renewal.py", "tests/logins/test_tokens.py", "tests/server/test_forward.py"),
        *("tests/server/test_backends.py", "tests/pages/test_own_pages.py"),
        "tests/server/test_reload.py::test_a_policy_that_fails_its_tests_does_not_start",
    ),
}
# These wait for a reload. When a mutant breaks it they do not fail, but wait until their time is up.
LEFT_OUT = ("a_reload_ends_a_stream", "names_an_unknown_backend", "stops_a_reload_and_a_start")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench.mutate", description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, metavar="PATH", help="files or folders under edge/")
    parser.add_argument("--tests", nargs="+", metavar="PATH", help="the tests to use, in place of the usual")
    parser.add_argument(
        "--seconds",
        type=float,
        default=3,
        help="CPU seconds of tests that a mutant must survive (default: 3)",
    )
    parser.add_argument(
        "--results",
        type=Path,
        help="a file to append the outcomes to; mutants that it has as killed are skipped",
    )
    parser.add_argument("--in-copy", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    arguments.paths = arguments.paths or [Path(package) for package in TESTS]
    for path in arguments.paths:
        if path.parts[:1] != ("edge",) or ".." in path.parts or not (ROOT / path).exists():
            parser.error(f"{path} is not a file or folder under edge/")
        if not (arguments.tests or usual_tests([path])):
            parser.error(f"{path} is outside {' and '.join(TESTS)}; name its tests with --tests")
    if not find_spec("mutmut"):
        parser.error("mutmut is missing; run: pip install --editable '.[dev,mutate]'")
    return arguments


def usual_tests(paths: Sequence[Path]) -> list[str]:
    packages = (package for package in TESTS if any(path.is_relative_to(package) for path in paths))
    return [test for package in packages for test in TESTS[package]]


def run_in_copy(results: Path | None) -> int:
    with tempfile.TemporaryDirectory(prefix="mutate-") as copy:
        for name in COPIED:
            shutil.copytree(ROOT / name, Path(copy, name), ignore=shutil.ignore_patterns("__pycache__"))
        shutil.copy(ROOT / "pyproject.toml", copy)
        results = results.resolve() if results else Path(copy, "results.jsonl")
        command = [sys.executable, "-m", "bench.mutate", *sys.argv[1:], "--in-copy", f"--results={results}"]
        code = subprocess.run(command, cwd=copy, env=os.environ | {"PYTHONHASHSEED": "0"}).returncode
    if code < 0:
        sys.exit(f"the run was ended by signal {-code}; with --results, another run goes on from there")
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"\n{used.ru_utime + used.ru_stime:.0f} CPU seconds")
    return code


def read_outcomes(results: Path) -> dict[str, Outcome]:
    outcomes: dict[str, Outcome] = {}
    for row in map(json.loads, results.read_text().splitlines() if results.exists() else ()):
        # A later run with fewer tests does not undo what an earlier one reached.
        if row["outcome"] != Outcome.UNREACHED or row["id"] not in outcomes:
            outcomes[row["id"]] = Outcome(row["outcome"])
    return outcomes


def report(mutants: Sequence["Mutant"], outcomes: Mapping[str, Outcome]) -> None:
    counts: dict[str, Counter[Outcome]] = defaultdict(Counter)
    for mutant in mutants:
        function, outcome = mutant.function, outcomes[mutant.id]
        counts[str(function.path)][outcome] += 1
        if outcome is not Outcome.KILLED:
            print(f"{function.path}:{mutant.lines[-1]} {function.name}: {outcome} ({mutant.id})")
            print(*(f"    {line}" for line in mutant.change), sep="\n")
    counts["total"] = sum(counts.values(), Counter())
    print(f"\n{'':36}{'mutants':>10}" + "".join(f"{outcome:>10}" for outcome in Outcome))
    for name, count in counts.items():
        print(f"{name:36}{count.total():10}" + "".join(f"{count[outcome]:10}" for outcome in Outcome))


def main() -> int:
    arguments = parse_arguments()
    if not arguments.in_copy:
        return run_in_copy(arguments.results)
    from bench.mutate.campaign import Campaign
    from bench.mutate.mutants import mutants_of

    files = {file for path in arguments.paths for file in (path.rglob("*.py") if path.is_dir() else [path])}
    mutants = [mutant for file in sorted(files) for mutant in mutants_of(file)]
    known = read_outcomes(arguments.results)
    if left := [mutant for mutant in mutants if known.get(mutant.id) is not Outcome.KILLED]:
        options = ["-qq", "--capture=no", "--assert=plain", "--timeout=0", "--basetemp=tmp"]
        options += ["-m", "not system and not browser", "-k", f"not ({' or '.join(LEFT_OUT)})"]
        tests = arguments.tests or usual_tests(arguments.paths)
        if code := pytest.main([*options, *tests], [Campaign(left, arguments.seconds, arguments.results)]):
            return code
    report(mutants, read_outcomes(arguments.results))
    return 0


if __name__ == "__main__":
    sys.exit(main())
