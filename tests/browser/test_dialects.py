"""Uses the workbench against the built-in backend, in its own dialect and in each recorded one."""

import re

import pytest
from playwright.sync_api import expect

from tests.client.cli_and_tunnel import Cli
from tests.rig import Demo, dialect_flags

pytestmark = pytest.mark.browser

ALL = pytest.mark.parametrize("dialect", [None, "june", "july"])
RECORDED = pytest.mark.parametrize("dialect", ["june", "july"])


@pytest.fixture
def demo(running, tmp_path, dialect):
    return running(Demo(tmp_path / "demo", "--pace", "0.2", *dialect_flags(dialect)))


@pytest.fixture
def visit(demo, user, new_tab, dialect):
    """Returns a function that opens a separate browser and signs in."""

    def open_browser():
        tab = new_tab(demo)
        if dialect:
            tab.tolerate("404")
        tab.open()
        tab.sign_in(user)
        return tab

    return open_browser


@pytest.fixture
def signed_in(visit):
    return visit()


def said(tab):
    return tab.page.locator(".said .bubble")


@ALL
def test_two_turns_a_reload_and_the_pods(tab, visit, dialect):
    tab.ask("say: first answer")
    tab.start("long turn")
    # A turn that is finished at once runs no tool.
    expect(tab.turn.locator("[data-kind=tool]").first).to_be_attached()
    tab.send("finish now")
    tab.ends()
    for _ in ("as it ran", "after a reload"):
        expect(said(tab)).to_have_text(["say: first answer", "long turn", "finish now"])
        expect(tab.page.locator(".reply")).to_have_text(["first answer", re.compile("soak", re.I)])
        expect(tab.turn.locator("[data-kind=tool]").first).to_contain_text("hwpod soak")
        expect(tab.page.locator("[data-outgoing], .transcript .notice")).to_have_count(0)
        expect(tab.page.locator("[data-only-here]")).to_have_count(int(dialect == "july"))
        expect(tab.page.get_by_text("no longer keeps")).to_have_count(0)
        expect(tab.page.get_by_role("heading", level=1)).to_have_text("say: first answer")
        tab.reload()

    pods = tab.page.locator("[data-pod]")
    expect(pods.locator(".badge")).to_have_text(
        ["Unknown"] * 4 if dialect else ["Ready", "Ready", "Offline", "Blocked"]
    )
    pods.first.get_by_role("button").click()
    expect(pods.first).to_contain_text("offers no jobs" if dialect else "Start dry run")
    expect(pods.first).to_contain_text("Simulated")
    expect(tab.page.locator(".pods-body .notice")).to_have_count(0)

    # July saves nothing, so another browser has only the last turn, whose prompt its result gives.
    expected = ["long turn"] if dialect == "july" else ["say: first answer", "long turn", "finish now"]
    expect(said(visit())).to_have_text(expected)


@RECORDED
def test_a_missing_feature_says_so_and_is_requested_once(tab):
    first = tab.session_id()
    tab.ask("say: one")
    tab.new_session()
    expect(tab.turns).to_have_count(0)
    expect(tab.page.locator("[data-code=no_session_list]")).to_be_visible()
    tab.page.locator(f"#session-{first}").click()
    expect(said(tab)).to_have_text(["say: one"])

    tab.button("Rename session").click()
    tab.dialog.get_by_role("textbox").fill("Bench")
    tab.button("Save").click()
    expect(tab.notice("not_found")).to_contain_text("Not renamed")
    tab.page.keyboard.press("Escape")
    tab.button("API keys").click()
    expect(tab.notice("not_found")).to_contain_text("API keys")
    expect(tab.button("Create key")).to_have_count(0)

    asked = [request.url for request in tab.requests if request.method == "GET"]
    for path in ("/v1/agent/sessions", "/v1/agent/provider-profiles", "/v1/api-keys", "/v1/device-pods"):
        assert asked.count(tab.origin + path) == 1, path


@RECORDED
def test_the_clis_turn_is_followed_and_stays_when_the_next_begins(tab, demo, user, tmp_path, dialect):
    Cli(tmp_path, demo.url, user.api_key).ok("agent send -m", "say: from the CLI")
    tab.ends()
    tab.ask("failed turn", "failed")
    tab.reload()
    expect(tab.turns.first).to_contain_text(
        "say: from the CLI" if dialect == "july" else "message was not stored"
    )
    expect(tab.page.locator(".reply")).to_have_text(["from the CLI"])
    expect(tab.turn.locator(".notice")).to_contain_text("three times")


@RECORDED
def test_a_turn_whose_response_is_lost_runs_once_and_is_shown(tab, demo):
    tab.lose_response(demo, "**/v1/agent/chat")
    tab.ask("say: once")
    expect(said(tab)).to_have_text(["say: once"])
    expect(tab.page.locator("[data-outgoing], [data-saved-failure]")).to_have_count(0)
    assert len(tab.posted("/v1/agent/chat")) == 1
