"""Start Chromium for tests and benchmarks, and check a page's sign-in state and layout.

Each of the three steps raises its own `BrowserFailure`, so that a failed test shows which step went wrong.
"""

import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from playwright.sync_api import Browser, Error, Page, Playwright, sync_playwright
from playwright.sync_api import TimeoutError as PlaywrightTimeout

VARIABLES = ("HWLAB_PLAYWRIGHT_CHROMIUM", "PLAYWRIGHT_CHROMIUM_EXECUTABLE_PATH", "CHROMIUM_PATH")
SYSTEM_PROGRAMS = (
    "/snap/bin/chromium",
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
)
LAUNCH_TIMEOUT_MS = 60_000


class BrowserFailure(Exception):
    code: str
    remediation: str

    def __init__(self, problem: str) -> None:
        super().__init__(f"{self.code}: {problem}\n{self.remediation}")
        self.problem = problem


class NoBrowser(BrowserFailure):
    code = "browser_unavailable"
    remediation = f"Install Chromium (`apt-get install chromium`), or set {VARIABLES[0]} to its executable."


class SignInNeverSettled(BrowserFailure):
    code = "auth_never_settled"
    remediation = "Check that the page's script loads and that GET /auth/session responds through the edge."


class LayoutWrong(BrowserFailure):
    code = "layout_wrong"
    remediation = "Open the page at this width and correct the workbench's styles or markup."


@dataclass(frozen=True, slots=True)
class Chromium:
    browser: Browser
    # Where the executable was found: an environment variable's name, "system" or "playwright-cache".
    source: str
    executable: str
    # The candidates that were tried earlier and did not work, each with the reason.
    skipped: tuple[str, ...]

    @property
    def fallback_used(self) -> bool:
        return bool(self.skipped) or self.source == "playwright-cache"


@contextmanager
def launch_chromium(args: Sequence[str] = ()) -> Iterator[Browser]:
    with sync_playwright() as playwright, start_chromium(playwright, args).browser as browser:
        yield browser


def start_chromium(playwright: Playwright, args: Sequence[str] = ()) -> Chromium:
    """Start the first Chromium that works."""
    skipped: list[str] = []
    for source, name in candidates(os.environ, playwright.chromium.executable_path):
        executable = shutil.which(str(Path(name).expanduser()))
        if executable is None:
            skipped.append(f"{source}: {name} is not an executable file")
            continue
        try:
            browser = playwright.chromium.launch(
                executable_path=executable, args=args, timeout=LAUNCH_TIMEOUT_MS
            )
        except Error as error:
            skipped.append(f"{source}: {executable} did not start ({first_line(error)})")
        else:
            return Chromium(browser, source, executable, tuple(skipped))
    raise NoBrowser(f"No Chromium on PATH or elsewhere could be started: {'; '.join(skipped)}.")


def candidates(environment: Mapping[str, str], cached: str) -> Iterator[tuple[str, str]]:
    """Yield (source, program) for each possible Chromium, in the order in which to try them."""
    for variable in VARIABLES:
        if named := environment.get(variable, "").strip():
            yield variable, named
    for program in SYSTEM_PROGRAMS:
        if found := shutil.which(program, path=environment.get("PATH")):
            yield "system", found
    yield "playwright-cache", cached


def first_line(error: Error) -> str:
    return error.message.partition("\n")[0]


def wait_for_sign_in(page: Page, timeout_ms: float = 15_000) -> str:
    """Wait until the page knows whether someone is signed in, and return its `data-auth-state`."""
    settled = page.locator("body[data-auth-state]:not([data-auth-state='checking'])")
    try:
        return settled.get_attribute("data-auth-state", timeout=timeout_ms) or ""
    except PlaywrightTimeout:
        # Leave the query out of the message: it may contain an OIDC authorization code.
        url = page.url.partition("?")[0]
        raise SignInNeverSettled(f"{url} had not settled its sign-in after {timeout_ms:.0f} ms.") from None


_LAYOUT_FAULTS = """selectors => {
  const root = document.documentElement;
  const extra = root.scrollWidth - root.clientWidth;
  const faults = extra > 1 ? [`the page scrolls sideways by ${extra} px`] : [];
  const faultOf = (element) => {
    if (!element) return "is missing";
    const { left, top, right, bottom, width, height } = element.getBoundingClientRect();
    if (!width || !height || !element.checkVisibility({ visibilityProperty: true })) return "is hidden";
    if (Math.min(left, top, innerWidth - right, innerHeight - bottom) < -1) return "is off the screen";
    const topmost = document.elementFromPoint(left + width / 2, top + height / 2);
    return element.contains(topmost) ? null : "is covered";
  };
  for (const selector of selectors) {
    const fault = faultOf(document.querySelector(selector));
    if (fault) faults.push(`${selector} ${fault}`);
  }
  return faults.map((fault) => `${fault} at ${innerWidth} px`);
}"""


def check_layout(page: Page, selectors: Sequence[str] = ("#command-input",)) -> None:
    """Raise `LayoutWrong` if the page scrolls sideways, or an element is not fully visible and uncovered."""
    if faults := page.evaluate(_LAYOUT_FAULTS, list(selectors)):
        raise LayoutWrong("; ".join(faults))
