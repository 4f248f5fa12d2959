"""What a decision tells the client, and how it reads in a report and in JSON."""

import pytest

from edge.policies import RequestFacts, decide, match
from edge.policies.core.forwarding import Delivery, Forwarding
from edge.policies.core.matching import match_preflight
from tests.policies.builders import ask, policy_of, route

APP, OTHER = "https://app.test", "https://other.test"
POLICY = policy_of(
    route(
        "GET,PUT /shared", roles=["admin"], origins=[APP, "https://b.test"], networks=["10.0.0.0/8", "::1"]
    ),
    route("GET /socket", "public", websocket=True, max_body="0B", idle_timeout="90s", rate_limit="2/minute"),
    route("POST /hook", "public", origins="any", max_body="1KiB", idle_timeout="none"),
    route("/closed", "deny"),
    route("GET /files/{rest...}", "public", encoded_paths=True),
    route("/files/secret", "deny"),
)
SHARED, SOCKET, HOOK, CLOSED, FILES, _ = POLICY.routes
INSIDE = RequestFacts("10.0.0.1", APP)
UPGRADE = RequestFacts(websocket=True)


def decision_for(line, role=None, facts=INSIDE):
    return decide(match(POLICY, *line.split()), role, facts)


OWN_PAGES = "from a browser must come from this site's own pages."
REFUSALS = {
    "another role": ("GET /shared", INSIDE, SHARED, True, "This route is for role admin."),
    "another network": (
        *("GET /shared", RequestFacts("192.0.2.1", APP), SHARED, True),
        "This route is not open to your network.",
    ),
    "a foreign write": (
        "PUT /shared",
        RequestFacts("10.0.0.1", OTHER),
        SHARED,
        False,
        f"A write {OWN_PAGES}",
    ),
    "a foreign tunnel": (
        "GET /socket",
        UPGRADE._replace(origin=OTHER),
        SOCKET,
        False,
        f"A WebSocket {OWN_PAGES}",
    ),
    "an encoded path": ("GET /socket/a;b", INSIDE, None, False, "The path has a semicolon (;)."),
    "an encoded path with two readings": (
        *("GET /files/secret;a", INSIDE, None, False),
        "The path has a semicolon (;), and a backend could read it as a path of another route.",
    ),
}


@pytest.mark.parametrize("line,facts,its_route,cors,message", REFUSALS.values(), ids=REFUSALS)
def test_a_refusal_names_its_route_and_its_cause_and_forwards_nothing(line, facts, its_route, cors, message):
    decision = decision_for(line, "user", facts)
    assert (decision.route, decision.cors, decision.message) == (its_route, cors, message)
    assert (decision.forwarding, decision.delivery, decision.limits) == (None, None, None)


def test_the_messages_of_a_denial_and_of_another_method():
    policy = policy_of(route("GET /a"), route("PUT /a", "deny"))
    denial, other = ask(policy, "PUT /a"), ask(policy, "POST /a")
    assert (denial.route.id, denial.message) == ("r1", "The policy denies this route.")
    assert (other.route, other.message) == (None, "This path takes only GET, HEAD.")


def test_a_preflight_has_the_route_and_path_of_its_request_but_needs_no_login():
    found = match_preflight(POLICY, "PUT", "/shared", APP)
    assert (found.route, found.segments, found.method) == (SHARED, ("shared",), "OPTIONS")
    assert found.needs_caller is False


def test_a_refusal_as_json():
    assert decision_for("GET /closed").as_json() == {
        "verdict": "refuse",
        "status": 403,
        "code": "route_denied",
        "route": "r3",
        "line": 7,
        "allow": [],
        "limits": None,
    }
    assert decision_for("GET /hook").as_json() == {
        "verdict": "refuse",
        "status": 405,
        "code": "method_not_allowed",
        "route": None,
        "line": None,
        "allow": ["POST"],
        "limits": None,
    }


def test_a_tunnel_as_json():
    assert decision_for("GET /socket", facts=UPGRADE).as_json() == {
        "verdict": "forward",
        "status": None,
        "code": None,
        "route": "r1",
        "line": 5,
        "allow": [],
        "limits": {
            "max_body": "0B",
            "idle_timeout": "90s",
            "rate_limit": "2/minute per address",
            "compress": "false",
        },
        "forwarding": {
            "backend": "upstream",
            "websocket": True,
            "keep_host": False,
            "pass_login": True,
            "encoded_paths": False,
        },
        "tunnel": True,
    }


def test_json_has_cors_only_for_a_listed_origin():
    assert decision_for("GET /shared", "admin").as_json()["cors"] is True
    plain = decision_for("POST /hook").as_json()
    assert plain.keys().isdisjoint({"cors", "tunnel", "forwarding"})
    assert (plain["limits"]["rate_limit"], plain["limits"]["idle_timeout"]) == ("none", "none")


TEXTS = {
    "forwarded with CORS headers": lambda: decision_for("GET /shared", "admin"),
    "tunnelled": lambda: decision_for("GET /socket", facts=UPGRADE),
    f" from 10.0.0.1 on a page of {APP} (WebSocket)": lambda: INSIDE._replace(websocket=True),
    "forwarded to upstream": Delivery,
    "forwarded to upstream with no login": lambda: Delivery(pass_login=False),
    "tunnelled to wiki": lambda: Delivery("wiki", pass_login=False, tunnel=True),
    "forwarded to wiki with the public Host and the login": lambda: Delivery("wiki", keep_host=True),
    "role admin from 10.0.0.0/8, ::1": lambda: SHARED.audience_and_networks,
    "nobody": lambda: CLOSED.audience_and_networks,
}


@pytest.mark.parametrize("want,make", TEXTS.items(), ids=TEXTS)
def test_the_words_of_a_report(want, make):
    assert str(make()) == want


@pytest.mark.parametrize(
    "forwarding,shown",
    [
        (Forwarding(), {}),
        (Forwarding(pass_login=False), {"pass_login": "false"}),
        (Forwarding("Wiki", pass_login=False), {"backend": "Wiki", "pass_login": "false"}),
        (Forwarding("Wiki", websocket=True), {"backend": "Wiki", "websocket": "true", "pass_login": "true"}),
    ],
)
def test_a_reviewer_sees_each_unusual_key_and_a_login_that_goes_to_a_named_backend(forwarding, shown):
    assert forwarding.unusual() == shown


def test_a_reviewer_sees_the_origins():
    assert [each.options for each in (SHARED, HOOK, FILES)] == [
        {"origins": f"{APP} https://b.test"},
        {"origins": "any"},
        {"encoded_paths": "true"},
    ]


@pytest.mark.parametrize("gain", ["pass_login", "tunnel", "cors"])
def test_each_gain_alone_makes_a_delivery_exceed_another(gain):
    least = Delivery(pass_login=False)
    more = least._replace(**{gain: True})
    assert (more.exceeds(least), least.exceeds(more), more.exceeds(more)) == (True, False, False)


def test_conditions_apply_to_a_preflight_but_not_to_a_denial():
    assert decide(match_preflight(POLICY, "PUT", "/shared", APP), None, INSIDE).cors
    assert decision_for("PUT /closed").code == "route_denied"
