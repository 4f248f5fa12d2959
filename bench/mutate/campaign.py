"""A pytest plugin that replaces the test loop: it tries each mutant, and appends the outcome to a file."""

import gc
import json
import sys
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from pathlib import Path
from types import FunctionType

import pytest
from hypothesis import is_hypothesis_test

from bench.mutate.mutants import Function, Mutant
from bench.mutate.runner import HarnessError, Outcome, Profile, first_failure, profile_tests

# A mutant that makes one test wait often makes many wait.
MAX_TIMEOUTS = 2


class Campaign:
    def __init__(self, mutants: Sequence[Mutant], seconds: float, results: Path) -> None:
        self._mutants, self._seconds, self._results = mutants, seconds, results
        self._functions: dict[tuple[str, str, int], FunctionType] = {}
        self._kills: dict[Function, Counter[pytest.Item]] = defaultdict(Counter)
        self._passes_alone: dict[pytest.Item, bool] = {}

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        try:
            self._run(session)
        except HarnessError as error:
            print(error, file=sys.stderr)
            session.testsfailed += 1
        return True

    def _run(self, session: pytest.Session) -> None:
        if session.testsfailed or not session.items:
            raise HarnessError("the tests cannot be collected")
        paths = {mutant.function.path for mutant in self._mutants}
        for path in paths:
            import_module(".".join(path.with_suffix("").parts))
        # A property test takes seconds, and shrinking its failure takes longer still.
        items = [item for item in session.items if not is_hypothesis_test(getattr(item, "obj", None))]
        profiles = profile_tests(items, {str(path.resolve()) for path in paths})
        print(f"{len(profiles)} tests pass on the unmutated code. Trying {len(self._mutants)} mutants.")
        gc.unfreeze()  # `get_objects` does not list frozen objects
        for each in gc.get_objects():
            if type(each) is FunctionType:
                code = each.__code__
                self._functions[code.co_filename, code.co_qualname, code.co_firstlineno] = each
        # Otherwise each child's first collection would copy the whole heap.
        gc.freeze()
        for mutant in self._mutants:
            outcome, test = self._try(mutant, self._choose(mutant, profiles))
            with self._results.open("a") as file:
                print(json.dumps({"id": mutant.id, "outcome": outcome, "test": test}), file=file)

    def _choose(self, mutant: Mutant, profiles: Sequence[Profile]) -> list[Profile]:
        """Tests that run the mutated statement, the likeliest killers first, until the time is spent."""
        path = mutant.function.path
        file, kills = str(path.resolve()), self._kills[mutant.function]
        lines = {(file, line) for line in mutant.lines}
        own_folder = f"{Path('tests', *path.parent.parts[1:]).as_posix()}/"
        reaching = [test for test in profiles if not lines.isdisjoint(test.lines)]
        # Tests that run the same lines of the file are alike, so each further one ranks lower.
        alike: Counter[object] = Counter()
        rank = {}
        for test in sorted(reaching, key=lambda test: test.cpu):
            alike[kind := (test.item.nodeid.partition("[")[0], sum(f == file for f, _ in test.lines))] += 1
            cost = (test.cpu + test.wall / 10) * alike[kind]
            rank[test.item] = -kills[test.item], cost / (10 if test.item.nodeid.startswith(own_folder) else 1)
        chosen, spent = [], 0.0
        for test in sorted(reaching, key=lambda test: rank[test.item]):
            if spent < self._seconds:
                chosen.append(test)
                spent += test.cpu
        return chosen

    def _try(self, mutant: Mutant, tests: list[Profile]) -> tuple[Outcome, str | None]:
        if not tests:
            return Outcome.UNREACHED, None
        mutate = partial(self._replace, mutant.function, mutant.source)
        waited: list[str] = []
        while tests and len(waited) < MAX_TIMEOUTS:
            outcome, index = first_failure(mutate, tests)
            test, tests = tests[index], tests[index + 1 :]
            if outcome is Outcome.TIMED_OUT:
                waited.append(test.item.nodeid)
            elif outcome is Outcome.KILLED and self._confirmed(mutant, test):
                self._kills[mutant.function][test.item] += 1
                return outcome, test.item.nodeid
        return (Outcome.TIMED_OUT, waited[0]) if waited else (Outcome.SURVIVED, None)

    def _confirmed(self, mutant: Mutant, test: Profile) -> bool:
        """Alone, the test must fail again with the mutant, and pass with the function's own source."""
        replace = partial(self._replace, mutant.function)
        if test.item not in self._passes_alone:
            outcome, _ = first_failure(partial(replace, mutant.function.source), [test])
            self._passes_alone[test.item] = outcome is Outcome.SURVIVED
        if not self._passes_alone[test.item]:
            return False
        return first_failure(partial(replace, mutant.source), [test])[0] is Outcome.KILLED

    def _replace(self, function: Function, source: str) -> None:
        # Changing the code object reaches every reference: imported names, properties, caches and tables.
        key = str(function.path.resolve()), function.name, function.line
        self._functions[key].__code__ = function.compile(source)
