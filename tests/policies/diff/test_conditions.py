"""The kind of change that each key makes, and the request that shows it."""

import pytest
from click.testing import CliRunner

from edge.cli.main import main
from edge.policies import RequestFacts
from edge.policies.diff.compare import Diff
from edge.policies.diff.report import as_json
from tests.policies.builders import policy_of, route, text_of

ROUTE = route("GET,POST /a/{rest...}", "public")
PLAIN = {"method": "POST", "path": "/a/x", "as": "anonymous"}

# The old keys, the new keys, the example's additions, and the kinds of the edit and of its reverse.
EDITS = [
    ({}, {"backend": "app"}, {}, "widened", "widened"),
    ({}, {"websocket": True}, {"method": "GET", "websocket": True}, "widened", "narrowed"),
    ({}, {"keep_host": True}, {}, "changed", "changed"),
    ({"pass_login": False}, {}, {}, "widened", "narrowed"),
    ({}, {"encoded_paths": True}, {"path": "/a/x%2Fy"}, "widened", "narrowed"),
    ({"networks": "10.0.0.0/8"}, {}, {"from": "192.0.2.1"}, "widened", "narrowed"),
    ({"networks": "10.0.0.0/9"}, {"networks": "10.0.0.0/8"}, {"from": "10.128.0.1"}, "widened", "narrowed"),
    ({"networks": "0.0.0.0/0"}, {}, {"from": "2001:db8::1"}, "widened", "narrowed"),
    ({}, {"origins": "https://a.test"}, {"origin": "https://a.test"}, "widened", "narrowed"),
    ({}, {"origins": "any"}, {"origin": "https://other.example"}, "widened", "narrowed"),
]


@pytest.mark.parametrize("old,new,example,kind,reverse", EDITS)
def test_an_edit_is_one_change_with_an_example(old, new, example, kind, reverse):
    old, new = policy_of(ROUTE | old), policy_of(ROUTE | new)
    for diff, want in ((Diff(old, new), kind), (Diff(new, old), reverse)):
        [change] = as_json(diff)["changes"]
        assert (change["kind"], change["example"]) == (want, PLAIN | example)


@pytest.mark.parametrize(
    "old,new",
    [
        ({"networks": ["10.0.0.0/9", "10.128.0.0/9"]}, {"networks": "10.0.0.0/8"}),
        ({}, {"networks": ["0.0.0.0/0", "::/0"]}),
        ({}, {"backend": "upstream", "pass_login": True}),
        ({"path": "/a"}, {"path": "/a", "encoded_paths": True}),
        ({"methods": "POST"}, {"methods": "POST", "websocket": True}),
    ],
)
def test_an_edit_that_affects_no_request_is_no_change(old, new):
    assert Diff(policy_of(ROUTE | old), policy_of(ROUTE | new)).changes == []


def test_an_edit_to_the_defaults_points_at_them():
    [change] = Diff(policy_of(ROUTE), policy_of(ROUTE, websocket=True)).changes
    assert [(cause.side, cause.route, cause.lines) for cause in change.causes] == [("new", None, (2,))]


def test_a_caller_with_several_roles_is_affected_only_if_none_is_left():
    diff = Diff(policy_of(route("GET /a", roles=["a", "b"])), policy_of(route("GET /a", roles="b")))
    assert [diff.find("GET", "/a", roles) for roles in (("a", "b"), ("a", "c"))] == [None, diff.changes[0]]


def test_a_write_with_a_key_is_not_affected_by_the_origin_check():
    diff = Diff(policy_of(ROUTE), policy_of(ROUTE | {"origins": "any"}))
    found = [
        diff.find("POST", "/a", None, RequestFacts(origin="https://a.test", has_key=key))
        for key in (False, True)
    ]
    assert found == [diff.changes[0], None]


def test_merging_routes_with_encoded_paths_is_reported(tmp_path):
    files = [tmp_path / "old.yaml", tmp_path / "new.yaml"]
    for file, routes in zip(files, ([ROUTE, ROUTE | {"path": "/a/b"}], [ROUTE]), strict=True):
        file.write_text(text_of(routes, encoded_paths=True))
    result = CliRunner().invoke(main, ["policy", "diff", *map(str, files)])
    assert result.exit_code == 1
    assert "more than one of r0, r1 can now pass through r0" in result.output
