import re
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.browser.services import cli
from tests.browser.tab import HOST
from tests.devapi.oidc_provider import OidcProvider
from tests.rig import Demo, free_port

pytestmark = pytest.mark.browser


def test_the_form_signs_in_and_the_page_shows_the_user_and_the_service_health(demo, user, new_tab):
    tab = new_tab(demo)
    assert tab.open() == "anonymous"
    assert tab.page.evaluate("[isSecureContext, typeof navigator.clipboard]") == [False, "undefined"]
    expect(tab.page.locator("[data-pods-blocker]")).to_contain_text("sign in")
    assert tab.page.locator("#login-form").evaluate("form => form.method") == "post"

    tab.sign_in(user)
    expect(tab.page.locator(".whoami")).to_contain_text(re.compile("Engineer.*User"))
    expect(tab.page.locator(".hop[data-health=up]")).to_have_count(3)
    assert not any(user.password in request.url for request in tab.requests)

    tab.sign_out()
    assert tab.reload() == "anonymous"


def test_a_wrong_password_is_reported_and_the_name_stays(demo, user, new_tab):
    tab = new_tab(demo)
    tab.tolerate("401.*/auth/login")
    tab.open()
    tab.page.locator("[name=username]").fill(user.username)
    tab.page.locator("[name=password]").fill("not it")
    tab.button("Sign in").click()
    expect(tab.page.get_by_role("alert")).to_have_text("The username or password is wrong")
    expect(tab.page.locator("[name=username]")).to_have_value(user.username)


def test_a_form_sent_without_the_scripts_help_keeps_credentials_out_of_the_url(demo, user, new_tab):
    tab = new_tab(demo)
    tab.open("/?panel=help")
    tab.page.locator("[name=username]").fill(user.username)
    tab.page.locator("[name=password]").fill(user.password)
    tab.page.locator("#login-form").evaluate("form => form.submit()")
    expect(tab.page.get_by_role("dialog", name="Help")).to_be_visible()
    assert not any(user.password in request.url for request in tab.requests)


def test_an_expired_login_keeps_the_draft_and_the_running_turn(tab, user):
    trace_id = tab.start()
    tab.input.fill("half a thought")
    tab.tolerate("401")
    tab.page.context.clear_cookies()
    expect(tab.notice("expired")).to_be_visible()
    expect(tab.page.locator("body")).not_to_contain_text("half a thought")

    tab.sign_in(user)
    expect(tab.input).to_have_value("half a thought")
    expect(tab.turn).to_have_attribute("data-trace-id", trace_id)
    tab.send("finish")
    tab.ends()


def test_a_message_that_meets_an_expired_login_is_back_in_the_composer(tab, user):
    def expire(route):
        tab.page.context.clear_cookies()
        route.fulfill(status=401, json={"error": {"code": "unauthenticated"}, "serviceId": "hwlab-cloud-web"})

    tab.tolerate("401")
    tab.page.route("**/v1/agent/chat", expire, times=1)
    tab.send("flash it")
    expect(tab.notice("expired")).to_be_visible()
    tab.sign_in(user)
    expect(tab.input).to_have_value("flash it")
    expect(tab.turns).to_have_count(0)


def test_a_login_that_cannot_be_checked_signs_nobody_out(tab):
    refusal = {"error": {"code": "auth_unavailable", "message": "No check."}, "serviceId": "hwlab-cloud-web"}
    tab.tolerate("503")
    tab.input.fill("still here")
    tab.page.route(re.compile("/v1|/auth"), lambda route: route.fulfill(status=503, json=refusal))
    expect(tab.page.locator("[data-hop=cloud-api]")).to_have_attribute("data-health", "down")
    with tab.page.expect_response("**/auth/session"):
        expect(tab.page.locator("[data-hop=edge]")).to_have_attribute("data-health", "up")
    expect(tab.page.locator("body")).to_have_attribute("data-auth-state", "authenticated")
    expect(tab.input).to_have_value("still here")
    tab.page.unroute_all()
    expect(tab.page.locator(".hop[data-health=up]")).to_have_count(3)


def test_the_next_user_of_a_browser_sees_nothing_of_the_last_in_any_tab(demo, user, tab, new_tab):
    tab.ask("say: the first user's secret")
    tab.input.fill("the first user's draft")
    other = new_tab(demo, beside=tab)
    other.open()
    expect(other.input).to_have_value("the first user's draft")

    other.tolerate("401.*/v1")
    tab.sign_out()
    expect(other.page.locator("body")).to_have_attribute("data-auth-state", "anonymous")
    tab.sign_in(demo.users[2])
    for each in (tab, other):
        expect(each.notice("session_required")).to_be_visible()
        expect(each.input).to_have_value("")
        assert "first user" not in each.page.content()
        assert each.session_id() is None

    tab.sign_out()
    tab.sign_in(user)
    expect(tab.input).to_have_value("the first user's draft")


def test_a_shared_url_opens_nothing_of_another_user(demo, tab, new_tab):
    trace_id = tab.ask("say: private")
    stranger = new_tab(demo)
    stranger.tolerate("404")
    stranger.open(f"/?trace={trace_id}")
    stranger.sign_in(demo.users[2])
    expect(stranger.notice("trace_not_found")).to_be_visible()
    stranger.open(f"/?session={tab.session_id()}")
    expect(stranger.notice("session_not_found")).to_be_visible()
    assert "private" not in stranger.page.content()


@pytest.mark.parametrize("index,offered", [(0, 1), (1, 0)], ids=["admin", "user"])
def test_the_list_of_users_is_offered_only_if_cloud_api_grants_the_capability(demo, new_tab, index, offered):
    tab = new_tab(demo)
    tab.open("/?panel=account")
    tab.sign_in(demo.users[index])
    expect(tab.dialog).to_contain_text("Administrator" if offered else "Engineer")
    expect(tab.button("Users")).to_have_count(offered)
    if offered:
        tab.button("Users").click()
        expect(tab.dialog.get_by_role("cell", name="user-b")).to_be_visible()


@pytest.fixture
def oidc(request, running, tmp_path, new_tab):
    port, settings = free_port(), getattr(request, "param", {})
    provider = running(OidcProvider(f"http://{HOST}:{port}/auth/oidc/callback", **settings))
    demo = running(Demo(tmp_path, "--port", str(port), "--pace", "0.2", *provider.flags))

    def open_tab(**options):
        tab = new_tab(demo, **options)
        tab.other_hosts.append(urlsplit(provider.issuer).netloc)
        tab.tolerate("favicon.ico")
        # A poll may be in flight when the cookie is revoked.
        tab.tolerate("401.*/v1")
        return tab

    return SimpleNamespace(tab=open_tab(), new_tab=open_tab, demo=demo, issuer=provider.issuer)


def sign_in_at_provider(tab, name):
    tab.page.locator("input[name=login]").fill(name)
    tab.page.locator("button[name=allow]").click()
    expect(tab.page.locator(".whoami")).to_contain_text(name)


def arrive_as(tab, name):
    tab.page.goto(tab.origin)
    sign_in_at_provider(tab, name)


def press_sign_out(tab):
    tab.page.locator(".whoami-button").click()
    tab.button("Sign out").click()


def sign_in_link(tab):
    return tab.page.get_by_role("link", name="Sign in or register")


def default_key(tab):
    return tab.page.evaluate("fetch('/v1/api-keys/default').then(r => r.json())")["key"]["secret"]


def expect_signed_out(tab):
    """The page decides whether to go to the provider before it paints this notice."""
    expect(tab.notice("signed_out")).to_be_visible()
    expect(sign_in_link(tab)).to_have_attribute("href", re.compile("&prompt=login$"))


def visits_to_sign_in(*tabs):
    return sum("/auth/oidc/login" in request.url for tab in tabs for request in tab.requests)


def test_a_real_provider_signs_in_and_returns_to_the_page_asked_for(oidc):
    page = oidc.tab.page
    page.goto(f"{oidc.tab.origin}/?panel=keys")
    page.locator("input[name=login]").fill("user-c")
    assert page.url.startswith(oidc.issuer)
    page.locator("button[name=allow]").click()
    expect(page.get_by_role("dialog", name="API keys")).to_be_visible()
    assert page.url == f"{oidc.tab.origin}/?panel=keys"

    page.keyboard.press("Escape")
    expect(page.locator(".whoami")).to_contain_text("user-c")
    press_sign_out(oidc.tab)
    page.locator("button[name=logout]").click()
    expect(page.locator("body")).to_have_attribute("data-auth-state", "anonymous")
    expect(sign_in_link(oidc.tab)).to_be_visible()


def test_a_refusal_at_the_provider_is_shown_and_leaves_the_fallback_form(oidc):
    page = oidc.tab.page
    page.goto(oidc.tab.origin)
    page.locator("button[name=deny]").click()
    expect(page.get_by_role("alert")).to_contain_text("declined")
    oidc.tab.button("Use a local password").click()
    oidc.tab.sign_in(oidc.demo.users[0])
    expect(page).to_have_url(f"{oidc.tab.origin}/")


def test_signing_out_ends_the_providers_login_and_lets_the_next_person_in(oidc):
    tab = oidc.tab
    arrive_as(tab, "user-c")
    session_id, key = tab.new_session(), default_key(tab)
    tab.ask("say: the secret of user-c")
    tab.input.fill("the draft of user-c")
    already_open = oidc.new_tab(beside=tab)
    assert already_open.open() == "authenticated"

    press_sign_out(tab)
    tab.page.locator("button[name=logout]").click()
    expect_signed_out(tab)
    expect_signed_out(already_open)
    opened_later = oidc.new_tab(beside=tab)
    restarted = oidc.new_tab(storage_state=tab.page.context.storage_state())
    tabs = (tab, already_open, opened_later, restarted)
    assert [tab.reload(), already_open.reload(), opened_later.open(), restarted.open()] == ["anonymous"] * 4
    for each in tabs:
        expect_signed_out(each)
    assert visits_to_sign_in(*tabs) == 1

    # With no `prompt=login`, the provider shows its form only because its own login has ended.
    tab.page.goto(f"{tab.origin}/auth/oidc/login")
    sign_in_at_provider(tab, "user-d")
    for each in (tab, already_open, opened_later):
        expect(each.page.locator(".whoami")).to_contain_text("user-d")
        expect(each.notice("session_required")).to_be_visible()
        expect(each.input).to_have_value("")
        assert "user-c" not in each.page.content() and session_id not in each.page.content()
    assert default_key(tab) != key


def test_a_user_who_stays_signed_in_at_the_provider_is_signed_out_here(oidc):
    tab = oidc.tab
    arrive_as(tab, "user-c")
    press_sign_out(tab)
    tab.page.locator("#stay").click()
    expect_signed_out(tab)
    assert tab.reload() == "anonymous"
    expect(tab.notice("signed_out")).to_contain_text("still holds your login")
    assert visits_to_sign_in(tab) == 1

    tab.page.get_by_role("link", name="Sign out at the identity provider").click()
    tab.page.locator("#stay").click()
    sign_in_link(tab).click()
    sign_in_at_provider(tab, "user-d")


def test_going_back_from_the_providers_question_stays_signed_out(oidc):
    tab = oidc.tab
    arrive_as(tab, "user-c")
    tab.new_session()
    press_sign_out(tab)
    expect(tab.page.locator("#stay")).to_be_visible()
    tab.page.go_back()
    expect_signed_out(tab)
    assert (tab.page.url, visits_to_sign_in(tab)) == (f"{tab.origin}/", 1)


@pytest.mark.parametrize("oidc", [{"post_logout_registered": False}], indirect=True, ids=["unregistered"])
def test_the_providers_login_ends_even_if_it_will_not_send_the_browser_back(oidc):
    tab = oidc.tab
    arrive_as(tab, "user-c")
    press_sign_out(tab)
    tab.page.locator("button[name=logout]").click()
    expect(tab.page.locator("body")).to_have_text("Signed out at the provider")
    assert tab.open() == "anonymous"
    expect_signed_out(tab)


LOGOUT_RESPONSES = {
    "only ok": lambda route: route.fulfill(json={"ok": True}),
    "204": lambda route: route.fulfill(status=204),
    "lost": lambda route: route.abort(),
}


@pytest.mark.parametrize("respond", LOGOUT_RESPONSES.values(), ids=LOGOUT_RESPONSES)
def test_with_no_url_to_end_the_providers_login_the_page_says_so_and_stays_signed_out(oidc, respond):
    def revoke(route):
        # Only the browser can resolve the page's host.
        route.fetch(url=f"{oidc.demo.url}/auth/logout", headers={"Cookie": cookie})
        respond(route)

    tab = oidc.tab
    arrive_as(tab, "user-c")
    cookie = "; ".join(f"{item['name']}={item['value']}" for item in tab.page.context.cookies(tab.origin))
    tab.tolerate("ERR_FAILED.*/auth/logout")
    tab.page.route("**/auth/logout", revoke)
    tab.sign_out()
    other = oidc.new_tab(beside=tab)
    assert (tab.reload(), other.open()) == ("anonymous", "anonymous")
    for each in (tab, other):
        expect_signed_out(each)
        expect(each.notice("signed_out")).to_contain_text("may still hold your login")
    assert visits_to_sign_in(tab, other) == 1

    sign_in_link(tab).click()
    sign_in_at_provider(tab, "user-d")

    # Someone has signed in, so a visitor is sent to the provider again.
    other.page.close()
    tab.page.context.clear_cookies()
    tab.page.goto(tab.origin)
    expect(tab.page.locator("input[name=login]")).to_be_visible()


@pytest.mark.parametrize("way", ["link", "reload"])
def test_signing_in_again_keeps_the_selection_that_the_cli_made(oidc, way):
    tab = oidc.tab
    arrive_as(tab, "user-c")
    first, user = tab.new_session(), SimpleNamespace(api_key=default_key(tab))
    tab.page.context.clear_cookies(name="hwlab_session")
    expect(tab.notice("expired")).to_be_visible()
    second = cli(oidc.demo, user, "agent session create")["body"]["session"]["sessionId"]
    assert tab.session_id() == first

    if way == "link":
        sign_in_link(tab).click()
    else:
        tab.page.reload(wait_until="commit")
    expect(tab.page).to_have_url(f"{tab.origin}/?session={second}")
    assert cli(oidc.demo, user, "agent session list")["body"]["selectedAgentSessionId"] == second


@pytest.mark.parametrize("signed_out", [False, True], ids=["a new browser", "after a sign-out"])
def test_a_link_to_a_session_selects_it_after_signing_in(oidc, signed_out):
    tab = oidc.tab
    arrive_as(tab, "user-c")
    first, user = tab.new_session(), SimpleNamespace(api_key=default_key(tab))
    tab.new_session()
    if signed_out:
        press_sign_out(tab)
        tab.page.locator("button[name=logout]").click()
        expect_signed_out(tab)
        tab.open(f"/?session={first}")
        sign_in_link(tab).click()
    else:
        tab = oidc.new_tab()
        tab.page.goto(f"{tab.origin}/?session={first}")
    sign_in_at_provider(tab, "user-c")
    tab.until(lambda: cli(oidc.demo, user, "agent session list")["body"]["selectedAgentSessionId"] == first)
    assert tab.session_id() == first


def test_the_list_of_users_tells_the_providers_admin_from_the_seeded_one(oidc):
    arrive_as(oidc.tab, "admin")
    tab = oidc.new_tab()
    tab.open("/?login=password&panel=users")
    tab.sign_in(oidc.demo.users[0])
    admins = tab.dialog.get_by_role("row", name=re.compile("^admin"))
    expect(admins).to_contain_text(["Local password", oidc.issuer])


def test_equal_names_are_told_apart_where_cloud_api_does_not_say_how_users_sign_in(demo, new_tab):
    users = [{"id": f"usr_{number}", "username": "admin"} for number in (1, 2)]
    tab = new_tab(demo)
    tab.page.route("**/v1/admin/users", lambda route: route.fulfill(json={"users": users}))
    tab.open("/?panel=users")
    tab.sign_in(demo.users[0])
    expect(tab.dialog.locator("tbody tr")).to_contain_text(["usr_1", "usr_2"])
