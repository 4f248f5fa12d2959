import re
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.browser.tab import HOST
from tests.devapi.oidc_provider import OidcProvider
from tests.rig import Demo, free_port

pytestmark = pytest.mark.browser


def test_the_form_signs_in_and_the_page_says_who_and_how_the_lab_is(demo, user, new_tab):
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


def test_a_wrong_password_is_said_and_the_name_stays(demo, user, new_tab):
    tab = new_tab(demo)
    tab.tolerate("401.*/auth/login")
    tab.open()
    tab.page.locator("[name=username]").fill(user.username)
    tab.page.locator("[name=password]").fill("not it")
    tab.button("Sign in").click()
    expect(tab.page.get_by_role("alert")).to_have_text("The username or password is wrong")
    expect(tab.page.locator("[name=username]")).to_have_value(user.username)


def test_a_form_sent_without_the_scripts_help_keeps_credentials_out_of_the_address(demo, user, new_tab):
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


def test_a_shared_address_opens_nothing_of_another_user(demo, tab, new_tab):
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
def test_the_list_of_users_is_offered_only_on_cloud_apis_word(demo, new_tab, index, offered):
    tab = new_tab(demo)
    tab.open("/?panel=account")
    tab.sign_in(demo.users[index])
    expect(tab.dialog).to_contain_text("Administrator" if offered else "Engineer")
    expect(tab.button("Users")).to_have_count(offered)
    if offered:
        tab.button("Users").click()
        expect(tab.dialog.get_by_role("cell", name="user-b")).to_be_visible()


@pytest.fixture
def oidc(running, tmp_path, new_tab):
    port = free_port()
    provider = running(OidcProvider(redirect_uri=f"http://{HOST}:{port}/auth/oidc/callback"))
    demo = running(Demo(tmp_path, "--port", str(port), "--pace", "0.2", *provider.flags))
    tab = new_tab(demo)
    tab.other_hosts.append(urlsplit(provider.issuer).netloc)
    tab.tolerate("favicon.ico")
    return SimpleNamespace(tab=tab, demo=demo, issuer=provider.issuer)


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
    oidc.tab.sign_out()
    expect(page.get_by_role("link", name="Sign in or register")).to_be_visible()


def test_a_refusal_at_the_provider_is_shown_and_leaves_the_fallback_form(oidc):
    page = oidc.tab.page
    page.goto(oidc.tab.origin)
    page.locator("button[name=deny]").click()
    expect(page.get_by_role("alert")).to_contain_text("declined")
    oidc.tab.button("Use a local password").click()
    oidc.tab.sign_in(oidc.demo.users[0])
    expect(page).to_have_url(f"{oidc.tab.origin}/")
