"""examples/prometheus, against the real Prometheus."""

import signal
import socket

import pytest
from playwright.sync_api import expect

from tests.examples.rig import Example, lab_cookie, sign_in_to_the_lab
from tests.rig import wait_for

pytestmark = [pytest.mark.system, pytest.mark.browser]

RELOAD = "/prometheus/-/reload"


@pytest.fixture(scope="module")
def lab():
    with Example("prometheus", "prometheus", tapped=True) as example:
        yield example


@pytest.fixture(scope="module")
def admin(lab):
    return {"Cookie": lab_cookie(lab.port, "admin", lab.passwords["admin"])}


def test_one_sign_in_opens_prometheus_and_the_workbench(lab, admin, new_tab):
    wait_for(lambda: lab.request("GET", "/prometheus/api/v1/query?query=up", admin).json["data"]["result"])
    since = len(lab.access_lines())
    tab = new_tab(lab.origin)
    page = tab.page
    page.goto(f"{lab.origin}/prometheus/")
    sign_in_to_the_lab(page, "engineer", lab.passwords["engineer"])
    page.wait_for_url(f"{lab.origin}/prometheus/**/graph")

    page.locator("textarea[name=expr]").fill("up")
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".console_table")).to_contain_text('job="prometheus"')
    page.get_by_role("button", name="Status").click()
    page.get_by_role("link", name="Targets").click()
    expect(page.get_by_text("/prometheus/metrics")).to_be_visible()

    assert tab.open() == "authenticated"
    tab.new_session()
    tab.ask("say: hello")

    assert lab.refusals(since) == {("GET", "/prometheus/", "unauthenticated")}
    (cookie,) = (each["value"] for each in page.context.cookies() if each["name"] == "hwlab_session")
    assert "Chrome/" in lab.tap.received
    assert cookie not in lab.tap.received


def test_prometheus_gets_other_cookies_but_never_the_labs_cookie_or_key(lab, admin):
    key = (lab.data / "edge.log").read_text().partition("API key:")[2].split()[0]
    cookies = {"Cookie": f"theme=dark; {admin['Cookie']}"}
    for headers in (cookies, {"Authorization": f"Bearer {key}"}, {"X-Api-Key": key}):
        assert lab.request("GET", "/prometheus/api/v1/labels", headers).status == 200
        # A public route, where the edge checks no login.
        assert lab.request("POST", RELOAD, headers, source="127.0.0.2").status == 200
    received = lab.tap.received
    assert received.count("theme=dark") == 2
    assert [
        text for text in ("hwlab_session", admin["Cookie"].partition("=")[2], key) if text in received
    ] == []


def test_one_network_alone_reloads(lab, admin):
    def loaded():
        return "renamed" in lab.request("GET", "/prometheus/api/v1/status/config", admin).json["data"]["yaml"]

    with (lab.data / "prometheus.yml").open("a") as config:
        config.write("  - job_name: renamed\n")
    for source in ("127.0.0.1", "127.0.0.3"):
        for headers in ({}, admin, {"X-Forwarded-For": "127.0.0.2"}):
            assert lab.request("POST", RELOAD, headers, source=source).status == 403
    lab.refused("POST", RELOAD, "network_denied")
    # Prometheus also reloads on PUT.
    assert lab.request("PUT", RELOAD, admin).status == 405
    assert not loaded()

    assert lab.request("POST", RELOAD, source="127.0.0.2").status == 200
    assert loaded()


def test_nobody_stops_prometheus_through_the_edge(lab, admin):
    assert lab.request("POST", "/prometheus/-/quit", admin, source="127.0.0.2").status == 405
    assert "/-/quit" not in lab.tap.received


def test_if_the_edge_cannot_start_the_script_says_why():
    example = Example("prometheus", "prometheus", tapped=True)
    with socket.create_server(("127.0.0.1", example.port)), pytest.raises(AssertionError) as failure, example:
        pass
    assert "edge stopped" in str(failure.value)
    assert str(example.port) in str(failure.value)


def test_it_listens_on_loopback_and_stops_on_sigterm(lab):
    assert {address for address, _ in lab.listening()} == {"127.0.0.1"}
    lab.stop(signal.SIGTERM)
