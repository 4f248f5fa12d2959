"""An error quotes the value that is wrong, and the step budget ends work at its limit."""

import re

import pytest

from edge.policies import PolicyError, Problem
from edge.policies.core.limits import parse_duration, parse_size
from edge.policies.core.patterns import parse_pattern
from edge.policies.core.problems import Budget, TooComplex, quoted
from tests.policies.builders import policy_of, route

MISTAKES = [
    (parse_size, "Unlimited", "a body always has a limit"),
    (parse_size, ["1KiB"], "a list is not a size"),
    (parse_duration, {"s": 1}, "a mapping is not a duration"),
    (parse_pattern, "v1", "'v1' must start with a slash"),
    (parse_pattern, "/a b", "'/a b' has a space"),
    (parse_pattern, "/{rest...}/a", "'{rest...}' takes the rest of the path"),
    (parse_pattern, "/a/*", "'*' is not a segment"),
]


@pytest.mark.parametrize("parse,value,start", MISTAKES, ids=[start for *_, start in MISTAKES])
def test_an_error_starts_with_what_is_wrong(parse, value, start):
    with pytest.raises(ValueError, match=f"^{re.escape(start)}"):
        parse(value)


def test_a_value_is_cut_after_60_characters():
    assert [quoted("a" * length) for length in (60, 61)] == [f"'{'a' * 60}'", f"'{'a' * 60}...'"]


def test_problems_are_listed_one_to_a_line_in_the_files_order():
    error = PolicyError([Problem("p.yaml", 10, 1, "late"), Problem("p.yaml", 9, 2, "early")])
    assert str(error) == "p.yaml:9:2: early\np.yaml:10:1: late"


def test_a_budget_adds_up_steps_and_allows_exactly_its_limit():
    budget = Budget(1000, "the diff")
    budget.spend(400)
    budget.spend(600)
    with pytest.raises(TooComplex, match=r"^the diff takes more than 1,000 steps"):
        budget.spend(1)


def test_deciding_more_methods_uses_more_of_the_budget(monkeypatch):
    def steps(methods):
        spent = []
        monkeypatch.setattr(Budget, "spend", lambda _, count: spent.append(count))
        policy_of(route(f"{methods} /a"))
        return sum(spent)

    assert steps("GET,POST,PUT") > steps("GET,POST")
