import pytest

from edge.policies.core.conditions import NO_FACTS
from edge.policies.diff import compare as diff_module
from edge.policies.diff.changes import Cause
from edge.policies.diff.compare import Diff, TooComplex, diff_policies
from edge.policies.diff.evidence import Evidence, RecordedRequest, TrafficCounts
from edge.policies.diff.report import as_markdown, as_text
from tests.policies.builders import ask, policy_of, route

READ = route("GET /v1/{rest...}")


def summaries(old, new):
    return [f"{change.kind}: {change.summary}" for change in diff_policies(policy_of(*old), policy_of(*new))]


CASES = {
    "opened": (
        [route("POST /pods/{pod}")],
        [route("POST /pods/{pod}", "public")],
        ["widened: anyone can now POST /pods/{pod}; before, signed-in users"],
    ),
    "a role added": (
        [route("GET /a", roles=["admin"])],
        [route("GET /a", roles=["admin", "ops"])],
        ["widened: role ops can now GET /a; before, role admin"],
    ),
    "a guard removed": (
        [READ, route("GET /v1/admin/{rest...}", roles=["admin"])],
        [READ],
        ["widened: signed-in users can now GET /v1/admin/{rest...}; before, role admin"],
    ),
    "a public route removed": (
        [READ, route("GET /v1/status", "public")],
        [READ],
        ["narrowed: anonymous callers can no longer GET /v1/status; now, signed-in users"],
    ),
    "HEAD alone": (
        [READ],
        [READ, route("HEAD /v1/a", "public")],
        ["widened: anyone can now HEAD /v1/a; before, signed-in users"],
    ),
    "a public route denied": (
        [route("GET /v1/{rest...}", "public")],
        [route("GET /v1/{rest...}", "public"), route("GET /v1/a", "deny")],
        [
            "narrowed: nobody can now GET /v1/a; now, denied",
            "changed: any method but GET on /v1/a: still refused, now with 404 route_not_found; "
            "before, 405 method_not_allowed",
        ],
    ),
    "two roles added": (
        [route("GET /a", roles=["admin"])],
        [route("GET /a", roles=["admin", "ops", "qa"])],
        ["widened: roles ops, qa can now GET /a; before, role admin"],
    ),
    "a guard added": (
        [route("GET /a")],
        [route("GET /a", roles=["admin", "ops"])],
        ["narrowed: signed-in users without role admin or ops can no longer GET /a; now, roles admin, ops"],
    ),
    "guarded by the roles that stand for the unnamed": (
        [route("GET /a", "public")],
        [route("GET /a", roles=["user", "other"])],
        [
            "narrowed: anonymous callers and signed-in users without role other or user "
            "can no longer GET /a; now, roles other, user"
        ],
    ),
    "a method removed": (
        [route("GET /a"), route("POST /a")],
        [route("GET /a")],
        [
            "narrowed: signed-in users can no longer POST /a; now, no route",
            "changed: POST /a for anonymous callers: still refused, now with 404 or 405 (no route); "
            "before, 401 unauthenticated",
        ],
    ),
    "something unlisted denied": (
        [route("GET /v1/a")],
        [route("GET /v1/a"), route("/v1/b", "deny")],
        [
            "changed: any method on /v1/b: still refused, now with 403 route_denied; "
            "before, 404 or 405 (no route)"
        ],
    ),
    "GET where HEAD was open": (
        [READ, route("HEAD /v1/a", "public")],
        [READ, route("GET /v1/a", "public")],
        ["widened: anyone can now GET (not HEAD) /v1/a; before, signed-in users"],
    ),
    "each route that opens is told apart": (
        [READ],
        [READ, route("GET /v1/a", "public"), route("GET /v1/b", "public")],
        [f"widened: anyone can now GET /v1/{name}; before, signed-in users" for name in "ab"],
    ),
    "each route that closes is told apart": (
        [READ, route("GET /v1/a", "public"), route("GET /v1/b", "public")],
        [READ],
        [f"narrowed: anonymous callers can no longer GET /v1/{name}; now, signed-in users" for name in "ab"],
    ),
    "split by path": ([READ], [route("GET /v1"), route("GET /v1/{a}/{rest...}"), route("GET /v1/b")], []),
    "a change behind a deny": (
        [route("/a", "deny"), route("GET /a")],
        [route("/a", "deny", max_body="1B"), route("GET /a", "public")],
        [],
    ),
    "the same limits in other units": (
        [route("GET /a", max_body="1MiB", idle_timeout="2m")],
        [route("GET /a", max_body="1024KiB", idle_timeout="120s", description="New words.")],
        [],
    ),
}


@pytest.mark.parametrize(("old", "new", "want"), CASES.values(), ids=CASES)
def test_a_change_is_summarized_in_a_sentence(old, new, want):
    assert summaries(old, new) == want


@pytest.mark.parametrize(
    ("key", "old", "new", "kind"),
    [
        ("max_body", "1MB", "1MiB", "widened"),
        ("idle_timeout", "1h", "none", "widened"),
        ("idle_timeout", "none", "1h", "narrowed"),
        ("idle_timeout", "1m", "61s", "widened"),
        ("idle_timeout", "1m", "59s", "narrowed"),
        ("rate_limit", "9/minute", "none", "widened"),
        ("rate_limit", "9/minute", "9/hour", "narrowed"),
        ("rate_limit", "60/minute", "1/second", "narrowed"),
        ("rate_limit", "59/minute", "1/second", "widened"),
        ("rate_limit", "1/second", "2/minute", "widened"),  # two requests in one second are now allowed
        ("compress", False, True, "changed"),
    ],
)
def test_limits(key, old, new, kind):
    [change] = summaries([route("GET /a", **{key: old})], [route("GET /a", **{key: new})])
    assert change.startswith(f"{kind}: {key} goes from")


def test_one_limit_raised_is_a_widening_though_another_is_lowered():
    [change] = summaries([route("GET /a")], [route("GET /a", max_body="1B", idle_timeout="none")])
    assert (
        change == "widened: max_body goes from 1MiB to 1B and idle_timeout goes from 120s to none for GET /a"
    )


def test_a_changed_default_is_one_change_that_points_at_its_line():
    routes = [route(f"GET /a{number}") for number in range(50)]
    [change] = diff_policies(policy_of(*routes, max_body="1MiB"), policy_of(*routes, max_body="2MiB"))
    assert change.summary.endswith("GET /a0 and 49 other paths")
    assert change.causes == (Cause("old", None, (2,)), Cause("new", None, (2,)))


def test_a_route_that_stops_inheriting_is_the_cause():
    old, new = policy_of(route("GET /a"), max_body="1B"), policy_of(route("GET /a", max_body="2B"))
    assert diff_policies(old, new)[0].causes == (Cause("old", "r0", (2, 4)), Cause("new", "r0", (4,)))


def test_a_default_that_is_counted_another_way_is_not_the_cause():
    old, new = (
        policy_of(route("GET /a", access), rate_limit="1/s") for access in ("authenticated", "public")
    )
    assert {cause.route for change in diff_policies(old, new) for cause in change.causes} == {"r0"}


def test_splitting_a_rate_limit_widens_it_and_merging_is_a_note():
    whole, parts = [route("POST,PUT /a")], [route("POST /a"), route("PUT /a")]
    one, two = (policy_of(*routes, rate_limit="5/minute") for routes in (whole, parts))
    split, merged = Diff(one, two), Diff(two, one)
    assert (split.changes, split.counter_changes) == ([], [(("r0",), ("r0", "r1"))])
    assert (merged.changes, merged.counter_changes) == ([], [(("r0", "r1"), ("r0",))])
    assert list(as_text(split))[1:] == [
        "1 widened, 0 narrowed, 0 changed.",
        "",
        "WIDENED",
        "  * the allowance goes from 5/minute to 5/minute plus 5/minute for POST, PUT /a, "
        "because each route counts separately",
        "      example: PUT /a as user: still forwarded",
        "      old:     r0 (lines 2, 4)",
        "      new:     r0 (lines 2, 4), r1 (lines 2, 5)",
    ]
    assert "each for `r0`, `r1` now share that of `r0`" in list(as_markdown(merged))[-1]
    assert Diff(two, two).counter_changes == Diff(policy_of(*whole), policy_of(*parts)).counter_changes == []


@pytest.mark.parametrize(
    ("first", "second", "grows"),
    [
        ("30/minute", "30/minute", False),
        ("30/minute", "31/minute", True),
        ("1/second", "1/minute", True),
        ("30/hour", "30/day", False),
    ],
)
def test_a_split_widens_only_if_the_parts_allow_more_together(first, second, grows):
    old = policy_of(route("GET /a/{b}", rate_limit="60/minute"))
    new = policy_of(route("GET /a/{b}", rate_limit=first), route("GET /a/b", rate_limit=second))
    assert bool(Diff(old, new).allowances) == grows


def test_a_split_off_route_that_the_old_callers_cannot_use_adds_no_allowance():
    whole = route("GET /a/{b}", roles="admin")
    old, new = ([whole], [whole, route("GET /a/b", roles="ops")])
    assert not Diff(*(policy_of(*routes, rate_limit="5/minute") for routes in (old, new))).allowances


@pytest.mark.parametrize(
    ("kept", "where", "example"),
    [
        (["/{rest}"], "any path 2 or more segments below /v1/admin, and /v1/admin itself", "/v1/admin/x/x"),
        ([""], "any path below /v1/admin", "/v1/admin/x"),
        (["", "/{a}", "/{a}/{b}"], "any path 3 or more segments below /v1/admin", "/v1/admin/x/x/x"),
        (["", "/keys"], "any path below /v1/admin (except /v1/admin/keys)", "/v1/admin/x"),
        (["/{a}/{b}"], "/v1/admin/{rest...} (except /v1/admin/{a}/{b})", "/v1/admin/x"),
    ],
)
def test_a_shortened_pattern_names_the_deeper_paths_that_it_opens(kept, where, example):
    def admin(*tails):
        return policy_of(
            route("GET,DELETE /v1/{rest...}"),
            *(route(f"GET,DELETE /v1/admin{tail}", roles="admin") for tail in tails),
        )

    [change] = Diff(admin("/{rest...}"), admin(*kept)).changes
    assert change.summary == f"signed-in users can now GET, DELETE {where}; before, role admin"
    assert str(change.example) == f"DELETE {example} as user"


def test_a_new_catch_all_is_shown_beside_a_restricted_route():
    old = [route("GET /v1/boards/mine/all"), route("GET /v1/admin/users", roles="admin")]
    widened, *_ = diff_policies(policy_of(*old), policy_of(*old, READ))
    assert str(widened.example) == "GET /v1/admin as user"


def test_the_bundle_loses_the_paths_below_a_new_first_segment():
    assert "changed: the bundle loses GET /settings/{rest...}; now 404 or 405 (no route)" in summaries(
        [READ], [READ, route("POST /settings/save")]
    )


def test_the_removed_route_is_the_cause_when_the_bundle_gains_paths():
    changes = diff_policies(policy_of(READ, route("POST /settings/save")), policy_of(READ))
    assert changes[1].summary == "the bundle gains GET /settings/{rest...}; before, 404 or 405 (no route)"
    assert {change.causes for change in changes} == {(Cause("old", "r1", (5,)),)}


def test_the_new_route_is_the_cause_when_a_404_becomes_a_405():
    old = [route("GET /v1/a")]
    changes = diff_policies(policy_of(*old), policy_of(*old, route("GET /v1/b")))
    [change] = (change for change in changes if change.after.status == 405)
    assert change.causes == (Cause("new", "r1", (5,)),)


def test_the_headline_says_alike_only_when_nothing_changes():
    def headline(old, new):
        return list(as_text(Diff(policy_of(*old, rate_limit="5/s"), policy_of(*new, rate_limit="5/s"))))[1]

    assert headline([READ], [READ]) == "The two policies behave alike for every request."
    whole, parts = [route("GET,PUT /a")], [route("GET /a"), route("PUT /a")]
    assert headline(parts, whole).endswith("any one request.")
    assert headline(whole, parts).startswith("1 widened")
    assert headline([READ], [READ | {"roles": ["admin"]}]) == "0 widened, 1 narrowed, 0 changed."


def test_exceptions_that_the_summary_truncates_are_listed_in_full():
    guards = [route(f"GET /v1/{name}", roles="admin") for name in "abcd"]
    text = "\n".join(as_text(Diff(policy_of(*guards, READ), policy_of(*guards, READ | {"access": "public"}))))
    assert "GET /v1/{rest...} (except /v1/a, /v1/b and 2 more); before" in text
    assert "covers:  GET /v1/{rest...} (except /v1/a, /v1/b, /v1/c, /v1/d)" in text


def test_recorded_traffic_counts_by_role_and_with_methods_that_no_route_names():
    old = [route("GET /v1/a", roles="admin")]
    diff = Diff(
        policy_of(*old), policy_of(route("GET /v1/a", roles=["admin", "ops"]), route("/v1/b", "deny"))
    )
    seen = [
        RecordedRequest("GET", "/v1/a", role and (role,), NO_FACTS)
        for role, times in (("ops", 1), ("admin", 2), ("qa", 4), (None, 8))
        for _ in range(times)
    ]
    traffic = TrafficCounts.of(diff, seen + [RecordedRequest("BREW", "/v1/b", ("qa",), NO_FACTS)] * 16)
    assert [traffic.hits[change] for change in diff.changes] == [1, 16]
    assert list(as_text(diff, Evidence(traffic)))[1].endswith("this touches 17 of 31 recorded requests.")


def test_changing_the_letter_case_of_a_literal_is_a_real_change():
    changes = summaries([route("GET /v1/Pods", "public")], [route("GET /v1/pods", "public")])
    assert changes[0] == "widened: anyone can now GET /v1/pods; before, refused for its letter case"
    assert changes[1].startswith("narrowed: nobody can now GET /v1/Pods")


def test_a_third_spelling_is_found_when_both_plain_ones_are_taken():
    old, new = policy_of(READ, route("GET /v1/ab", "public")), policy_of(READ, route("GET /v1/AB"))
    diff = Diff(old, new)
    assert (str(ask(old, "GET /v1/Ab", "user")), str(ask(new, "GET /v1/Ab", "user"))) == (
        "400 ambiguous_path",
        "forwarded",
    )
    assert diff.find("GET", "/v1/Ab", "user").example.path == "/v1/Ab"


def test_a_catch_all_is_not_said_to_open_the_edges_own_pages():
    [change] = diff_policies(
        *(policy_of(route("GET /{rest...}", each)) for each in ("authenticated", "public"))
    )
    assert set(change.scopes[0].excepted) == {"/health", "/health/live", "/help"}


def test_other_spellings_are_listed_separately():
    diff = Diff(policy_of(READ, route("GET /v1/status", "public")), policy_of(READ))
    [spelling] = diff.spellings
    assert (str(spelling.before), spelling.kind) == ("400 ambiguous_path", "changed")
    assert diff.find("GET", "/v1/sTaTus", "user") is spelling
    assert diff.find("GET", "/v1/%73tatus/?a", None) is diff.changes[0]
    assert diff.find("GET", "/v1/../status", None) is None


def test_an_example_segment_differs_from_every_literal():
    old = [READ, route("GET /v1/x", "public"), route("GET /v1/X1", "public")]
    [change] = diff_policies(policy_of(*old), policy_of(*old, route("GET /v1/{a}", "public")))
    assert change.example.path == "/v1/x2"


def test_a_diff_can_exceed_its_budget_although_both_policies_load(monkeypatch):
    monkeypatch.setattr(diff_module, "MAX_STEPS", 50_000)
    rows = policy_of(*(route(f"GET /a{number}/{{b}}") for number in range(100)))
    columns = policy_of(*(route(f"GET /{{a}}/b{number}") for number in range(100)))
    assert diff_policies(rows, rows) == []
    with pytest.raises(TooComplex, match="more than 50,000 steps"):
        diff_policies(rows, columns)
