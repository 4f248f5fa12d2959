import re

import pytest
from playwright.sync_api import expect

from tests.browser.services import cli, model_endpoint
from tests.rig import Demo

pytestmark = pytest.mark.browser

CHAT = "/v1/agent/chat"


def test_with_no_session_a_send_asks_for_one_and_makes_none(signed_in):
    tab = signed_in
    tab.send("say: hello")
    alert = tab.page.get_by_role("alert")
    expect(alert).to_have_attribute("data-code", "session_required")
    expect(alert.get_by_role("button")).to_have_text(["New session", "Choose session"])
    tab.reload()
    expect(tab.page.get_by_text("No sessions yet.")).to_be_visible()
    assert tab.posted(CHAT) == tab.posted("/v1/agent/sessions") == []

    tab.new_session()
    expect(tab.input).to_be_focused()
    tab.page.keyboard.press("Enter")
    tab.ends()
    expect(tab.turn.locator(".reply")).to_have_text("hello")


def test_a_turn_sends_one_message_and_no_history_and_tells_its_run(tab):
    tab.ask("say: one")
    expect(tab.turn.locator(".turn-foot .badge")).to_have_text(["Not live · simulated agent", "New run"])
    tab.ask("say: two")
    expect(tab.turn).to_contain_text("Run reused")
    tab.ask("replace runner")
    expect(tab.turn).to_contain_text("Run replaced")

    first, second, _ = tab.posted(CHAT)
    assert set(second) == {
        *("message", "traceId", "conversationId", "sessionId", "threadId"),
        *("providerProfile", "workspaceId", "expectedWorkspaceRevision"),
    }
    assert (first["threadId"], second["message"]) == (None, "say: two")
    assert second["threadId"]
    assert second["expectedWorkspaceRevision"] > first["expectedWorkspaceRevision"]


def test_older_turns_keep_their_badges_and_fetch_a_trace_only_when_it_is_opened(tab):
    older = tab.ask("say: one")
    tab.ask("say: two")
    tab.requests.clear()
    tab.reload()
    tab.ends()
    expect(tab.turns.first).to_contain_text(re.compile("one.*Completed.*Not live.*New run"))
    assert not any(f"/trace/{older}" in request.url for request in tab.requests)
    tab.turns.first.locator(".trace-toggle").click()
    expect(tab.turns.first).to_contain_text("Request accepted")


def test_a_session_keeps_its_provider_and_only_a_real_one_is_live(running, tmp_path, new_tab):
    demo = running(Demo(tmp_path, "--pace", "0", "--model-url", running(model_endpoint()), "--model", "m-1"))
    tab = new_tab(demo)
    tab.open()
    tab.sign_in(demo.users[1])
    tab.new_session()
    tab.ask("Why does the pin float?")
    expect(tab.turn.get_by_title("DEV-LIVE")).to_have_text("Live · openai-compatible / m-1")

    tab.button("New session").click()
    tab.dialog.get_by_role("radio", name="Scripted").check()
    tab.button("Create session").click()
    expect(tab.turns).to_have_count(0)
    tab.ask("say: scripted")
    expect(tab.turn).to_contain_text("Not live")
    tab.page.get_by_role("link", name="Why does the pin float?").click()
    expect(tab.turn).to_contain_text("Use a pull-up.")
    tab.ask("And now?")
    assert [body["providerProfile"] for body in tab.posted(CHAT)] == ["model", "scripted", "model"]


def test_enter_steers_while_a_turn_runs_and_the_composer_never_locks(tab):
    expect(tab.hint).to_contain_text("sends a new turn")
    trace_id = tab.start()
    expect(tab.hint).to_contain_text("steers the running turn")
    expect(tab.input).to_be_editable()
    expect(tab.button("Steer")).to_be_enabled()
    for _ in range(2):
        tab.send("use 9600 baud")
    expect(tab.turn.locator(".said[data-kind=steer]")).to_have_count(2)
    expect(tab.turn.locator(".row-message").last).to_contain_text("use 9600 baud")
    tab.send("finish")
    tab.ends()
    assert [body["traceId"] for body in tab.posted(f"{CHAT}/steer")] == [trace_id] * 3
    assert len(tab.posted(CHAT)) == 1


def test_a_second_message_before_the_first_is_accepted_steers_it(tab):
    held = []
    tab.page.route(f"**{CHAT}", lambda route: held.append(route))
    tab.send("long turn")
    tab.page.keyboard.press("Enter")
    tab.send("finish")
    tab.until(lambda: held)[0].continue_()
    tab.ends()
    expect(tab.page.locator(".bubble")).to_have_text(["long turn", "finish"])
    assert len(tab.posted(CHAT)) == len(tab.posted(f"{CHAT}/steer")) == 1


def test_a_steer_that_comes_too_late_returns_to_the_composer(demo, user, tab):
    trace_id = tab.start()

    def end_first(route):
        cli(demo, user, f"agent cancel {trace_id}")
        route.continue_()

    tab.tolerate("409.*/steer")
    tab.page.route(f"**{CHAT}/steer", end_first)
    tab.send("one more thing")
    expect(tab.page.locator(".dock")).to_contain_text("Not sent: the turn had already ended")
    expect(tab.input).to_have_value("one more thing")
    expect(tab.page.locator("[data-saved-failure]")).to_contain_text("one more thing")


def test_cancel_is_one_click_keeps_the_progress_and_leaves_the_next_step_to_the_user(tab):
    tab.start()
    expect(tab.turn.locator(".tool").first).to_be_visible()
    tab.button("Cancel turn").click()
    tab.ends("canceled")
    expect(tab.turn.locator(".tool").first).to_contain_text("hwpod soak")

    tab.send("say: again")
    expect(tab.page.get_by_role("alert")).to_contain_text("this session was canceled")
    tab.button("Continue in this session").click()
    tab.ask("say: again")
    expect(tab.turn).not_to_contain_text("hwpod soak")
    assert len(tab.posted("/v1/agent/sessions")) == 1


def test_a_failed_session_keeps_its_evidence_and_is_not_replaced(tab):
    session_id = tab.session_id()
    tab.ask("failed turn", "failed")
    tab.reload()
    expect(tab.turn.locator(".notice")).to_contain_text(
        re.compile("model provider failed.*new session.*session_failed\n.*503")
    )
    tab.send("try again")
    expect(tab.page.get_by_role("alert")).to_have_attribute("data-code", "session_failed")
    expect(tab.input).to_have_value("try again")
    expect(tab.page.locator(".session")).to_have_count(1)
    assert tab.session_id() == session_id

    tab.button("Put this message in the composer again").click()
    tab.new_session()
    expect(tab.input).to_have_value("failed turn\n\ntry again")


def test_a_session_can_be_renamed(tab):
    tab.button("Rename session").click()
    expect(tab.dialog.get_by_label("Title")).to_be_focused()
    tab.page.keyboard.type("ADC 噪声 <b>\n")
    expect(tab.page.get_by_role("heading", level=1)).to_have_text("ADC 噪声 <b>")
    expect(tab.page.locator(".session")).to_contain_text("ADC 噪声 <b>")
    expect(tab.button("Rename session")).to_be_focused()


def test_an_eviction_is_shown_and_one_click_goes_on_in_the_new_session(tab):
    evicted = tab.session_id()
    trace_id = tab.ask("evict", "failed")
    expect(tab.turn.locator(".notice")).to_contain_text("storage was evicted")
    assert tab.session_id() == evicted
    tab.continue_after_eviction()
    tab.ask("say: fresh")

    before, after = tab.posted(CHAT)
    assert after["sessionId"] == f"{evicted}-reset-{trace_id[:8]}"
    assert (after["conversationId"], after["threadId"]) == (before["conversationId"], None)
    expect(tab.turns.first).to_contain_text("storage was evicted")


def test_the_enter_that_commits_pinyin_does_not_send_and_the_next_one_does(tab):
    devtools = tab.page.context.new_cdp_session(tab.page)
    tab.input.fill("say: ")
    devtools.send("Input.imeSetComposition", {"text": "chuan kou", "selectionStart": 9, "selectionEnd": 9})
    devtools.send(
        "Input.dispatchKeyEvent", {"type": "rawKeyDown", "key": "Enter", "windowsVirtualKeyCode": 13}
    )
    devtools.send("Input.insertText", {"text": "串口"})
    # Safari's order: the composition has ended by the time that the key is reported.
    devtools.send(
        "Input.dispatchKeyEvent", {"type": "rawKeyDown", "key": "Enter", "windowsVirtualKeyCode": 229}
    )
    tab.page.keyboard.press("Shift+Enter")
    expect(tab.input).to_have_value("say: 串口\n")

    tab.page.keyboard.press("Enter")
    tab.ends()
    assert [body["message"] for body in tab.posted(CHAT)] == ["say: 串口\n"]


def test_a_message_past_the_limit_is_refused_and_kept(tab):
    log = "0123456789 " * 20_000 + "end"
    tab.tolerate("400.*/v1/agent/chat")
    tab.send(log)
    expect(tab.page.get_by_role("alert")).to_contain_text(re.compile("Not sent.*200,?000"))
    assert tab.input.input_value() == log
