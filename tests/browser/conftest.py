"""Each test gets its own demo, and fails on a console error, a CSP violation or a request to another host."""

from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest

from frontend_build.browser import launch_chromium
from tests.browser.tab import CHROMIUM_ARGS, Tab, origin_of
from tests.rig import Demo


@pytest.fixture(scope="package")
def chromium():
    with launch_chromium(CHROMIUM_ARGS) as browser:
        yield browser


@pytest.fixture
def running():
    """Enters a context manager, such as a process or server, and exits it when the test ends."""
    with ExitStack() as stack:
        yield stack.enter_context


@pytest.fixture
def demo(running, tmp_path):
    return running(Demo(tmp_path / "demo", "--pace", "0.2"))


@pytest.fixture
def user(demo):
    return demo.users[1]


@pytest.fixture
def new_tab(chromium, running):
    """`new_tab(edge)` opens a separate browser; `beside=tab` shares that tab's cookies and storage."""
    tabs = []

    def open_tab(edge, beside=None, **options):
        options = {"viewport": {"width": 1440, "height": 900}, "locale": "en-US", **options}
        context = beside.page.context if beside else chromium.new_context(**options)
        tabs.append(Tab(context, edge if isinstance(edge, str) else origin_of(edge)))
        return tabs[-1]

    yield open_tab
    problems = [problem for tab in tabs for problem in tab.unexpected()]
    for tab in tabs:
        own = {urlsplit(tab.origin).netloc, *tab.other_hosts}
        problems += [
            r.url for r in tab.requests if r.url.startswith("http") and urlsplit(r.url).netloc not in own
        ]
    for context in {tab.page.context for tab in tabs}:
        context.close()
    assert problems == []


@pytest.fixture
def signed_in(demo, user, new_tab):
    tab = new_tab(demo)
    tab.open()
    tab.sign_in(user)
    return tab


@pytest.fixture
def tab(signed_in):
    """Signed in, with a new session selected."""
    signed_in.new_session()
    return signed_in
