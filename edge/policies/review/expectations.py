"""Runs policy tests. Each test names a request, its callers and the expected verdict."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Literal, NamedTuple

from pydantic import BeforeValidator, Field, PlainValidator

from edge.policies.core.conditions import RequestFacts
from edge.policies.core.decisions import Decision
from edge.policies.core.forwarding import Forwarding
from edge.policies.core.matching import Policy, decide, match
from edge.policies.core.problems import InvalidChoice, quoted
from edge.policies.core.routes import ANONYMOUS, Route
from edge.policies.file.model import Defaults
from edge.policies.file.validation import (
    FreeText,
    Name,
    StrictModel,
    check_version,
    one_or_many,
    raise_problems,
    validate,
)
from edge.policies.file.values import parse_client_address, parse_method, parse_sender_origin
from edge.policies.file.yamltree import read_text, read_yaml

_CODES = (
    *("unauthenticated", "role_required", "route_denied", "route_not_found", "method_not_allowed"),
    *("path_traversal", "ambiguous_path", "network_denied", "cross_origin"),
)
_EXPECT_VALUES = ("forward", "refuse", "local", "400", "401", "403", "404", "405", *_CODES)


def _request(value: object) -> tuple[str, str]:
    parts = value.split() if isinstance(value, str) else []
    if len(parts) != 2 or not parts[1].startswith("/"):
        raise ValueError(f"{quoted(value)} is not a method and a path, as in GET /v1/api-keys")
    return parse_method(parts[0]), parts[1]


def _expect_value(value: object) -> str:
    if isinstance(value, str | int) and str(value).lower() in _EXPECT_VALUES:
        return str(value).lower()
    raise InvalidChoice(value, "a verdict, status or error code", _EXPECT_VALUES)


class _TestEntry(Defaults):
    """One entry of `tests`. A key of `Defaults` is checked only if the test sets it.

    `websocket: true` also makes the request an upgrade.
    """

    name: FreeText = ""
    request: Annotated[tuple[str, str], PlainValidator(_request)]
    callers: Annotated[list[Name], BeforeValidator(one_or_many)] = Field([ANONYMOUS], alias="as")
    expect: Annotated[str, PlainValidator(_expect_value)]
    route: Name = ""
    address: Annotated[str | None, PlainValidator(parse_client_address)] = Field(None, alias="from")
    origin: Annotated[str | None, PlainValidator(parse_sender_origin)] = None
    cors: bool = False


class _TestFile(StrictModel):
    version: Literal[1]
    min_coverage: Annotated[int, Field(ge=0, le=100)] = 0
    tests: Annotated[list[_TestEntry], BeforeValidator(lambda value: [] if value is None else value)] = Field(
        []
    )


class PolicyTestResult(NamedTuple):
    """The result of one test for one caller. `failure` is None if the test passed."""

    line: int
    name: str
    request: str
    caller: str
    decision: Decision
    failure: str | None
    facts: RequestFacts


@dataclass(frozen=True, slots=True)
class PolicyTestRun:
    file: str
    results: list[PolicyTestResult]
    routes: int
    uncovered: list[Route]
    min_coverage: float

    @property
    def failures(self) -> list[PolicyTestResult]:
        return [result for result in self.results if result.failure]

    @property
    def coverage(self) -> float:
        return 100 * (self.routes - len(self.uncovered)) / self.routes

    @property
    def ok(self) -> bool:
        return bool(self.results) and not self.failures and self.coverage >= self.min_coverage


def run_tests(policy: Policy, data: bytes, name: str, min_coverage: float | None = None) -> PolicyTestRun:
    """Run the tests in `data`. Raises PolicyError if that file is invalid.

    A route counts as covered when it decides the request of a test that passes.
    """
    document = read_yaml(read_text(data, name), name)
    file = None
    if document.root.data is not None:
        check_version(document, "version: 1 and a list of tests")
        file = validate(_TestFile, document, document.root)
    raise_problems(document)
    results = [
        result
        for index, test in enumerate(file.tests if file else [])
        for result in _results(policy, test, document.root.find(["tests", index]).line)
    ]
    covered = {result.decision.route for result in results if not result.failure}
    if min_coverage is None:
        min_coverage = file.min_coverage if file else 0
    uncovered = [route for route in policy.routes if route not in covered]
    return PolicyTestRun(name, results, len(policy.routes), uncovered, min_coverage)


def _results(policy: Policy, test: _TestEntry, line: int) -> Iterator[PolicyTestResult]:
    found = match(policy, *test.request)
    facts = RequestFacts(test.address, test.origin, test.websocket)
    for caller in test.callers:
        decision = decide(found, None if caller.lower() == ANONYMOUS else caller, facts)
        yield PolicyTestResult(
            line, test.name, " ".join(test.request), caller, decision, _failure(test, decision), facts
        )


def _failure(test: _TestEntry, decision: Decision) -> str | None:
    by = f" by route {quoted(decision.route.id)} (line {decision.route.line})" if decision.route else ""
    if test.expect not in (decision.verdict, str(decision.status), decision.code):
        return f"expected {test.expect}, got {decision}{by}"
    if test.route and (decision.route is None or decision.route.id != test.route):
        return f"expected route {quoted(test.route)}, got {decision}{by or ' with no route'}"
    if "cors" in test.model_fields_set and decision.cors != test.cors:
        return f"expected cors {str(test.cors).lower()}, got {str(decision.cors).lower()}{by}"
    if test.websocket and decision.limits and not decision.tunnel:
        return f"expected websocket true, but the upgrade is declined{by}"
    for key in Defaults.model_fields:
        # A refused upgrade has no route keys to check.
        if key not in test.model_fields_set or (key == "websocket" and not decision.limits):
            continue
        values = decision.forwarding if key in Forwarding._fields else decision.limits
        if values is None:
            return f"the test names {key}, but limits apply only to a request that is forwarded"
        if getattr(values, key) != getattr(test, key):
            wanted = values._replace(**{key: getattr(test, key)}).as_strings()[key]
            return f"expected {key} {wanted.removesuffix(' per None')}, got {values.as_strings()[key]}{by}"
    return None
