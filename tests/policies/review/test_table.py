from edge.policies.review.table import AccessTable
from tests.policies.builders import policy_of, route

POLICY = policy_of(
    route("GET /v1/admin", roles="admin"),
    route("GET /v1", "public"),
    route("GET /v1/{rest...}"),
    route("/v1/{pod}/leases", "deny"),
    route("GET /v1/a/leases", "public"),
    route("GET /固件", "public"),
)


def rows(caller=None):
    return {row["id"]: row for row in AccessTable(POLICY, caller).as_json()["routes"]}


def test_a_wider_route_is_listed_before_the_routes_inside_it():
    assert list(rows()) == ["r2", "r1", "r3", "r4", "r0", "r5"]


def test_a_caller_sees_the_denials_and_what_lets_them_through():
    assert rows().keys() - rows("anonymous").keys() == {"r0", "r2"}
    assert rows().keys() - rows("user").keys() == {"r0"}
    assert rows("admin") == rows()


def test_a_deny_has_every_method_and_no_limits():
    assert (rows()["r3"]["methods"], rows()["r3"]["limits"]) == (["*"], None)
    assert (rows()["r1"]["methods"], rows()["r1"]["limits"]["max_body"]) == (("GET",), "1MiB")


def test_a_route_behind_a_deny_is_not_shown_as_open():
    [line] = (line for line in AccessTable(POLICY).as_text() if line.startswith("/v1/a/leases"))
    assert "(never wins)" in line and "anyone" not in line


def test_chinese_takes_two_columns():
    head, *_, last, _, _ = AccessTable(POLICY).as_text()
    assert last.index("GET") + len("固件") == head.index("METHODS")
