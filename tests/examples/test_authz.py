"""examples/authz: the workbench in a browser, behind each real proxy."""

import signal

import pytest

from tests.examples.rig import Example, lab_cookie, sign_in_to_the_lab

pytestmark = [pytest.mark.system, pytest.mark.browser]


@pytest.mark.parametrize("proxy", ["nginx", "caddy", "traefik"])
def test_a_user_signs_in_returns_and_runs_a_turn(proxy, new_tab):
    with Example("authz", proxy, arguments=[proxy]) as lab:
        tab = new_tab(lab.origin)
        tab.tolerate("401.*/auth/session")
        # A JSON page names no icon, so the browser asks for this one, which the demo does not have.
        tab.tolerate("404.*/favicon.ico")
        tab.page.goto(f"{lab.origin}/v1/device-pods")
        sign_in_to_the_lab(tab.page, "engineer", lab.passwords["engineer"])
        tab.page.wait_for_url(f"{lab.origin}/v1/device-pods")

        assert tab.open() == "authenticated"
        tab.new_session()
        tab.ask("say: hello")
        tab.page.close()

        for name, status in (("engineer", 403), ("admin", 200)):
            cookie = {"Cookie": lab_cookie(lab.port, name, lab.passwords[name])}
            assert lab.request("GET", "/v1/api-keys", cookie).status == status
        lab.refused("GET", "/v1/api-keys", "role_required")
        assert {address for address, _ in lab.listening()} == {"127.0.0.1"}
        lab.stop(signal.SIGINT)
