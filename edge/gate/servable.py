"""Loading a policy for one edge, which must have every backend that it names and honour every key."""

from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from edge.policies import Access, Policy, PolicyError, Problem, Route, load_policy
from edge.policies.core.problems import quoted
from edge.policies.file.validation import MAX_PROBLEMS

# Says why a carrier cannot honour a route, or returns None if it can.
Unsupported = Callable[[Route], str | None]


def load_servable(path: Path, backends: Collection[str], unsupported: Unsupported | None) -> Policy:
    """Raises `PolicyError`."""
    policy = load_policy(path)
    if problems := list(dict.fromkeys(_problems(policy, backends, unsupported))):
        raise PolicyError(problems[:MAX_PROBLEMS])
    return policy


def _problems(
    policy: Policy, backends: Collection[str], unsupported: Unsupported | None
) -> Iterator[Problem]:
    for route in policy.routes:
        if route.access is Access.DENY:
            continue
        if (name := route.forwarding.backend) not in backends:
            fix = f"give --backend {name}=URL, or use one of {', '.join(backends)}"
            message = f"there is no backend {quoted(name)}; {fix}"
            yield Problem(policy.name, route.key_lines["backend"], 1, message)
        if unsupported and (why := unsupported(route)):
            yield Problem(policy.name, route.line, route.column, f"route {quoted(route.id)}: {why}")
