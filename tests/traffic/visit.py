"""A whole visit to the workbench. `python -m tests.traffic.visit` records it again as workbench-visit.har."""

import tempfile
from pathlib import Path

from playwright.sync_api import expect

from frontend_build.browser import launch_chromium
from tests.browser.tab import CHROMIUM_ARGS, Tab, origin_of
from tests.rig import Demo

SAVED = Path(__file__).with_name("workbench-visit.har")
FIRST = "say: The LED on PA5 now blinks at 2 Hz."
SECOND = "串口没有输出，帮我看看"


def visit(tab, user):
    tab.open()
    tab.sign_in(user)
    tab.new_session()
    tab.ask(FIRST)
    tab.ask(SECOND)
    with tab.page.expect_response("**/v1/api-keys"):
        tab.open("/?panel=keys")
    tab.page.keyboard.press("Escape")
    expect(tab.turns).to_have_count(2)
    tab.ends()
    tab.sign_out()


def record(browser, folder, capture, **context_options):
    """Record a visit. Return the account that was used, and the login cookies that it received."""
    cookies = []
    with Demo(folder, "--record", capture, "--pace", "0.2") as demo:
        with browser.new_context(locale="en-US", **context_options) as context:
            tab = Tab(context, origin_of(demo))
            tab.page.on("response", lambda r: r.url.endswith("/auth/login") and cookies.append(r))
            visit(tab, demo.users[1])
            secrets = [r.header_value("set-cookie").split(";")[0].split("=")[1] for r in cookies]
        return demo.users[1], secrets


if __name__ == "__main__":
    SAVED.unlink(missing_ok=True)
    with tempfile.TemporaryDirectory() as data, launch_chromium(CHROMIUM_ARGS) as chromium:
        record(chromium, data, SAVED)
    SAVED.chmod(0o644)
