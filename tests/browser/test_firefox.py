"""One complete turn in Firefox. Selenium drives it, because Playwright needs its own patched Firefox."""

import shutil
from pathlib import Path

import pytest
from selenium.common import StaleElementReferenceException
from selenium.webdriver import Firefox, FirefoxOptions, FirefoxService, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from tests.browser.tab import HOST, origin_of

pytestmark = pytest.mark.browser

_COLLECT_PROBLEMS = """() => {
  window.problems = [];
  addEventListener("error", (event) => problems.push(event.message));
  addEventListener("unhandledrejection", (event) => problems.push(String(event.reason)));
  addEventListener("securitypolicyviolation", (event) => problems.push(event.violatedDirective));
}"""


def program(name):
    found = shutil.which(name)
    assert found, f"{name} is not on PATH; run .ci/install-tools"
    return Path(found)


@pytest.fixture
def firefox(monkeypatch):
    monkeypatch.setenv("SE_OFFLINE", "true")
    monkeypatch.setenv("SE_AVOID_STATS", "true")
    launcher = program("firefox")
    # conda-forge's launcher is a shell script, and geckodriver needs the binary.
    binary = launcher.parent / "FirefoxApp" / "firefox"
    options = FirefoxOptions()
    options.binary_location = str(binary if binary.exists() else launcher)
    options.enable_bidi = True
    options.add_argument("-headless")
    options.set_preference("network.dns.localDomains", HOST)
    options.set_preference("intl.accept_languages", "en-US")
    with Firefox(options, FirefoxService(str(program("geckodriver")))) as driver:
        driver.set_window_size(1440, 900)
        driver.script.pin(_COLLECT_PROBLEMS)
        yield driver


def shown(driver, selector, text=""):
    """Waits for a visible element that has this text."""

    def find(_):
        elements = driver.find_elements(By.CSS_SELECTOR, selector)
        return next((each for each in elements if each.is_displayed() and text in each.text), None)

    wait = WebDriverWait(driver, 30, 0.1, [StaleElementReferenceException])
    return wait.until(find, f"no {selector} shows {text!r}")


def test_a_turn_is_sent_steered_and_read_and_a_draft_survives_a_reload(firefox, demo, user):
    firefox.get(origin_of(demo))
    assert firefox.execute_script("return isSecureContext") is False
    shown(firefox, "[name=username]").send_keys(user.username)
    shown(firefox, "[name=password]").send_keys(user.password, Keys.ENTER)
    shown(firefox, "nav button", "New session").click()
    shown(firefox, "dialog .choice")
    shown(firefox, "dialog [type=submit]").click()
    WebDriverWait(firefox, 30, 0.1).until(
        lambda _: (
            "session=" in firefox.current_url and not firefox.find_elements(By.CSS_SELECTOR, "dialog[open]")
        )
    )

    shown(firefox, "#command-input").send_keys("long turn", Keys.ENTER)
    shown(firefox, ".composer[data-mode=steer]")
    shown(firefox, "article.turn .trace .tool")
    shown(firefox, "#command-input").send_keys("finish", Keys.ENTER)
    reply = shown(firefox, "article.turn[data-status=completed] .reply[data-row-id]").text
    assert reply

    shown(firefox, "#command-input").send_keys("half a thought")
    assert firefox.execute_script("return problems") == []
    firefox.refresh()
    shown(firefox, "article.turn[data-status=completed] .reply", reply)
    assert shown(firefox, "#command-input").get_property("value") == "half a thought"
    assert len(firefox.find_elements(By.CSS_SELECTOR, "article.turn")) == 1
    assert firefox.execute_script("return problems") == []
