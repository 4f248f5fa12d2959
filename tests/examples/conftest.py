"""Each module starts its example once, and its last test stops it.

Each test gets new browsers, and fails on a console error or a request to another host.
"""

from urllib.parse import urlsplit

import pytest

from frontend_build.browser import launch_chromium
from tests.browser.tab import CHROMIUM_ARGS, HOST, Tab


@pytest.fixture(scope="module")
def chromium():
    with launch_chromium(CHROMIUM_ARGS) as browser:
        yield browser


@pytest.fixture
def new_tab(chromium):
    tabs = []

    def open_tab(origin):
        context = chromium.new_context(viewport={"width": 1280, "height": 800}, locale="en-US")
        context.set_default_timeout(60_000)
        tabs.append(Tab(context, origin))
        return tabs[-1]

    yield open_tab
    problems = [problem for tab in tabs for problem in tab.unexpected()]
    urls = [request.url for tab in tabs for request in tab.requests]
    problems += [
        url for url in urls if url.startswith("http") and urlsplit(url).hostname not in (HOST, "localhost")
    ]
    for tab in tabs:
        tab.page.context.close()
    assert problems == []
