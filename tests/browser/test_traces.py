import json
import re

import pytest
from playwright.sync_api import expect

from tests.browser.services import cli, shell

pytestmark = pytest.mark.browser

HOSTILE = """say: <img src=x onerror="window.ran=1"><script>window.ran=1</script>

[click](javascript:window.ran=1) [data](data:text/html,x) [out](/auth/logout) [docs](https://docs.test/a?b=1&c=2)

![leak](http://images.test/pixel.png) <iframe src="http://frames.test"></iframe>

**警告：**先断电

```c
if (a < b && c) puts("</code><b>");
```"""
GAP = "view => view.scrollHeight - view.scrollTop - view.clientHeight"


@pytest.mark.parametrize(
    "message,status",
    [("uart", "completed"), ("failing tool", "completed"), ("failed turn", "failed")],
)
def test_the_page_shows_the_rows_that_the_cli_prints(demo, user, tab, message, status):
    trace_id = tab.ask(message, status)
    # More events arrive after the terminal one, so both sides read the trace after it stops changing.
    tab.reload()
    tab.ends(status)
    printed = cli(demo, user, f"agent trace {trace_id} --render web --limit 80")["body"]
    shown = tab.turn.locator("[data-row-id]")
    assert len(printed["rows"]) > 8
    assert shown.evaluate_all("rows => rows.map(({dataset}) => [dataset.rowId, dataset.rowTone])") == [
        [row["rowId"], row["tone"]] for row in printed["rows"]
    ]
    for element, row in zip(shown.all(), printed["rows"], strict=True):
        if tool := row.get("tool"):
            expect(element).to_contain_text(tool["command"])
            expect(element).to_contain_text(tool["output"].partition("\n")[0])
    expect(tab.turn.locator("[data-noise-count]")).to_have_text(f"{printed['noiseEventCount']} hidden")


def test_a_reply_that_also_came_flattened_is_read_once(tab):
    tab.ask("uart")
    expect(tab.turn).to_contain_text("Reply written")
    assert tab.turn.inner_text().count("The divider assumed") == 1
    tab.page.get_by_label("Search the trace").fill("The divider assumed")
    expect(tab.turn.locator(".rows > li")).to_have_count(1)


def test_a_long_build_log_opens_at_its_first_error(demo, tab):
    def lengthen(route):
        address = route.request.url.replace(tab.origin, demo.url)
        trace = route.fetch(url=address, headers=route.request.all_headers()).text()
        route.fulfill(body=trace.replace("src/adc.c:37", r"CC src/other.c\n" * 80 + "src/adc.c:37"))

    tab.ask("failing tool")
    tab.page.route("**/v1/agent/chat/trace/*", lengthen)
    tab.page.set_viewport_size({"width": 1440, "height": 1400})
    tab.reload()
    expect(tab.turn.locator(".output")).to_contain_text("src/other.c")
    expect(tab.turn.locator(".output .error")).to_be_in_viewport()


def test_a_failed_command_is_plain_to_see_and_can_be_found(tab):
    tab.ask("failing tool")
    failed = tab.turn.locator(".tool[data-tone=bad]")
    expect(failed).to_contain_text(re.compile("make.*exit 1.*implicit declaration", re.S))
    expect(tab.turn.locator(".trace-toggle")).to_contain_text("1 failed")
    expect(tab.turn.get_by_role("list", name="Where the time went")).to_contain_text("Failed commands")

    rows = tab.turn.locator(".rows > li")
    tab.button("Problems").click()
    assert rows.evaluate_all("rows => rows.map(row => row.dataset.kind)") == ["tool", "error"]
    tab.button("All").click()
    tab.page.get_by_label("Search the trace").fill("DMA_START(")
    expect(rows).to_have_count(1)
    expect(rows.locator("mark")).to_have_text("dma_start(")
    tab.page.get_by_label("Search the trace").fill("no such words")
    expect(tab.turn).to_contain_text("No row matches.")


def test_hidden_events_are_one_click_away_and_the_download_is_the_whole_trace(demo, user, tab):
    trace_id = tab.ask("uart")
    visible = tab.row_ids()
    tab.turn.locator("[data-noise-count]").click()
    expect(tab.turn.locator("[data-noise=true]").first).to_be_visible()
    assert [row for row in tab.row_ids() if row in visible] == visible

    with tab.page.expect_download() as download:
        tab.button("Download raw JSON").click()
    assert download.value.suggested_filename == f"{trace_id}.json"
    trace = json.loads(download.value.path().read_bytes())
    assert len(trace["events"]) == trace["eventCount"] > len(tab.row_ids())


def test_hostile_markdown_is_text_and_code_is_copied_exactly(tab):
    tab.ask(HOSTILE)
    reply = tab.turn.locator(".reply")
    expect(reply).to_contain_text('<img src=x onerror="window.ran=1"><script>window.ran=1</script>')
    expect(reply).to_contain_text("[click](javascript:window.ran=1)")
    expect(reply.locator("strong")).to_have_text("警告：")
    assert tab.turn.locator("img, script, iframe, [onerror]").count() == 0
    assert tab.turn.locator("a").evaluate_all("links => links.map(a => [a.href, a.rel])") == [
        ["https://docs.test/a?b=1&c=2", "noopener noreferrer"]
    ]
    assert tab.page.evaluate("window.ran") is None
    assert tab.copied(tab.button("Copy", reply)) == 'if (a < b && c) puts("</code><b>");'


def test_the_view_follows_new_rows_and_stays_put_once_the_reader_scrolls_up(tab):
    view = tab.page.locator(".transcript")
    tools = tab.turn.locator(".tool")
    tab.start()
    tab.send("a tall row" + "\n\nline" * 60)
    expect(tab.turn.locator(".row-message", has_text="a tall row")).to_be_visible()
    expect(tools.nth(tools.count() + 2)).to_be_attached()
    tab.until(lambda: view.evaluate(GAP) < 2)

    view.hover()
    tab.page.mouse.wheel(0, -400)
    expect(tab.button("Jump to latest")).to_be_visible()
    tab.page.wait_for_timeout(500)
    top = view.evaluate("view => view.scrollTop")
    expect(tools.nth(tools.count() + 3)).to_be_attached()
    assert view.evaluate("view => view.scrollTop") == top

    tab.button("Jump to latest").click()
    expect(tools.nth(tools.count() + 2)).to_be_attached()
    tab.until(lambda: view.evaluate(GAP) < 2)


def test_a_huge_trace_is_fetched_once_draws_its_newest_rows_and_can_all_be_searched(tab):
    tab.start("huge trace")
    expect(tab.turn).to_contain_text("Heartbeat")
    expect(tab.turn).to_contain_text("no longer keeps the first")
    tab.requests.clear()
    beats = tab.turn.locator(".row-message", has_text="Heartbeat")
    expect(beats.nth(beats.count() + 2)).to_be_attached()
    assert not any("/trace/" in request.url for request in tab.requests)
    drawn = len(tab.row_ids())
    assert drawn <= 160
    tab.page.get_by_role("button", name="Show earlier").click()
    assert len(tab.row_ids()) > drawn + 300
    tab.page.get_by_label("Search the trace").fill("page 300:")
    expect(tab.turn.locator(".rows > li")).to_have_count(1)


def test_a_worker_fetches_the_trace(tab):
    tab.ask("uart")
    (worker,) = tab.page.workers
    fetched = "performance.getEntriesByType('resource').some(entry => entry.name.includes('/chat/trace/'))"
    assert (worker.evaluate(fetched), tab.page.evaluate(fetched)) == (True, False)


def test_a_trace_is_shown_even_if_the_worker_cannot_load(tab):
    refused = []
    tab.tolerate("404.*/assets/")
    tab.page.context.route("**/assets/*.js", lambda route: refused.append(route) or route.fulfill(status=404))
    tab.ask("uart")
    assert len(refused) == 1
    assert len(tab.row_ids()) > 8


def test_a_trace_and_a_session_each_have_a_url(demo, user, tab, new_tab):
    first = tab.session_id()
    tab.ask("say: the first")
    trace_address = tab.copied(tab.button("Copy the trace's address"))
    session_address = tab.copied(tab.button("Copy the session's address"))
    second = tab.new_session()

    other = new_tab(demo)
    other.open(trace_address.removeprefix(other.origin))
    other.sign_in(user)
    expect(other.turn.locator(".reply")).to_have_text("the first")
    assert tab.session_id() == second
    assert not any(request.method == "PATCH" for request in other.requests)

    other.open(session_address.removeprefix(other.origin))
    expect(other.page.locator(".bubble")).to_have_text("say: the first")
    expect(tab.page).to_have_url(re.compile(first))


def test_an_id_with_a_dot_or_a_slash_still_opens_the_page(tab):
    tab.tolerate("40[04].*/v1/agent/chat/result/")
    assert tab.open("/?trace=trc_fw-1.2.hex") == "authenticated"
    expect(tab.notice("trace_not_found")).to_be_visible()
    assert tab.open("/?trace=a%2Fb") == "authenticated"
    expect(tab.turn.get_by_role("alert")).to_be_visible()


def test_help_lists_the_routes_and_its_commands_reproduce_the_turn(demo, user, tab):
    words = "it's $HOME & `date`\n第二行"
    trace_id = tab.ask(f"say: {words}")
    tab.button("Help").click()
    expect(tab.dialog.locator(".routes")).to_contain_text("/v1/agent/chat")
    _, read, again = tab.dialog.locator(".code code").all_text_contents()
    assert shell(demo, user, read)["traceId"] == trace_id
    shell(demo, user, again)
    tab.page.keyboard.press("Escape")
    expect(tab.page.locator(".bubble")).to_have_text([f"say: {words}"] * 2)


def test_the_set_up_is_folded_once_the_agent_has_begun_and_a_search_reaches_into_it(tab):
    tab.ask("uart")
    first = tab.turn.locator("[data-row-id]").first
    expect(first).to_be_hidden()
    tab.turn.locator(".set-up summary").click()
    expect(first).to_be_visible()
    row_id, label = first.get_attribute("data-row-id"), first.locator("b").first.inner_text()
    tab.turn.locator(".set-up summary").click()
    expect(first).to_be_hidden()
    tab.page.get_by_label("Search the trace").fill(label)
    expect(tab.turn.locator(f'[data-row-id="{row_id}"]')).to_be_visible()
