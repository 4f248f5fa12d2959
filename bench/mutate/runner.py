"""Runs collected tests in a forked process, so that a mutant leaves nothing behind."""

import os
import pickle
import signal
import sys
import threading
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from enum import StrEnum
from types import FrameType
from typing import Any, NamedTuple

import pytest
from _pytest.tmpdir import tmppath_result_key

# A test's limits are this many times its unmutated cost, plus a margin.
SLOWDOWN = 4
CPU_MARGIN_SECONDS = 1
WALL_MARGIN_SECONDS = 4


class HarnessError(Exception):
    """The run cannot go on, because its outcomes would mean nothing."""


class Outcome(StrEnum):
    KILLED = "killed"  # a test failed, or passed its CPU limit
    TIMED_OUT = "timed out"  # a test waited too long. A busy machine can cause that, so it is no kill
    SURVIVED = "survived"
    UNREACHED = "unreached"  # no test runs the statement


class Profile(NamedTuple):
    """One test's run on the unmutated code."""

    item: pytest.Item
    cpu: float
    wall: float
    lines: frozenset[tuple[str, int]]


def in_fork(job: Callable[[], Iterator[Any]]) -> tuple[list[Any], int]:
    """What `job` yields in a child process, and the child's exit code."""
    reader, writer = os.pipe()
    sys.stdout.flush()
    if (pid := os.fork()) == 0:
        code = 1
        try:
            for stream in (1, 2):
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
            with os.fdopen(writer, "wb") as pipe:
                for value in job():
                    pickle.dump(value, pipe)
                    pipe.flush()
            code = 0
        finally:
            os._exit(code)
    os.close(writer)
    values = []
    with os.fdopen(reader, "rb") as pipe, suppress(EOFError):
        while True:
            values.append(pickle.load(pipe))
    return values, os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def run_test(item: pytest.Item, following: pytest.Item | None) -> BaseException | None:
    """Returns what the test raised. It makes no report: formatting a failure costs more than most tests."""
    try:
        item.ihook.pytest_runtest_setup(item=item)
        item.ihook.pytest_runtest_call(item=item)
        # `tmp_path` reads this at teardown. It is normally set when the report is made.
        item.stash[tmppath_result_key] = {}
        item.ihook.pytest_runtest_teardown(item=item, nextitem=following)
    except BaseException as error:
        return error
    return None


def profile_tests(items: Sequence[pytest.Item], files: Collection[str]) -> list[Profile]:
    """Run each test on the unmutated code, and note which lines of `files` it runs. All must pass."""
    lines: set[tuple[str, int]] = set()

    def trace(frame: FrameType, event: str, _: object) -> Any:
        if (file := frame.f_code.co_filename) not in files:
            return None
        lines.add((file, frame.f_lineno))
        return trace

    def job() -> Iterator[Any]:
        threading.settrace(trace)
        sys.settrace(trace)
        for item, following in zip(items, [*items[1:], None], strict=True):
            lines.clear()
            cpu, wall = time.process_time(), time.monotonic()
            if error := run_test(item, following):
                yield f"{item.nodeid}: {error!r}"
                return
            yield time.process_time() - cpu, time.monotonic() - wall, frozenset(lines)
        yield list(sys.modules)

    values, code = in_fork(job)
    if code or isinstance(values[-1], str):
        raise HarnessError(
            f"the tests fail on the unmutated code: {f'exit code {code}' if code else values[-1]}"
        )
    # Otherwise every child would repeat the imports that the tests and the edge make late.
    for name in values.pop():
        with suppress(ImportError):
            __import__(name)
    return [Profile(item, *value) for item, value in zip(items, values, strict=True)]


def first_failure(mutate: Callable[[], None], tests: Sequence[Profile]) -> tuple[Outcome, int]:
    """Call `mutate`, then run `tests` until one fails. Returns the outcome, and the last test's index."""

    def job() -> Iterator[Outcome]:
        mutate()
        for index, test in enumerate(tests):
            # With no handler, each signal ends the process, even inside a C function.
            signal.setitimer(signal.ITIMER_PROF, SLOWDOWN * test.cpu + CPU_MARGIN_SECONDS)
            signal.setitimer(signal.ITIMER_REAL, SLOWDOWN * test.wall + WALL_MARGIN_SECONDS)
            if error := run_test(test.item, tests[index + 1].item if index + 1 < len(tests) else None):
                yield Outcome.TIMED_OUT if isinstance(error, TimeoutError) else Outcome.KILLED
                return
            yield Outcome.SURVIVED

    outcomes, code = in_fork(job)
    if code == 0:
        return outcomes[-1], len(outcomes) - 1
    if code not in (-signal.SIGPROF, -signal.SIGALRM):
        raise HarnessError(f"the process that ran a mutant ended with code {code}")
    return Outcome.KILLED if code == -signal.SIGPROF else Outcome.TIMED_OUT, min(
        len(outcomes), len(tests) - 1
    )
