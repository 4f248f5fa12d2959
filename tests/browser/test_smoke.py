"""The live smoke test. It starts no turn and changes nothing, so it is safe against a deployment:

    HWLAB_SMOKE_URL=http://host:19666 HWLAB_SMOKE_USERNAME=... HWLAB_SMOKE_PASSWORD=... \\
        pytest -m browser tests/browser/test_smoke.py

With no address it runs against the demo.
"""

import os
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from frontend_build.browser import check_layout
from tests.browser.tab import origin_of

pytestmark = pytest.mark.browser


@pytest.fixture
def target(request):
    if url := os.environ.get("HWLAB_SMOKE_URL"):
        username, password = (os.environ.get(f"HWLAB_SMOKE_{name}") for name in ("USERNAME", "PASSWORD"))
        if not (username and password):
            pytest.fail("HWLAB_SMOKE_URL needs HWLAB_SMOKE_USERNAME and HWLAB_SMOKE_PASSWORD.", pytrace=False)
    else:
        demo = request.getfixturevalue("demo")
        url, username, password = origin_of(demo), demo.users[1].username, demo.users[1].password
    return _Target(url=url.rstrip("/"), username=username, password=password)


class _Target(SimpleNamespace):
    def __repr__(self):
        # Leave out the password: pytest prints the arguments of a failing test.
        return f"{self.username} at {self.url}"


def test_the_workbench_opens_and_signs_in_with_no_credential_in_a_url(target, new_tab):
    tab = new_tab(target.url)
    tab.tolerate("401.*/auth/session")
    assert tab.open("/?login=password") == "anonymous"
    for name in ("username", "password"):
        expect(tab.page.locator(f"#login-form [name={name}]")).to_be_editable()

    tab.sign_in(target)
    addresses = [tab.page.url, *(request.url for request in tab.requests)]
    assert sum(f"{name}=" in address for address in addresses for name in ("username", "password")) == 0

    expect(tab.input).to_be_editable()
    expect(tab.page.locator(".hop[data-health=up]")).to_have_count(3)
    expect(tab.page.get_by_role("heading", level=1)).not_to_have_text("Loading…")
    check_layout(tab.page)
    tab.sign_out()
