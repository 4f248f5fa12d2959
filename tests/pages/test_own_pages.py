"""/help shows each visitor only their own routes, and the edge's pages can step aside."""

import pytest

from tests.edges import POLICY
from tests.wire import SIGNED_IN, ask, raw_response

MORE = """\
  - {id: staff, methods: GET, path: /v1/staff, access: authenticated, roles: [admin, auditor]}
  - {id: office, methods: GET, path: /office, access: public, networks: 10.0.0.0/8}
  - {id: overruled, methods: GET, path: /v1/leases/list, access: public}
"""
HIDDEN_FROM_ALL = ("leases", "auditor", "office", "10.0.0.0")
VISITORS = {
    "anonymous": ([], "/open/", ("/v1", "admin")),
    "a stale cookie": ([("Cookie", "hwlab_session=stale")], "/open/", ("/v1", "admin")),
    "a user": (SIGNED_IN, "/v1/scarce", ("admin", "staff")),
    "an admin's key": ([("Authorization", "Bearer root")], "/v1/staff", ()),
}


@pytest.mark.parametrize("accept", ["text/html", "*/*"])
async def test_help_shows_only_what_the_visitor_may_reach(start_edge, policy_file, accept):
    policy_file.write_text(POLICY + MORE)
    edge = await start_edge()
    # Twice and on one edge, so that a cached page would show.
    for login, shown, hidden in [*VISITORS.values()] * 2:
        page = (await ask(edge, "GET", "/help", [*login, ("Accept", accept)])).body.decode()
        assert shown in page
        assert [word for word in hidden + HIDDEN_FROM_ALL if word in page] == []


async def test_help_shows_the_routes_of_the_visitors_network(start_edge, policy_file):
    policy_file.write_text(POLICY + MORE)
    edge = await start_edge(trusted_proxy=["127.0.0.1"])
    assert b"/office" in (await ask(edge, "GET", "/help", [("X-Forwarded-For", "10.0.0.7")])).body


async def test_help_checks_no_login_for_a_network_that_no_protected_route_takes(
    start_edge, backend, policy_file
):
    route = "{id: office, methods: GET, path: /office, access: authenticated, networks: 10.0.0.0/8}"
    policy_file.write_text(f"version: 1\nroutes: [{route}]\n")
    edge = await start_edge(trusted_proxy=["127.0.0.1"])
    assert not (await ask(edge, "GET", "/help", SIGNED_IN)).json["signedIn"]
    assert not backend.checks
    assert (await ask(edge, "GET", "/help", [*SIGNED_IN, ("X-Forwarded-For", "10.0.0.7")])).json["signedIn"]


async def test_help_links_to_the_sign_in_page(start_edge, policy_file):
    policy_file.write_text("version: 1\nroutes: [{id: a, methods: GET, path: /a, access: authenticated}]\n")
    edge = await start_edge(sign_in_url="https://lab.test/in?x=1&next={return}")
    anonymous, user = [
        (await ask(edge, "GET", "/help", [*login, ("Accept", "text/html")])).body for login in ([], SIGNED_IN)
    ]
    assert b'href="https://lab.test/in?x=1&amp;next=%2Fhelp"' in anonymous
    assert b"No route is open to you" in anonymous
    assert b"lab.test" not in user and b"No route is open to you" not in user


async def test_help_is_served_as_to_anyone_while_logins_cannot_be_checked(edge, backend):
    backend.check_reply = raw_response(status=500)
    reply = await ask(edge, "GET", "/help", SIGNED_IN)
    assert (reply.status, reply.json["signedIn"]) == (200, False)


async def test_an_application_can_have_the_paths_of_the_edges_pages(start_edge, backend, policy_file):
    route = '{id: app, methods: GET, path: "/{rest...}", access: public}'
    policy_file.write_text(f"version: 1\npages: {{prefix: /_edge}}\nroutes: [{route}]\n")
    edge = await start_edge()
    for path in ("/health", "/health/live", "/help"):
        assert (await ask(edge, "GET", path)).body == b"ok"
        assert (await ask(edge, "GET", "/_edge" + path)).json["serviceId"] == "hwlab-cloud-web"
    assert (await ask(edge, "GET", "/_edge/help")).json["local"][1]["path"] == "/_edge/health"
    assert len(backend.seen) == 3


async def test_help_and_the_bundle_can_be_turned_off(start_edge, policy_file):
    policy_file.write_text(POLICY + "pages: {help: false, bundle: false}\n")
    edge = await start_edge()
    for path in ("/", "/help", "/assets/main-K3QZ7ABD.js", "/boards"):
        assert (await ask(edge, "GET", path, [("Accept", "text/html")])).error == (404, "route_not_found")
    assert (await ask(edge, "GET", "/health")).json["ok"]
