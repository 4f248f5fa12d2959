"""Nothing typed is lost or sent twice, and every tab and the CLI see one workspace."""

import re
import signal

import pytest
from playwright.sync_api import expect

from tests.browser.services import backend_thread, cli
from tests.browser.tab import MISSING_TURN
from tests.rig import Serve

pytestmark = pytest.mark.browser

CHAT = "/v1/agent/chat"
POLLS = re.compile("/v1/agent/chat/(result|trace)/")
WORKSPACE = "**/v1/workbench/workspace"


def test_a_reload_keeps_the_draft_and_finds_the_running_turn(tab):
    trace_id = tab.start()
    tab.input.fill("未写完的 draft")
    tab.reload()
    expect(tab.input).to_have_value("未写完的 draft")
    expect(tab.turn).to_have_attribute("data-trace-id", trace_id)
    expect(tab.hint).to_contain_text("steers")
    tools = tab.turn.locator(".tool")
    expect(tools.nth(tools.count() + 1)).to_be_attached()
    tab.send("finish")
    tab.ends()
    assert len(tab.posted(CHAT)) == 1


def test_two_tabs_share_the_session_the_draft_and_the_turn(demo, tab, new_tab):
    other = new_tab(demo, beside=tab)
    other.open()
    tab.input.fill("long turn")
    expect(other.input).to_have_value("long turn")
    tab.input.press("Enter")
    expect(other.hint).to_contain_text("steers")
    expect(other.input).to_have_value("")
    other.send("finish")
    for each in (tab, other):
        each.ends()
        expect(each.page.locator(".bubble")).to_have_text(["long turn", "finish"])
    assert len(tab.posted(CHAT) + other.posted(CHAT)) == 1


def test_the_page_follows_the_cli_and_a_reload_does_not_undo_its_choice(demo, user, tab):
    cli(demo, user, "agent session create")
    cli(demo, user, "agent send --message 'long turn'")
    expect(tab.page.get_by_role("alert")).to_contain_text("the CLI switched")
    expect(tab.hint).to_contain_text("steers")

    stale = tab.session_id()
    tab.set_hidden(True)
    tab.page.route(WORKSPACE, lambda route: None)
    cli(demo, user, "agent session create")
    assert tab.session_id() == stale
    tab.page.unroute_all(behavior="ignoreErrors")
    tab.reload()
    expect(tab.page.get_by_role("heading", level=1)).to_have_text("Untitled session")
    assert not any(request.method == "PATCH" for request in tab.requests)


def test_a_revision_conflict_is_reloaded_and_not_overwritten(demo, user, tab):
    tab.ask("say: first")
    tab.new_session()

    def lose_the_race(route):
        if route.request.method == "PATCH":
            cli(demo, user, "agent session create")
            cli(demo, user, "agent send --wait --message 'say: from the CLI'")
        route.continue_()

    tab.tolerate("409.*/workspace")
    tab.page.route(WORKSPACE, lose_the_race)
    tab.page.get_by_role("link", name="say: first").click()
    expect(tab.notice("workspace_revision_conflict")).to_be_visible()
    expect(tab.page.locator(".bubble")).to_have_text("say: from the CLI")
    assert sum(request.method == "PATCH" for request in tab.requests) == 1


def test_sessions_can_be_searched_and_back_returns_to_the_last(tab):
    tab.ask("say: bootloader")
    tab.new_session()
    tab.ask("say: 串口")
    tab.page.get_by_label("Search sessions").fill("BOOT")
    tab.page.locator(".session").click()
    expect(tab.page.locator(".bubble")).to_have_text("say: bootloader")
    tab.page.go_back()
    expect(tab.page.locator(".bubble")).to_have_text("say: 串口")


def test_a_turn_goes_on_through_a_restart_of_the_edge(running, tmp_path, new_tab):
    backend = running(backend_thread(tmp_path))
    edge = running(Serve(backend.url))
    tab = new_tab(edge)
    tab.tolerate("net::ERR_")
    tab.open()
    tab.sign_in(backend.accounts[1])
    tab.new_session()
    tab.start()

    edge.stop(signal.SIGKILL)
    expect(tab.page.locator(".banner")).to_contain_text("Connection lost")
    expect(tab.page.locator("[data-pod]").first).to_contain_text("Stale")
    tab.input.fill("finish")
    edge.start()
    expect(tab.page.locator(".banner")).to_be_hidden()
    tab.input.press("Enter")
    tab.ends()
    expect(tab.turn.locator(".notice")).to_have_count(0)
    assert len(tab.posted(CHAT)) == 1


@pytest.mark.parametrize("status,body", [(404, "<html>Not Found</html>"), (504, "")])
def test_the_tunnels_own_errors_read_as_a_lost_connection(tab, status, body):
    tab.start()
    tab.tolerate(str(status))
    tab.page.route("**/*", lambda route: route.fulfill(status=status, content_type="text/html", body=body))
    with tab.page.expect_response(POLLS):
        expect(tab.page.locator(".banner")).to_contain_text("Connection lost")
    tab.page.unroute_all()
    tab.send("finish")
    tab.ends()


def test_a_message_sent_while_offline_waits_and_its_failure_is_saved_later(demo, user, tab, new_tab):
    tab.tolerate(MISSING_TURN)
    tab.tolerate("net::ERR_INTERNET_DISCONNECTED")
    tab.page.context.set_offline(True)
    tab.send("say: through the tunnel")
    expect(tab.notice("connection_lost").first).to_contain_text("Not confirmed")
    tab.page.context.set_offline(False)

    elsewhere = new_tab(demo)
    elsewhere.open()
    elsewhere.sign_in(user)
    expect(elsewhere.page.locator("[data-saved-failure]")).to_contain_text("the connection was lost")
    expect(elsewhere.turns).to_have_count(0)

    tab.reload()
    tab.button("Send again").click()
    tab.ends()
    first, second = tab.posted(CHAT)
    assert first == second
    for each in (tab, elsewhere):
        expect(each.turns).to_have_count(1)
        expect(each.page.locator("[data-saved-failure]")).to_have_count(0)


@pytest.mark.parametrize("route,before", [(CHAT, []), (f"{CHAT}/steer", ["long turn"])])
def test_a_message_whose_response_was_lost_is_found_and_not_sent_again(demo, tab, route, before):
    for text in before:
        tab.start(text)
    tab.lose_response(demo, f"**{route}")
    tab.send("say: finish")
    tab.ends()
    expect(tab.page.locator(".bubble")).to_have_text([*before, "say: finish"])
    expect(tab.page.locator(".transcript .notice")).to_have_count(0)
    assert len(tab.posted(route)) == 1


def test_a_backend_fault_and_a_timeout_show_different_messages(tab):
    tab.tolerate(MISSING_TURN)
    fault = {"error": {"code": "storage_unavailable", "message": "The disk is full."}}
    tab.tolerate("503.*/v1/agent/chat")
    tab.page.route(f"**{CHAT}", lambda route: route.fulfill(status=503, json=fault), times=1)
    tab.send("build it")
    expect(tab.page.get_by_role("alert")).to_contain_text(re.compile("backend failed.*503\nThe disk is full"))
    tab.button("Edit").click()
    expect(tab.input).to_have_value("build it")

    tab.page.route(f"**{CHAT}", lambda route: None)
    tab.input.press("Enter")
    expect(tab.notice("request_timeout")).to_contain_text("timed out", timeout=60_000)


def test_inactivity_for_the_chosen_window_is_reported_and_typing_restarts_the_window(tab):
    tab.button("Settings").click()
    tab.page.get_by_label("Inactivity window").fill("5")
    tab.page.keyboard.press("Enter")
    tab.page.keyboard.press("Escape")
    tab.start()
    tab.tolerate("net::ERR_FAILED")
    tab.page.route(POLLS, lambda route: route.abort())
    tab.input.press_sequentially("x" * 35, delay=200)
    expect(tab.notice("inactivity_timeout")).to_have_count(0)

    expect(tab.page.locator("[data-saved-failure]")).to_contain_text("No news of this turn")
    expect(tab.hint).to_contain_text("steers")
    tab.page.unroute_all()
    tab.button("Follow again").click()
    tab.send("finish")
    tab.ends()


def test_polls_never_overlap_slow_down_when_hidden_and_the_title_tells_the_end(demo, user, tab):
    trace_id = tab.start()
    expect(tab.page).to_have_title(re.compile("^● Working"))
    held = []
    tab.page.route(POLLS, lambda route: held.append(route))
    tab.until(lambda: held)
    tab.page.wait_for_timeout(3000)
    assert len(held) == 1
    tab.page.unroute_all()

    tab.set_hidden(True)
    tab.page.wait_for_timeout(1500)
    tab.requests.clear()
    tab.page.wait_for_timeout(5000)
    assert sum("/result/" in request.url for request in tab.requests) <= 1
    cli(demo, user, f"agent steer {trace_id} --message finish")
    expect(tab.page).to_have_title(re.compile("^✓ Completed"))
    tab.set_hidden(False)
    expect(tab.page).to_have_title("long turn · HWLAB Workbench")


def test_a_browser_that_refuses_storage_still_works(demo, user, new_tab):
    tab = new_tab(demo)
    tab.page.add_init_script(
        "Object.defineProperty(window, 'localStorage', { get() { throw new Error('no'); } })"
    )
    tab.open()
    tab.sign_in(user)
    tab.new_session()
    tab.ask("say: hello")
