"""Two real edges serve two versions of the bundle, and the test decides which one gets each request."""

import math
import re
import shutil
from itertools import count
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.browser.services import balancer
from tests.browser.tab import HOST
from tests.rig import Serve

pytestmark = pytest.mark.browser

STATIC = Path(__file__).parents[2] / "static"
HASH = re.compile(r"-[A-Z0-9]{8}\.")


@pytest.fixture
def old_edge(demo, running, tmp_path):
    bundle = Path(shutil.copytree(STATIC, tmp_path / "old"))
    for asset in list((bundle / "assets").iterdir()):
        asset.rename(asset.with_name(HASH.sub("-OLDOLD22.", asset.name)))
    page = bundle / "index.html"
    page.write_text(HASH.sub("-OLDOLD22.", page.read_text("utf-8")), "utf-8")
    return running(Serve(demo.url, "--static", bundle))


@pytest.fixture
def rolling(demo, old_edge, running, new_tab):
    """`rolling(pattern, times)` is a tab whose first requests that match go to the old version."""

    def open_tab(pattern, times=math.inf):
        matched = count()
        port = running(
            balancer(lambda path: old_edge if re.search(pattern, path) and next(matched) < times else demo)
        )
        tab = new_tab(f"http://{HOST}:{port}")
        tab.tolerate("404.*/assets/")
        tab.tolerate("/assets/", opening="Refused to apply style")
        return tab

    return open_tab


def page_loads(tab):
    return sum(request.is_navigation_request() for request in tab.requests)


def expect_loaded(tab):
    expect(tab.page.locator("#login-form")).to_be_visible()
    expect(tab.page.locator(".gate")).to_have_css("display", "grid")
    assert tab.page.url == f"{tab.origin}/?panel=help"


@pytest.mark.parametrize("kind", ["js", "css"])
def test_a_file_that_reached_the_other_replica_is_requested_again(rolling, kind):
    tab = rolling(rf"/assets/.*\.{kind}", times=2)
    tab.page.goto(f"{tab.origin}/?panel=help")
    expect_loaded(tab)
    assert page_loads(tab) == 1


def test_a_page_whose_version_is_gone_reloads_into_the_new_one(rolling):
    tab = rolling(r"/\?panel", times=2)
    tab.page.goto(f"{tab.origin}/?panel=help")
    expect_loaded(tab)
    assert page_loads(tab) == 3
    assert tab.page.evaluate("history.state.reloads") == 0


def test_files_that_never_come_end_in_a_message_and_not_in_a_loop(rolling):
    tab = rolling(r"/assets/")
    tab.page.goto(tab.origin)
    expect(tab.page.get_by_role("alert")).to_contain_text("could not be loaded", timeout=90_000)
    assert page_loads(tab) == 7
