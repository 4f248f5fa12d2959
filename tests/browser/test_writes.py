"""A write whose response is slow or lost takes effect once, and the page does not guess its outcome."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.services import cli
from tests.browser.tab import MISSING_TURN
from tests.browser.test_pods import JOBS, open_pod

pytestmark = pytest.mark.browser

CHAT = "/v1/agent/chat"
WORKSPACE = "**/v1/workbench/workspace"


def test_a_poll_from_before_a_send_does_not_make_it_a_failure(demo, tab):
    polls = tab.hold(WORKSPACE)
    early = tab.until(lambda: polls)[0]
    before = tab.deliver(early, demo)
    tab.lose_response(demo, f"**{CHAT}")
    tab.send("say: flash the firmware")
    expect(tab.notice("connection_lost").first).to_contain_text("may have arrived")
    count = len(polls)
    early.fulfill(response=before)
    tab.until(lambda: len(polls) > count)
    expect(tab.button("Edit")).to_have_count(0)

    tab.page.unroute_all()
    tab.ends()
    tab.reload()
    tab.ends()
    expect(tab.page.locator("[data-saved-failure]")).to_have_count(0)
    assert len(tab.posted(CHAT)) == 1


def test_an_edited_message_cannot_run_beside_its_late_original(demo, user, tab):
    tab.tolerate(MISSING_TURN)
    tab.tolerate("net::ERR_FAILED|409.*/chat")
    tab.page.route(f"**{CHAT}", lambda route: route.abort(), times=1)
    tab.send("say: flash the firmware")
    tab.button("Edit").click()
    tab.input.fill("say: flash the firmware now")
    polls = tab.hold(WORKSPACE)
    tab.until(lambda: polls)
    headers = {"Authorization": f"Bearer {user.api_key}"}
    assert tab.page.request.post(demo.url + CHAT, headers=headers, data=tab.posted(CHAT)[0]).ok
    with tab.page.expect_response(f"**{CHAT}"):
        tab.input.press("Enter")

    tab.page.unroute_all()
    expect(tab.page.locator(".dock")).to_contain_text("an earlier version had arrived")
    expect(tab.input).to_have_value("say: flash the firmware now")
    expect(tab.page.locator(".bubble")).to_have_text(["say: flash the firmware"])
    expect(tab.page.locator("[data-saved-failure]")).to_have_count(0)


def test_an_edit_that_would_be_a_new_message_waits_until_its_original_is_discarded(tab):
    tab.tolerate(MISSING_TURN)
    tab.tolerate("net::ERR_FAILED")
    tab.page.route(f"**{CHAT}", lambda route: route.abort(), times=1)
    tab.send("say: flash the firmware")
    expect(tab.button("Edit")).to_be_visible()
    tab.start()
    tab.button("Edit").click()
    for _ in range(2):
        tab.input.press("Enter")
    dock = tab.page.locator(".dock")
    expect(dock).to_contain_text("Not sent: this edit cannot take the place of its original")
    assert tab.posted(f"{CHAT}/steer") == []

    tab.button("Discard the original").click()
    expect(dock.locator(".notice")).to_have_count(0)
    with tab.page.expect_response(f"**{CHAT}/steer"):
        tab.input.press("Enter")
    assert [steer["message"] for steer in tab.posted(f"{CHAT}/steer")] == ["say: flash the firmware"]


def test_cancel_passes_hung_steers_and_a_lost_response_leaves_no_notice(demo, tab):
    tab.start()
    tab.hold(f"**{CHAT}/steer", "POST")
    for text in ("no", "stop"):
        tab.send(text)
    cancels = tab.hold(f"**{CHAT}/cancel", "POST")
    tab.button("Cancel turn").click()
    expect(tab.button("Canceling…")).to_be_visible()
    tab.deliver(tab.until(lambda: cancels)[0], demo)
    assert len(tab.posted(f"{CHAT}/steer")) == 1
    tab.tolerate("net::ERR_FAILED")
    cancels[0].abort()
    tab.ends("canceled")
    expect(tab.page.locator(".dock")).not_to_contain_text(re.compile("Not canceled|not confirmed"))


def test_an_edit_is_marked_and_stays_one_when_it_is_retyped(tab):
    tab.tolerate(MISSING_TURN)
    tab.tolerate("net::ERR_FAILED")
    tab.page.route(f"**{CHAT}", lambda route: route.abort(), times=1)
    tab.send("say: flash A")
    tab.button("Edit").click()
    tab.input.fill("")
    expect(tab.notice("edit_editing")).to_contain_text("Stop editing")
    tab.ask("say: flash B")
    first, second = tab.posted(CHAT)
    assert first["traceId"] == second["traceId"]
    expect(tab.page.locator(".dock .notice")).to_have_count(0)


def test_a_reload_keeps_the_cancel_of_a_late_turn_and_returns_a_queued_follow_up(demo, user, tab):
    tab.tolerate("404.*/(cancel|trace|result)")
    tab.hold(f"**{CHAT}", "POST")
    tab.send("long turn")
    with tab.page.expect_response(f"**{CHAT}/cancel"):
        tab.button("Cancel turn").click()
    tab.send("and verify it")
    expect(tab.page.locator("[data-outgoing]")).to_have_count(2)
    tab.reload()
    expect(tab.input).to_have_value("and verify it")
    expect(tab.page.locator("[data-outgoing]")).to_contain_text("cancel requested")

    headers = {"Authorization": f"Bearer {user.api_key}"}
    assert tab.page.request.post(demo.url + CHAT, headers=headers, data=tab.posted(CHAT)[0]).ok
    tab.ends("canceled")


def test_a_cancel_that_fails_after_the_user_has_gone_to_another_session_is_shown_there(tab):
    tab.start()
    tab.tolerate("429")
    cancels = tab.hold(f"**{CHAT}/cancel", "POST")
    tab.button("Cancel turn").click()
    tab.new_session()
    tab.until(lambda: cancels)[0].fulfill(status=429, json={})
    notice = tab.page.locator(".dock .notice")
    expect(notice).to_contain_text("Not canceled (in “long turn”)")
    tab.button("Show", notice).click()
    expect(notice).to_contain_text("Not canceled: too many requests")


def test_a_steer_does_not_become_a_turn_when_its_turn_ends_before_enter(demo, user, tab):
    trace_id = tab.start()
    tab.input.fill("say: no, the other board")
    cli(demo, user, f"agent steer {trace_id} --message finish")
    tab.ends()
    tab.input.press("Enter")
    expect(tab.notice("turn_not_running")).to_be_visible()
    assert len(tab.posted(CHAT)) == 1
    expect(tab.hint).to_contain_text("sends a new turn")
    tab.input.press("Enter")
    expect(tab.turns).to_have_count(2)


def test_an_ended_turn_says_when_its_trace_is_incomplete_and_restarts_a_stuck_poll(demo, user, tab):
    trace_id = tab.start()
    expect(tab.turn.locator(".tool").first).to_be_visible()
    stuck = []
    stalled = True
    polls = re.compile(f"{CHAT}/(result|trace)/")
    tab.page.route(polls, lambda route: stuck.append(route) if stalled else route.continue_())
    tab.until(lambda: stuck)
    cli(demo, user, f"agent steer {trace_id} --message finish")
    status = tab.turn.locator(".turn-status")
    expect(status).to_have_text(re.compile("^Completed.*rest of the trace is loading…$"))
    stalled = False
    expect(status).to_have_text(re.compile(r"^Completed[\d.]+\s?m?s$"))


def test_a_session_whose_response_was_lost_opens_and_the_next_is_another(demo, signed_in):
    tab = signed_in
    tab.lose_response(demo, "**/v1/agent/sessions")
    assert tab.new_session() != tab.new_session()
    expect(tab.page.locator(".session")).to_have_count(2)


def flash(tab, card):
    card.get_by_role("checkbox").uncheck()
    tab.button("Write to the pod…").click()
    expect(tab.dialog).to_contain_text("build/firmware.hex")
    tab.dialog.locator(".solid").click()


def test_a_flash_after_one_whose_response_was_lost_is_a_new_job_and_names_its_image(demo, signed_in):
    tab = signed_in
    card = open_pod(tab, "sim-f103-01", "flash")
    card.get_by_label("Image").fill("")
    tab.lose_response(demo, f"**{JOBS}")
    for count in (1, 2):
        flash(tab, card)
        expect(card.locator(".job[data-status=succeeded]")).to_have_count(count)
        expect(card.locator(".notice")).to_have_count(0)
    expect(card.locator(".job-id")).to_have_text([job["jobId"] for job in reversed(tab.posted(JOBS))])
    expect(card.locator(".job-head").last).to_contain_text("build/firmware.hex")


def test_a_hung_dry_run_holds_up_no_flash_whose_refusal_is_shown_after_its_pod_is_closed(signed_in):
    tab = signed_in
    card = open_pod(tab, "sim-f103-01", "flash")
    tab.tolerate("429")
    starts = tab.hold(f"**{JOBS}", "POST")
    tab.button("Start dry run").click()
    flash(tab, card)
    tab.until(lambda: len(starts) == 2)
    card.locator(".pod-head").click()
    starts[1].fulfill(status=429, json={})
    notice = tab.page.locator(".dock").get_by_role("alert")
    expect(notice).to_contain_text("Job refused (in")
    tab.button("Show", notice).click()
    expect(card.locator(".notice")).to_contain_text("Job refused")
    expect(notice).to_have_count(0)


def test_a_job_whose_progress_cannot_be_read_is_not_shown_as_running(signed_in):
    tab = signed_in
    card = open_pod(tab, "sim-f103-01", "flash")
    tab.tolerate("500.*/jobs")
    tab.page.route(
        f"**{JOBS}",
        lambda route: (
            route.fulfill(status=500, json={}) if route.request.method == "GET" else route.continue_()
        ),
    )
    flash(tab, card)
    expect(card.locator(".job")).to_have_attribute("data-status", "unknown")
    expect(card).to_contain_text("Jobs not loaded")
    tab.page.unroute_all()
    expect(card.locator(".job")).to_have_attribute("data-status", "succeeded")


def test_a_busy_pods_refusal_stops_calling_it_busy_and_every_job_can_be_reached(demo, user, signed_in):
    tab = signed_in
    card = open_pod(tab, "sim-f103-01", "flash")

    def start(**order):
        tab.page.request.post(
            demo.url + JOBS, headers={"Authorization": f"Bearer {user.api_key}"}, data=order
        )

    def lose_the_race(route):
        if route.request.method == "POST":
            start(operation="flash", dryRun=False)
        route.continue_()

    for _ in range(6):
        start(operation="inspect")
    tab.tolerate("409.*/jobs")
    tab.page.route(f"**{JOBS}", lose_the_race)
    flash(tab, card)
    expect(card.locator(".notice")).to_contain_text(re.compile("Not started: Flash firmware.*ready now"))
    tab.button("Show earlier (2)").click()
    expect(card.locator(".job")).to_have_count(7)


def new_key(tab, name):
    tab.page.get_by_label("Name of a new key").fill(name)
    tab.page.keyboard.press("Enter")
    card = tab.page.locator(f'.key[data-key="{name}"]')
    expect(card).to_be_visible()
    return card


def confirm(tab, card, action):
    tab.button(action, card).click()
    tab.button(action, tab.dialog).click()


def test_a_key_whose_response_was_lost_is_found_and_no_invalid_secret_is_offered(demo, signed_in):
    tab = signed_in
    tab.button("API keys").click()
    expect(tab.page.locator(".key")).to_have_count(1)
    tab.lose_response(demo, "**/v1/api-keys")
    card = new_key(tab, "bench")
    expect(card).to_contain_text("secret was lost")
    expect(tab.page.get_by_label("Name of a new key")).to_have_value("")

    confirm(tab, card, "Regenerate")
    expect(tab.button("Copy the key", card)).to_be_visible()
    tab.lose_response(demo, "**/regenerate")
    confirm(tab, card, "Regenerate")
    expect(tab.button("Copy the key", card)).to_have_count(0)
    expect(tab.page.locator(".key")).to_have_count(2)


def test_secrets_and_errors_are_in_sight_and_a_slow_revoke_holds_up_no_other(signed_in):
    tab = signed_in
    tab.button("API keys").click()
    for number in range(8):
        expect(new_key(tab, f"key {number}").locator(".caution")).to_be_in_viewport(ratio=1)
    slow, quick, refused = (tab.page.locator(f'.key[data-key="key {number}"]') for number in (2, 1, 0))
    tab.page.route("**/revoke", lambda route: None, times=1)
    confirm(tab, slow, "Revoke")
    expect(slow).to_contain_text("Revoking…")
    confirm(tab, quick, "Revoke")
    expect(quick).to_contain_text("Revoked")

    tab.tolerate("429")
    tab.page.route("**/revoke", lambda route: route.fulfill(status=429, json={}))
    confirm(tab, refused, "Revoke")
    expect(refused.get_by_text("Not revoked")).to_be_in_viewport(ratio=1)
    notice = tab.page.locator(".dock [role=alert]")
    expect(notice).to_have_count(0)

    revokes = tab.hold("**/revoke", "POST")
    confirm(tab, refused, "Revoke")
    tab.page.keyboard.press("Escape")
    expect(tab.page.locator(".key")).to_have_count(0)
    tab.until(lambda: revokes)[0].fulfill(status=429, json={})
    expect(notice).to_contain_text("Not revoked (in “API keys”)")


def test_a_refusal_and_its_saved_note_are_all_in_chinese(tab):
    tab.button("中文").click()
    tab.tolerate("400.*/v1/agent/chat")
    tab.send("长" * 200_001)
    alert, note = tab.page.locator(".dock .notice"), tab.page.locator("[data-saved-failure]")
    expect(alert).to_contain_text("未发送：消息过长")
    expect(note).to_be_visible()
    for notice in (alert, note):
        expect(notice).not_to_contain_text(re.compile("[A-Za-z]+ [a-z]+"))
