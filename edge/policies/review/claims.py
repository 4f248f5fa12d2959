"""Compares one decision with what a test or an invariant says of it."""

from edge.policies.core.decisions import Decision
from edge.policies.core.forwarding import Forwarding
from edge.policies.core.problems import quoted
from edge.policies.file.model import Defaults
from edge.policies.review.testfile import Expected


def has_outcome(decision: Decision, outcome: str) -> bool:
    """`outcome` is a verdict, a status or an error code."""
    return outcome in (decision.verdict, str(decision.status), decision.code)


def by_route(decision: Decision) -> str:
    return f" by route {quoted(decision.route.id)} (line {decision.route.line})" if decision.route else ""


def named_keys(expected: Expected) -> list[str]:
    """The route keys that the entry sets."""
    return [key for key in Defaults.model_fields if key in expected.model_fields_set]


def wrong_cors(expected: Expected, decision: Decision) -> str | None:
    if "cors" in expected.model_fields_set and decision.cors != expected.cors:
        return f"expected cors {expected.cors}, got {decision.cors}".lower() + by_route(decision)
    return None


def wrong_key(expected: Expected, keys: list[str], decision: Decision) -> str | None:
    """Name the first of `keys` that has another value for a forwarded request."""
    for key in keys:
        values = decision.forwarding if key in Forwarding._fields else decision.limits
        if values is not None and getattr(values, key) != getattr(expected, key):
            wanted = values._replace(**{key: getattr(expected, key)}).as_strings()[key]
            got = values.as_strings()[key]
            return f"expected {key} {wanted.removesuffix(' per None')}, got {got}{by_route(decision)}"
    return None
