"""Each session has its own draft, and the user can search for sessions and switch between them."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.services import cli

pytestmark = pytest.mark.browser

CHAT = "/v1/agent/chat"

# Types a query and presses keys in the focused search box, with no animation frame in between. Among the
# keys, "render" lets Preact render (a microtask), and a number is a pause in milliseconds.
SEARCH_AND_PRESS = """async ([query, keys]) => {
  const box = document.activeElement;
  box.value = query;
  box.dispatchEvent(new Event("input", { bubbles: true }));
  for (const key of keys) {
    if (key === "render") await Promise.resolve();
    else if (typeof key === "number") await new Promise((resolve) => setTimeout(resolve, key));
    else box.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true, cancelable: true }));
  }
}"""


def titled(tab, title):
    expect(tab.page.get_by_role("heading", level=1)).to_have_text(title)


def link(tab, title):
    return tab.page.locator(".session", has_text=title)


def create(demo, user, tab, *titles):
    """Creates a session for each title, and returns their ids. The last one is selected."""
    headers = {"Authorization": f"Bearer {user.api_key}"}
    url = f"{demo.url}/v1/agent/sessions"
    made = [tab.page.request.post(url, headers=headers, data={"title": title}).json() for title in titles]
    return [body["session"]["sessionId"] for body in made]


@pytest.fixture
def two(demo, user, signed_in):
    """The ids of sessions A and B. The tab shows A."""
    b, a = create(demo, user, signed_in, "Board B", "Board A")
    titled(signed_in, "Board A")
    return a, b


def test_a_tab_with_text_stays_when_another_tab_opens_another_session(demo, signed_in, two, new_tab):
    tab, other = signed_in, new_tab(demo, beside=signed_in)
    other.open()
    tab.input.fill("say: for A")
    link(other, "Board B").click()
    expect(other.input).to_have_value("")
    expect(link(other, "Board A")).to_contain_text("Unsent")
    expect(tab.notice("selection_moved")).to_contain_text("Board B")
    other.input.fill("say: for B")
    titled(tab, "Board A")

    tab.tolerate("409.*/workspace")
    tab.input.press("Enter")
    tab.ends()
    expect(tab.notice("selection_moved")).to_have_count(0)
    expect(other.notice("selection_moved")).to_contain_text("Board A")
    expect(other.input).to_have_value("say: for B")
    assert [(body["sessionId"], body["message"]) for body in tab.posted(CHAT)] == [(two[0], "say: for A")]

    other.input.fill("")
    titled(other, "Board A")


def test_a_reload_keeps_text_in_its_session_and_leaves_the_clis_choice(demo, user, signed_in, two):
    tab = signed_in
    tab.input.fill("say: for A")
    cli(demo, user, f"agent session select {two[1]}")
    tab.reload()
    expect(tab.notice("selection_moved")).to_contain_text("Board B")
    expect(tab.input).to_have_value("say: for A")
    assert not any(request.method == "PATCH" for request in tab.requests)

    tab.tolerate("409.*/workspace")
    tab.input.press("Enter")
    tab.ends()
    assert [body["sessionId"] for body in tab.posted(CHAT)] == [two[0]]


def test_text_typed_after_a_click_goes_to_that_session_however_slow_the_network(signed_in, two):
    tab = signed_in
    tab.hold(re.compile("/v1/(workbench|agent/sessions)"))
    link(tab, "Board B").click()
    expect(tab.input).to_be_focused()
    tab.page.keyboard.type("  say: for B\n")
    titled(tab, "Board B")
    expect(tab.page.locator(".transcript")).to_contain_text("Loading")
    [body] = tab.until(lambda: tab.posted(CHAT))
    assert (body["sessionId"], body["message"]) == (two[1], "  say: for B")


def test_a_refused_message_comes_back_to_the_session_that_was_left(signed_in, two):
    tab = signed_in
    held = tab.hold(f"**{CHAT}", "POST")
    tab.send("say: for A")
    link(tab, "Board B").click()
    tab.tolerate("429")
    tab.until(lambda: held)[0].fulfill(status=429, json={"error": {"code": "rate_limited"}})
    expect(tab.notice("rate_limited").last).to_contain_text("Not sent (in “Board A”)")
    expect(tab.input).to_have_value("")
    tab.button("Open that session").click()
    expect(tab.input).to_have_value("say: for A")


def test_the_keyboard_finds_and_opens_a_session_and_the_selected_row_is_in_view(demo, user, signed_in):
    tab = signed_in
    oldest, *_ = create(
        demo, user, tab, "UART baud rate", "rate of the UART", *(f"Board {n}" for n in range(110))
    )
    cli(demo, user, f"agent session select {oldest}")
    expect(tab.page.locator(".session[aria-current]", has_text="UART baud rate")).to_be_in_viewport()

    for keys, title in [(["Enter"], "rate of the UART"), (["ArrowDown", "Enter"], "UART baud rate")]:
        tab.page.keyboard.press("Control+k")
        expect(tab.page.get_by_label("Search sessions")).to_be_focused()
        tab.page.keyboard.type("rate uart")
        expect(tab.page.locator(".session")).to_have_count(2)
        for key in keys:
            tab.page.keyboard.press(key)
        titled(tab, title)
        expect(tab.input).to_be_focused()
        expect(tab.page.locator(".session[aria-current]")).to_be_in_viewport()


@pytest.mark.parametrize(
    "keys",
    [["render", "ArrowDown", 300, "Enter"], ["ArrowDown", "Enter"]],
    ids=["arrow before the next frame", "both keys before the next render"],
)
def test_keys_pressed_right_after_the_query_open_the_second_match(demo, user, signed_in, keys):
    tab = signed_in
    create(demo, user, tab, "UART baud rate", "rate of the UART", "Board A")
    titled(tab, "Board A")
    expect(tab.page.locator(".session")).to_have_count(3)
    tab.page.keyboard.press("Control+k")
    expect(tab.page.get_by_label("Search sessions")).to_be_focused()
    tab.page.evaluate(SEARCH_AND_PRESS, ["rate uart", keys])
    titled(tab, "UART baud rate")


def test_back_closes_each_dialog_and_then_visits_every_session(signed_in):
    tab = signed_in
    visited = [tab.new_session() for _ in range(3)]
    tab.button("Settings").click()
    tab.page.keyboard.press("Escape")
    expect(tab.page).not_to_have_url(re.compile("panel"))

    dialogs = tab.page.locator("dialog[open]")
    tab.button("API keys").click()
    tab.button("Regenerate").click()
    for left in (1, 0):
        tab.page.wait_for_function("() => history.state.overlay")
        tab.page.go_back()
        expect(dialogs).to_have_count(left)
    tab.button("Rename session").click()
    tab.page.wait_for_function("() => history.state.overlay")
    tab.page.go_back()
    expect(dialogs).to_have_count(0)

    current = tab.page.locator(".session[aria-current]")
    for session_id in reversed(visited):
        expect(current).to_have_attribute("href", f"/?session={session_id}")
        if session_id != visited[0]:
            tab.page.go_back()
    tab.page.go_forward()
    expect(current).to_have_attribute("href", f"/?session={visited[1]}")


def test_an_evicted_session_shows_only_its_own_turns(tab):
    evicted = tab.session_id()
    tab.ask("evict", "failed")
    tab.continue_after_eviction()
    tab.ask("say: fresh")
    tab.page.locator(f'.session[href="/?session={evicted}"]').click()
    expect(tab.page.locator(".bubble")).to_have_text(["evict"])


def test_a_list_that_cannot_be_read_is_not_called_empty(tab):
    tab.ask("say: hello")
    tab.tolerate("500.*/sessions")
    tab.page.route("**/v1/agent/sessions", lambda route: route.fulfill(status=500, json={}))
    tab.reload()
    pane = tab.page.locator(".session-list")
    expect(pane).to_contain_text("Sessions not loaded")
    expect(pane).not_to_contain_text("No sessions yet")
    titled(tab, "say: hello")
    tab.page.unroute_all()
    expect(pane.locator(".session")).to_have_count(1)
    expect(pane.locator(".notice")).to_have_count(0)


@pytest.mark.parametrize("locale", ["en-US", "zh-CN"])
def test_a_phone_held_sideways_has_room_for_a_failed_sessions_messages(demo, user, tab, new_tab, locale):
    tab.ask("failed turn", "failed")
    phone = new_tab(demo, viewport={"width": 844, "height": 340}, locale=locale, has_touch=True)
    phone.open()
    phone.sign_in(user)
    expect(phone.page.locator(".dock .notice button").last).to_be_in_viewport(ratio=1)
    expect(phone.input).to_be_in_viewport(ratio=1)
    assert phone.page.locator(".transcript").bounding_box()["height"] >= 140
