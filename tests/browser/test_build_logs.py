"""Logs as compilers write them and as engineers paste them: long, coloured, and laid out in columns."""

import json
import re

import pytest
from playwright.sync_api import expect

from edge.devapi.agents.build_log import build_log
from tests.browser.services import shell

pytestmark = pytest.mark.browser

PHONE = {"width": 390, "height": 844}
SIDEWAYS = {"width": 844, "height": 340}
WIDE = {"width": 1440, "height": 900}
EXCERPT = (
    "   37 |     if (adc_ready(ADC1) && channel_count > 0) dma_start(DMA1_Channel1, samples, 64);\n"
    "      |                                               ^~~~~~~~~"
)

# Where the first character of some text is drawn, and whether a reader can see it there.
LOCATE = """(root, text) => {
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    const node = walker.currentNode, at = node.data.indexOf(text);
    if (at < 0) continue;
    const range = new Range();
    range.setStart(node, at);
    range.setEnd(node, at + 1);
    const { x, y, width, height } = range.getBoundingClientRect();
    const seen = document.elementFromPoint(x + width / 2, y + height / 2) === node.parentNode;
    return { x, y, height, seen };
  }
}"""
UNCOVERED = """(element) => {
  const { x, y, width, height } = element.getClientRects()[0];
  return element.contains(document.elementFromPoint(x + width / 2, y + height / 2));
}"""
TWO_FRAMES = "() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"


def search_box(tab):
    return tab.turn.get_by_role("searchbox")


def paste_and_send(tab, text):
    """Playwright's `fill` inserts line by line, which takes too long for a log."""
    tab.input.evaluate("(box, text) => { box.value = text; box.dispatchEvent(new Event('input')) }", text)
    tab.input.press("Enter")


def expect_seen(tab, element):
    """Checks that an element is on screen, not covered by a bar, and not scrolled out of its box."""
    expect(element).to_be_in_viewport()
    tab.until(lambda: element.evaluate(UNCOVERED))


def assert_caret_lines_up(element):
    # Measure both in one call, because the page scrolls while a turn runs.
    name, caret = element.evaluate(f"root => ['dma_start(', '^~~~~~~~~'].map(text => ({LOCATE})(root, text))")
    assert caret["x"] == pytest.approx(name["x"], abs=1)
    assert 0 < caret["y"] - name["y"] < 2 * name["height"]


def reload_with(demo, tab, change):
    """Loads the page again, with `change` applied to each event of the trace."""

    def rewrite(route):
        address = route.request.url.replace(tab.origin, demo.url)
        trace = route.fetch(url=address, headers=route.request.all_headers()).json()
        route.fulfill(body=json.dumps(trace | {"events": [change(event) for event in trace["events"]]}))

    tab.page.route("**/v1/agent/chat/trace/*", rewrite)
    tab.reload()
    tab.ends()


def test_a_long_coloured_log_opens_at_its_first_error_and_its_warnings_are_counted(tab):
    tab.ask("build log")
    failed, _, passed = tab.turn.locator(".tool").all()
    expect_seen(tab, failed.locator(".error").first)
    expect(failed.locator(".error").first).to_have_text(
        "src/adc.c:37:47: error: implicit declaration of function ‘dma_start’ "
        "[-Werror=implicit-function-declaration]"
    )
    for card in (failed, passed):
        expect(card.locator(".tool-head")).to_contain_text("24 warnings")
    assert "\x1b" not in tab.copied(tab.button("Copy the output", failed))


def test_a_log_that_came_as_one_line_opens_at_its_first_error_too(demo, tab):
    tab.ask("build log")
    flat = " ".join(build_log(broken=True).split())
    reload_with(demo, tab, lambda event: event | {"stdoutSummary": flat} if event.get("exitCode") else event)
    failed = tab.turn.locator(".tool[data-tone=bad]")
    expect(failed.locator(".tool-head")).to_contain_text("24 warnings")
    tab.until(lambda: failed.evaluate(LOCATE, "error: implicit")["seen"])


def test_the_copied_command_prints_the_whole_log(demo, user, tab):
    tab.ask("build log")
    printed = shell(demo, user, tab.copied(tab.button("Copy the CLI command for this trace")))
    outputs = [row["tool"]["output"] for row in printed["body"]["rows"] if row["tone"] == "blocked"]
    assert outputs == [build_log(broken=True)]


@pytest.mark.parametrize("size", [WIDE, PHONE], ids=["wide", "phone"])
def test_carets_line_up_in_a_prompt_a_steer_its_row_and_an_output(tab, size):
    tab.page.set_viewport_size(size)
    tab.ask("build log")
    assert_caret_lines_up(tab.turn.locator(".output"))
    tab.start(f"long turn\n{EXCERPT}")
    tab.send(f"and this?\n{EXCERPT}")
    for place in (".said[data-kind=turn]", ".said[data-kind=steer]", ".rows > [data-kind=steer]"):
        assert_caret_lines_up(tab.turn.locator(place).first)
    assert tab.page.locator(".transcript").evaluate("view => view.scrollWidth <= view.clientWidth")


def test_a_long_steer_is_folded_in_the_trace_and_unfolds_line_by_line(tab):
    lines = ["see this", *(f"    step {number}" for number in range(1, 1500))]
    tab.start()
    paste_and_send(tab, "\n".join(lines))
    row = tab.turn.locator(".rows > [data-kind=steer]").first
    expect(row).to_contain_text("see this")
    tab.send("finish")
    tab.ends()
    assert tab.turn.locator(".rows > li").evaluate_all("rows => rows.every(row => row.offsetHeight < 200)")
    tab.button("Show more", row).click()
    assert row.locator("pre").inner_text().split("\n") == lines
    tab.button("Show less", row).click()
    search_box(tab).fill("step 1234")
    expect_seen(tab, row.locator("mark"))


def test_a_steer_is_shown_where_its_event_holds_a_fixed_sentence(demo, tab):
    tab.start()
    tab.send(f"finish\n{EXCERPT}")
    tab.ends()
    reload_with(demo, tab, lambda e: e | {"message": "Accepted."} if "steer:accepted" in e["label"] else e)
    assert_caret_lines_up(tab.turn.locator(".said[data-kind=steer]"))


@pytest.mark.parametrize(
    "locale,finds",
    [
        ("en-US", {"error: implicit": 1, "exit 2": 1, "24 warnings": 2, "calls dma_start with": 1}),
        ("zh-CN", {"退出码 2": 1, "24 个警告": 2, "请求已接受": 1, "exit 2": 0}),
    ],
)
def test_a_search_finds_and_marks_what_is_shown_and_nothing_else(demo, user, tab, new_tab, locale, finds):
    tab.ask("build log")
    reader = new_tab(demo, locale=locale)
    reader.open()
    reader.sign_in(user)
    reader.ends()
    rows = reader.turn.locator(".rows > li")
    hidden = dict.fromkeys(["stdout", "exitCode", "01;31m", "gcc.gnu.org", "**dma", "agentrun:"], 0)
    for query, count in (finds | hidden).items():
        search_box(reader).fill(query)
        expect(rows).to_have_count(count)
        for row in rows.all():
            assert "".join(row.locator("mark").all_text_contents()).startswith(query)


@pytest.mark.parametrize("size", [WIDE, PHONE, SIDEWAYS], ids=["wide", "phone", "sideways"])
def test_a_search_scrolls_to_its_match_and_enter_goes_to_the_next(tab, size):
    tab.ask("build log")
    tab.page.set_viewport_size(size)
    search_box(tab).fill("function ‘spi_self_test")
    marks = tab.turn.locator("mark")
    expect(marks).to_have_count(4)
    for key, index in [("Shift", 0), ("Enter", 1), ("Enter", 2), ("Shift+Enter", 1)]:
        tab.page.keyboard.press(key)
        expect_seen(tab, marks.nth(index))
        expect_seen(tab, search_box(tab))
    search_box(tab).fill("samples, 64")
    expect_seen(tab, marks)
    assert_caret_lines_up(tab.turn.locator(".output"))


def test_the_previous_match_may_be_in_a_row_that_is_not_drawn_yet(tab):
    tab.start("huge trace")
    expect(tab.turn).to_contain_text("Heartbeat")
    search_box(tab).fill("--page")
    current = tab.turn.locator("code:has(mark[data-current])")
    number = int(current.inner_text().split()[-1])
    tab.button("Previous match (Shift+Enter)").click()
    expect(current).to_contain_text(f"--page {number - 1}")
    expect_seen(tab, current.locator("mark"))


def test_the_search_box_stays_in_view_while_its_matches_grow(tab):
    tab.page.set_viewport_size(PHONE)
    tab.start()
    search_box(tab).fill("frames")
    expect(tab.turn.locator(".tool").nth(9)).to_be_attached()
    expect_seen(tab, search_box(tab))


def test_the_search_box_stays_in_view_while_a_search_is_typed_and_cleared(tab):
    tab.start("huge trace")
    beats = tab.turn.locator(".row-message", has_text="Heartbeat")
    expect(beats.first).to_be_attached()
    tab.button("Find a row").click()
    expect(search_box(tab)).to_be_focused()
    for keys in (["9", "9", ":"], ["Backspace"] * 3):
        for key in keys:
            tab.page.keyboard.press(key)
            tab.page.evaluate(TWO_FRAMES)
            assert search_box(tab).evaluate(UNCOVERED)
    # Once the search is cleared, the view scrolls to new rows again.
    expect_seen(tab, beats.nth(beats.count() + 1))
    expect_seen(tab, search_box(tab))


@pytest.mark.parametrize("size", [WIDE, PHONE], ids=["wide", "phone"])
def test_many_steers_leave_the_live_rows_in_view(tab, size):
    tab.page.set_viewport_size(size)
    tab.start()
    steers = tab.turn.locator(".said[data-kind=steer]")
    for number in range(8):
        tab.send(f"steer {number}" + "\nand more" * 11)
        expect(steers).to_have_count(number + 1)
    tools = tab.turn.locator(".tool")
    expect(tools.nth(tools.count() + 1)).to_be_attached()
    expect_seen(tab, tools.last)
    expect_seen(tab, steers.last.locator(".bubble"))
    tab.button("7 earlier steers").click()
    expect(steers.first).to_be_visible()


def assert_show_earlier_keeps_the_place(tab, items):
    button = tab.page.get_by_role("button", name=re.compile("^Show earlier"))
    button.evaluate("button => button.scrollIntoView({ block: 'center' })")
    tab.page.wait_for_timeout(500)
    first, count = items.first.element_handle(), items.count()
    top = first.bounding_box()["y"]
    button.click()
    expect(items.nth(count)).to_be_attached()
    # What has come into view may still load and grow.
    tab.page.wait_for_timeout(500)
    assert first.bounding_box()["y"] == pytest.approx(top, abs=2)

    tab.page.mouse.wheel(0, -200)
    tab.until(lambda: first.bounding_box()["y"] > top + 150)


def test_show_earlier_keeps_the_readers_place_in_a_trace(tab):
    tab.start("huge trace")
    expect(tab.turn).to_contain_text("Heartbeat")
    for _ in range(2):
        assert_show_earlier_keeps_the_place(tab, tab.turn.locator(".rows > li"))


def test_show_earlier_keeps_the_readers_place_among_turns(demo, user, tab):
    tab.ask("say: once")

    def lengthen(route):
        address = route.request.url.replace(tab.origin, demo.url)
        body = route.fetch(url=address, headers=route.request.all_headers()).json()
        earlier = [{"id": f"msg_{n}", "role": "user", "text": f"message {n}"} for n in range(45)]
        body["workspace"]["selectedConversation"]["messages"][:0] = earlier
        route.fulfill(json=body)

    tab.page.route(re.compile("/v1/workbench/workspace"), lengthen)
    tab.reload()
    tab.ends()
    assert_show_earlier_keeps_the_place(tab, tab.turns)
    tab.page.unroute_all(behavior="ignoreErrors")
