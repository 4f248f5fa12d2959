"""Accessibility and layout, for every screen width, theme, language and input device."""

import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from frontend_build.browser import check_layout

pytestmark = pytest.mark.browser

AXE = Path(__file__).parents[2] / "frontend_build/node_modules/axe-core/axe.min.js"
AUDIT = """async () => (await axe.run()).violations
  .filter((violation) => ["serious", "critical"].includes(violation.impact))
  .flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`))"""
WIDE_REPLY = (
    "say: "
    + "x" * 300
    + "\n\n```c\nint "
    + "y" * 300
    + " = 1; // z\n```\n\n"
    + "|head" * 30
    + "|\n"
    + "|-" * 30
    + "|"
)


def audit(tab):
    if not tab.page.evaluate("'axe' in window"):
        tab.page.evaluate(AXE.read_text("utf-8"))
    assert tab.page.evaluate(AUDIT) == []


@pytest.mark.parametrize("scheme,width", [("light", 1440), ("dark", 1440), ("light", 390)])
def test_axe_finds_nothing_serious_in_any_state(demo, new_tab, scheme, width):
    tab = new_tab(demo, color_scheme=scheme, viewport={"width": width, "height": 1400})
    tab.open()
    audit(tab)
    tab.sign_in(demo.users[0])
    tab.button("New session").first.click()
    expect(tab.dialog.get_by_role("radio")).to_be_visible()
    audit(tab)
    tab.page.keyboard.press("Escape")
    tab.new_session()
    audit(tab)
    for message, status in [
        ("failing tool", "completed"),
        (WIDE_REPLY, "completed"),
        ("failed turn", "failed"),
    ]:
        tab.ask(message, status)
        audit(tab)
    tab.new_session()
    tab.start()
    tab.send("slower")
    expect(tab.turn.locator("[data-kind=steer]").first).to_be_visible()
    audit(tab)
    tab.button("Cancel turn").click()
    tab.ends("canceled")

    tab.button("Help").click()
    for panel in ("Help", "Account", "API keys", "Settings", "Users"):
        tab.button(panel, tab.dialog).click()
        expect(tab.dialog).not_to_contain_text("Loading")
        audit(tab)
    tab.page.keyboard.press("Escape")
    if width < 1000:
        tab.button("Device pods").click()
    tab.page.locator(".pod-head").first.click()
    tab.button("Start dry run").click()
    expect(tab.page.locator(".job .output")).to_be_visible()
    audit(tab)


def test_the_page_fits_from_a_phone_to_a_wide_screen(tab):
    tab.ask(WIDE_REPLY)
    tab.start()
    for width, panes in [(390, 0), (700, 0), (900, 1), (1200, 2), (2560, 2)]:
        tab.page.set_viewport_size({"width": width, "height": 760})
        expect(tab.page.locator(".pane")).to_have_count(panes)
        check_layout(
            tab.page, ["#command-input", "#composer-hint", ".composer .solid", "[data-hop=cloud-api]"]
        )
        assert tab.page.locator(".transcript").evaluate("view => view.scrollWidth <= view.clientWidth")


def test_on_a_phone_the_panes_are_drawers(tab):
    tab.page.set_viewport_size({"width": 390, "height": 760})
    tab.button("Device pods").click()
    expect(tab.page.locator("[data-pod]").first).to_be_visible()
    check_layout(tab.page, ["[data-pod]"])
    tab.page.keyboard.press("Escape")
    expect(tab.button("Device pods")).to_be_focused()
    tab.button("Sessions").click()
    tab.page.locator(".session").click()
    expect(tab.input).to_be_focused()
    check_layout(tab.page)


def test_language_and_theme_follow_the_browser_until_they_are_switched(demo, user, new_tab):
    tab = new_tab(demo, locale="zh-CN", color_scheme="dark", timezone_id="Asia/Shanghai")
    body = tab.page.locator("body")
    tab.open()
    tab.sign_in(user)
    expect(tab.page.locator("html")).to_have_attribute("lang", "zh-CN")
    expect(body).to_have_css("background-color", "rgb(20, 24, 23)")
    tab.new_session()
    tab.ask("工具失败")
    expect(tab.turn).to_contain_text(re.compile("请求已接受.*退出码 1.*已完成", re.S))

    tab.button("切换到浅色主题").click()
    tab.button("English").click()
    expect(tab.turn).to_contain_text(re.compile("Request accepted.*exit 1.*Completed", re.S))
    tab.reload()
    expect(tab.hint).to_contain_text("sends a new turn")
    expect(body).to_have_css("background-color", "rgb(255, 255, 255)")


def test_a_whole_turn_needs_no_pointer(demo, user, new_tab):
    tab = new_tab(demo)
    keys = tab.page.keyboard

    def tab_to(target):
        expect(target).to_be_visible()
        for _ in range(60):
            if target.evaluate("element => element === document.activeElement"):
                return
            keys.press("Tab")
        pytest.fail(f"Tab never reached {target}")

    tab.open()
    expect(tab.page.locator("[name=username]")).to_be_focused()
    keys.type(user.username)
    keys.press("Tab")
    keys.type(f"{user.password}\n")
    tab_to(tab.button("New session").first)
    keys.press("Enter")
    expect(tab.dialog.get_by_role("radio")).to_be_visible()
    keys.press("Enter")
    expect(tab.input).to_be_focused()
    keys.type("long turn\n")
    tab_to(tab.button("Cancel turn"))
    keys.press("Enter")
    tab.ends("canceled")

    tab_to(tab.page.locator(".pod-head").first)
    keys.press("Space")
    tab_to(tab.button("Start dry run"))
    keys.press("?")
    expect(tab.dialog).to_contain_text("Keyboard")
    keys.press("Escape")
    expect(tab.button("Start dry run")).to_be_focused()
    keys.press("/")
    expect(tab.input).to_be_focused()
    keys.press("Control+k")
    expect(tab.page.get_by_label("Search sessions")).to_be_focused()
    expect(tab.input).to_have_value("")
