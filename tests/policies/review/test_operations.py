"""A backend's operations under a diff's changes, and in the table."""

from edge.policies.core.conditions import NO_FACTS
from edge.policies.diff.compare import Diff
from edge.policies.diff.evidence import Evidence, RecordedRequest, TrafficCounts
from edge.policies.diff.report import as_json, as_text
from edge.policies.review.openapi import OpenApiOperation
from edge.policies.review.operations import affected_operations
from edge.policies.review.table import OperationTable
from tests.policies.builders import policy_of, route

API = route("GET,DELETE /v1/{rest...}")
ADMIN = route("GET,DELETE /v1/admin/{rest...}", roles="admin")
OPENED = Diff(policy_of(API, ADMIN), policy_of(API, ADMIN | {"path": "/v1/admin/{rest}"}))


def operations(*listed):
    return [OpenApiOperation(*each.split()) for each in listed]


def affected(diff, *listed):
    found = affected_operations(diff, operations(*listed))
    return [[str(each) for each in found.get(change, ())] for change in diff.all_changes]


def test_only_the_operations_that_change_are_named_and_the_most_harmful_is_the_example():
    listed = operations(
        *("GET /v1/admin/users", "GET /v1/admin/users/{id}", "DELETE /v1/admin/users/{id}", "GET /v1/me/a/b"),
        "PUT /v1/admin/users/{id}",
    )
    report = list(as_text(OPENED, Evidence(operations=affected_operations(OPENED, listed))))
    assert report[1] == "1 widened, 0 narrowed, 0 changed; this touches 2 operations."
    assert report[5:8] == [
        "      openapi: DELETE /v1/admin/users/{id}",
        "               GET /v1/admin/users/{id}",
        "      example: DELETE /v1/admin/users/x as user: was 403 role_required, now forwarded",
    ]


def test_a_parameter_that_can_equal_a_literal_is_named_with_that_value():
    assert affected(OPENED, "GET /v1/{owner}/{repo}/tags") == [
        ["GET /v1/{owner}/{repo}/tags (as /v1/admin/x/tags)"]
    ]


def test_unless_a_more_concrete_operation_takes_that_request():
    assert affected(OPENED, "GET /v1/{owner}/{repo}/tags", "GET /v1/admin/{repo}/tags") == [
        ["GET /v1/admin/{repo}/tags"]
    ]


def test_a_parameter_of_several_segments_reaches_the_deeper_paths():
    assert affected(OPENED, "GET /v1/admin/{file+}", "GET /v1/admin/{file}") == [["GET /v1/admin/{file+}"]]


def test_a_grown_allowance_names_its_operations_and_requests():
    whole, parts = [route("GET,POST /a")], [route("GET /a"), route("POST /a")]
    diff = Diff(*(policy_of(*routes, route("GET /b"), rate_limit="5/minute") for routes in (whole, parts)))
    assert affected(diff, "GET /a", "POST /a", "GET /b") == [["POST /a", "GET /a"]]
    seen = [RecordedRequest("GET", path, roles, NO_FACTS) for path in ("/a", "/b") for roles in (None, ())]
    assert TrafficCounts.of(diff, seen).share(diff.all_changes[0]) == "1 of 4 recorded requests"


def test_a_change_that_affects_something_real_comes_first():
    diff = Diff(
        *(policy_of(route("GET /a", who), route("GET /b", who)) for who in ("authenticated", "public"))
    )
    changes = as_json(diff, Evidence(operations=affected_operations(diff, operations("GET /b"))))["changes"]
    assert [(each["example"]["path"], len(each["operations"])) for each in changes] == [("/b", 1), ("/a", 0)]


def test_a_late_delete_is_shown_among_any_number_of_recorded_reads():
    seen = [RecordedRequest("GET", f"/v1/admin/users/{n}", ("user",), NO_FACTS) for n in range(500)]
    counts = TrafficCounts.of(OPENED, [*seen, seen[7], seen[9]._replace(method="DELETE")])
    [change] = OPENED.changes
    assert counts.examples(change)[:2] == [
        ("DELETE", "/v1/admin/users/9", 1),
        ("GET", "/v1/admin/users/7", 2),
    ]
    assert counts.hits[change] == 502 and len(counts.paths[change]["GET"]) == 50


def test_the_table_says_who_can_reach_each_operation():
    listed = operations("GET /v1/{team}/members", "PUT /v1/a", "GET /health", "DELETE /v1/admin/{id}")

    def rows(caller):
        table = OperationTable(policy_of(API, ADMIN), listed, caller).as_json()["operations"]
        return [(each["path"], each["onlyFor"], each["who"]) for each in table]

    assert rows(None) == [
        ("/health", None, "nobody (the edge's health page)"),
        ("/v1/a", None, "nobody (405 method_not_allowed)"),
        ("/v1/admin/{id}", None, "role admin"),
        ("/v1/{team}/members", None, "signed-in users"),
        ("/v1/{team}/members", "/v1/admin/members", "role admin"),
    ]
    assert rows("user") == [("/v1/{team}/members", None, "signed-in users")]
    assert rows("anonymous") == []
