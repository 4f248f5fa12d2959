"""What the targets that read or need a policy share."""

from edge.policies import PolicyError, parse_policy
from edge.policies.review.draft.build import build_draft
from edge.policies.review.draft.collect import Collector
from edge.policies.review.draft.tallies import DraftError

POLICY_TEXT = """\
version: 1
defaults: {max_body: 64KiB}
pages: {prefix: /_edge}
routes:
  - &api {id: api, methods: [GET, PUT], path: "/v1/{rest...}", access: authenticated, rate_limit: 1/minute}
  - {<<: *api, id: admin, path: "/v1/admin/{id}", roles: [admin, ops], networks: [10.0.0.0/8, "::1"],
     rate_limit: none}
  - id: lab
    methods: [GET, POST]
    path: /lab/{rest...}
    access: public
    origins: https://a.example
    backend: jupyter
    websocket: true
    encoded_paths: true
    idle_timeout: none
  - {id: secret, path: "/{area}/secret", access: deny}
"""
POLICY = parse_policy(POLICY_TEXT, "policy.yaml")
YAML_WORDS = [
    *("null", "true", "[]", "{}", '""', "[[a]]", "[null]", "{a: 1}", "{[a]: 1}", "0", "-1", "1.5"),
    *("9" * 19, "&a ", "*a", "<<: ", "? ", "- ", ": ", "#", "|\n", "\n", "\n  ", "\t", "\r", "---\n"),
    *("...\n", "'", '"', "!!str ", "! ", "!a%C3%A9 ", "!a%C0%80 ", "%TAG ! a\n---\n", "%YAML 1.2\n---\n"),
    *('"\\0"', '"\\ud800"', '"\\e[0m"', "\ufeff", "：", "\u3000", "é", "\udcff"),
]


def check_positions(error: PolicyError, data: bytes) -> None:
    """Each problem is printable, and is on a line of the file or just after it."""
    assert error.problems
    for problem in error.problems:
        assert str(problem).isprintable(), problem
        assert 1 <= problem.line <= data.count(b"\n") + data.count(b"\r") + 2 and problem.column > 0, problem


def check_draft(collector: Collector) -> None:
    """The sources may show nothing to draft, but a draft that is made must load."""
    try:
        parse_policy(build_draft(collector, ["input"]).text.encode(), "draft.yaml")
    except DraftError as error:
        assert "would not load" not in str(error), error
