"""Find out whether browser tests can run here and, given a URL, whether the workbench there loads."""

from importlib.util import find_spec
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

if TYPE_CHECKING:
    from playwright.sync_api import Browser

Report = dict[str, object]

PASSWORD = "input[type=password]"
VIEWPORTS = ((1280, 800), (390, 844))


def diagnose(url: str | None, timeout_ms: float) -> Report:
    package = find_spec("playwright")
    report: Report = {
        "ok": True,
        "playwrightPackageSource": package and package.origin,
        "browser": {"browserSource": None, "executablePath": None, "fallbackUsed": False},
        "failureCode": None,
        "problem": None,
        "remediation": None,
    }
    if package is None:
        fix = "Install the development tools: pip install -e '.[dev]'."
        return report | _failed("playwright_missing", "Playwright is not installed.", fix)
    return report | _try_browser(url, timeout_ms)


def _try_browser(url: str | None, timeout_ms: float) -> Report:
    # Imported late, so that a missing Playwright appears in the report and not as a traceback.
    from playwright.sync_api import Error, sync_playwright

    from frontend_build.browser import BrowserFailure, first_line, start_chromium

    found: Report = {}
    try:
        with sync_playwright() as playwright:
            chromium = start_chromium(playwright)
            found["browser"] = {
                "browserSource": chromium.source,
                "executablePath": chromium.executable,
                "fallbackUsed": chromium.fallback_used,
                "passedOver": chromium.skipped,
                "version": chromium.browser.version,
            }
            with chromium.browser as browser:
                if url is not None:
                    found["authState"] = _visit(browser, url, timeout_ms)
    except BrowserFailure as failure:
        return found | _failed(failure.code, failure.problem, failure.remediation)
    except Error as error:
        fix = "Check the URL, with its http:// or https://, and that the edge is running."
        return found | _failed("page_unreachable", first_line(error), fix)
    return found


def _visit(browser: "Browser", url: str, timeout_ms: float) -> str:
    from frontend_build.browser import SignInNeverSettled, check_layout, wait_for_sign_in

    page = browser.new_page()
    page.goto(url, timeout=timeout_ms, wait_until="commit")
    first_host = urlsplit(page.url).netloc
    page.wait_for_load_state(timeout=timeout_ms)
    try:
        state = wait_for_sign_in(page, timeout_ms)
    except SignInNeverSettled:
        if urlsplit(page.url).netloc != first_host:
            return "redirected"
        raise
    # The doctor has no login, so it sees the password form, or else a link to the identity provider.
    form = [PASSWORD] if page.locator(PASSWORD).first.is_visible() else []
    for width, height in VIEWPORTS:
        page.set_viewport_size({"width": width, "height": height})
        check_layout(page, form)
    return state


def _failed(code: str, problem: str, remediation: str) -> Report:
    return {"ok": False, "failureCode": code, "problem": problem, "remediation": remediation}
