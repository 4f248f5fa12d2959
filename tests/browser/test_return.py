"""`/?return=ADDRESS`: the workbench as the sign-in page of another application."""

import time
from itertools import count
from types import SimpleNamespace
from urllib.parse import quote, urlsplit

import pytest
from playwright.sync_api import expect

from tests.browser.services import guarded_application
from tests.browser.tab import HOST, origin_of
from tests.devapi.oidc_provider import OidcProvider
from tests.rig import Demo, Serve, free_port

pytestmark = pytest.mark.browser

PLACE = "/lab/tree/a%20b%2Fc.ipynb?x=1%262+3&y=%E4%BC%9A#cell-2"


@pytest.fixture
def guard(running):
    """Starts an application on another port, which sends visitors that it refuses to the tab's workbench."""

    def start(tab, accepts=lambda cookies: "hwlab_session=" in cookies, suffix=str):
        visits = []

        def redirect(port, path, cookies):
            visits.append(path)
            back = f"http://{HOST}:{port}{quote(path + suffix(), safe='')}"
            return None if accepts(cookies) else f"{tab.origin}/?return={back}"

        host = f"{HOST}:{running(guarded_application(redirect))}"
        tab.other_hosts.append(host)
        return SimpleNamespace(origin=f"http://{host}", visits=visits)

    return start


def submit_password(tab, user):
    tab.page.locator("[name=username]").fill(user.username)
    tab.page.locator("[name=password]").fill(user.password)
    tab.page.keyboard.press("Enter")


def test_a_password_leads_back_to_another_port_and_back_skips_the_workbench(demo, user, new_tab, guard):
    tab = new_tab(demo)
    application = guard(tab)
    tab.page.goto(application.origin + PLACE)
    submit_password(tab, user)
    expect(tab.page).to_have_url(application.origin + PLACE)
    expect(tab.page).to_have_title("Application")
    tab.page.go_back()
    assert tab.page.url == "about:blank"


def test_a_form_sent_without_the_scripts_help_leads_back_too(demo, user, new_tab, guard):
    tab = new_tab(demo)
    application = guard(tab)
    tab.page.goto(application.origin + PLACE)
    tab.page.locator("[name=username]").fill(user.username)
    tab.page.locator("[name=password]").fill(user.password)
    tab.page.locator("#login-form").evaluate("form => form.submit()")
    expect(tab.page).to_have_url(application.origin + PLACE)


@pytest.mark.parametrize("declines_first", [False, True])
def test_the_provider_leads_back(running, tmp_path, new_tab, guard, declines_first):
    port = free_port()
    provider = running(OidcProvider(f"http://{HOST}:{port}/auth/oidc/callback"))
    tab = new_tab(running(Demo(tmp_path, "--port", str(port), *provider.flags)))
    tab.other_hosts.append(urlsplit(provider.issuer).netloc)
    tab.tolerate("favicon.ico")
    application = guard(tab)
    tab.page.goto(application.origin + PLACE)
    if declines_first:
        tab.page.locator("button[name=deny]").click()
        tab.page.get_by_role("link", name="Sign in or register").click()
    tab.page.locator("input[name=login]").fill("user-c")
    tab.page.locator("button[name=allow]").click()
    expect(tab.page).to_have_url(application.origin + PLACE)


def test_a_visitor_who_is_signed_in_goes_at_once_to_a_path_on_the_same_port(signed_in):
    signed_in.page.goto(f"{signed_in.origin}/?return=%2Fhelp%3Fa%3D1%26b%3D2#routes", wait_until="commit")
    expect(signed_in.page).to_have_url(f"{signed_in.origin}/help?a=1&b=2#routes")


def test_an_address_elsewhere_is_ignored(signed_in, demo):
    for address in (f"{demo.url}/help", f"/\\127.0.0.1:{demo.port}/help", f"javascript://{HOST}/%0Aalert(1)"):
        signed_in.open(f"/?return={quote(address, safe='')}")
        expect(signed_in.page.locator(".whoami")).to_be_visible()
        expect(signed_in.page).to_have_url(f"{signed_in.origin}/")


def test_a_loop_stops_even_if_the_address_changes_and_the_link_tries_again(signed_in, guard):
    mended, rounds = [], count()
    application = guard(signed_in, accepts=lambda _: mended, suffix=lambda: str(next(rounds)))
    signed_in.page.goto(f"{application.origin}/x", wait_until="commit")
    expect(signed_in.page.get_by_text("keeps sending you back")).to_be_visible()
    assert application.visits == ["/x", "/x0", "/x01", "/x012"]
    mended.append(True)
    signed_in.page.get_by_role("link", name="Open the page").click()
    expect(signed_in.page).to_have_title("Application")


def test_a_loop_stops_even_if_a_round_is_slow(signed_in, guard):
    def refuse(_):
        if len(application.visits) == 2:
            time.sleep(10.5)

    application = guard(signed_in, accepts=refuse)
    signed_in.page.goto(f"{application.origin}/x", wait_until="commit")
    expect(signed_in.page.get_by_text("keeps sending you back")).to_be_visible()
    assert len(application.visits) == 4


def test_many_tabs_return_at_once(demo, user, new_tab, guard):
    first = new_tab(demo)
    application = guard(first)
    tabs = [first, *(new_tab(demo, beside=first) for _ in range(4))]
    for tab in tabs:
        tab.other_hosts = first.other_hosts
        tab.page.goto(f"{application.origin}/x")
        expect(tab.page.locator("#login-form")).to_be_visible()
    submit_password(first, user)
    for tab in tabs:
        expect(tab.page).to_have_title("Application")


def test_returns_in_other_tabs_do_not_count_as_a_loop(demo, signed_in, new_tab):
    for _ in range(4):
        tab = new_tab(demo, beside=signed_in)
        tab.page.goto(f"{tab.origin}/?return=%2Fhelp", wait_until="commit")
        expect(tab.page).to_have_url(f"{tab.origin}/help")


POLICY = """\
version: 1
routes:
  - {id: auth, methods: [GET, POST], path: "/auth/{rest...}", access: public}
  - {id: api, methods: [GET, POST], path: "/v1/{rest...}", access: authenticated}
  - {id: lab, methods: GET, path: "/lab/{rest...}", access: authenticated, backend: lab, encoded_paths: true}
"""


@pytest.mark.parametrize("layout", ["one port", "an edge each"])
def test_the_edges_sign_in_url_leads_there_and_back(running, tmp_path, new_tab, layout):
    (policy := tmp_path / "policy.yaml").write_text(POLICY)
    application = running(guarded_application(lambda *_: None))
    flags = ("--policy", policy, "--backend", f"lab=http://127.0.0.1:{application}", "--sign-in-url")
    if layout == "one port":
        demo = edge = running(Demo(tmp_path / "demo", *flags, "/?return={return}"))
    else:
        demo, port = running(Demo(tmp_path / "demo")), free_port()
        url = f"{origin_of(demo)}/?return=http://{HOST}:{port}{{return}}"
        edge = running(Serve(demo.url, "--port", port, *flags, url))
    tab = new_tab(demo)
    tab.other_hosts.append(f"{HOST}:{edge.port}")
    tab.page.goto(origin_of(edge) + PLACE)
    submit_password(tab, demo.users[1])
    expect(tab.page).to_have_title("Application")
    assert tab.page.url == origin_of(edge) + PLACE
