"""Loading a policy for one edge, which must have every backend that it names and honour every key.

With `--policy-tests`, the policy must also pass those.
"""

from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from edge.policies import Access, Policy, PolicyError, Problem, Route, load_policy
from edge.policies.core.problems import quoted
from edge.policies.file.validation import MAX_PROBLEMS
from edge.policies.file.yamltree import read_bytes

# Says why a carrier cannot honour a route, or returns None if it can.
Unsupported = Callable[[Route], str | None]


class FailsTests(PolicyError):
    """The policy loads, but it fails its tests."""


class BrokenTests(PolicyError):
    """The policy loads, but its tests do not."""


def why_unserved(error: PolicyError) -> str:
    """The words that follow "the policy". They quote nothing from a file."""
    if isinstance(error, BrokenTests):
        return "has tests that cannot be run"
    return "does not pass its tests" if isinstance(error, FailsTests) else "does not load"


def load_servable(
    path: Path, backends: Collection[str] | None, unsupported: Unsupported | None, tests: Path | None = None
) -> Policy:
    """Raises `PolicyError`."""
    policy = load_policy(path)
    if problems := list(dict.fromkeys(_problems(policy, backends, unsupported))):
        raise PolicyError(problems[:MAX_PROBLEMS])
    if tests and (problems := _test_failures(policy, tests)):
        raise FailsTests(problems[:MAX_PROBLEMS])
    return policy


def _test_failures(policy: Policy, path: Path) -> list[Problem]:
    from edge.policies.review import reports
    from edge.policies.review.expectations import run_tests

    try:
        run = run_tests(policy, read_bytes(path), str(path))
    except PolicyError as error:
        raise BrokenTests(error.problems) from None
    if run.ok:
        return []
    return reports.run_failures(run) or [Problem(run.file, 1, 1, " ".join(reports.run_totals(run)))]


def _problems(
    policy: Policy, backends: Collection[str] | None, unsupported: Unsupported | None
) -> Iterator[Problem]:
    for route in policy.routes:
        if route.access is Access.DENY:
            continue
        if backends is not None and (name := route.forwarding.backend) not in backends:
            fix = f"give --backend {name}=URL, or use one of {', '.join(backends)}"
            message = f"there is no backend {quoted(name)}; {fix}"
            yield Problem(policy.name, route.key_lines["backend"], 1, message)
        if unsupported and (why := unsupported(route)):
            yield Problem(policy.name, route.line, route.column, f"route {quoted(route.id)}: {why}")
