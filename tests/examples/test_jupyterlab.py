"""examples/jupyterlab, against the real JupyterLab."""

import json
import re
import signal
from urllib.parse import quote

import pytest
import yaml
from playwright.sync_api import expect

from tests.browser.tab import HOST, origin_of
from tests.examples.rig import EXAMPLES, Example, lab_cookie, request, sign_in_to_the_lab
from tests.rig import Demo, wait_for

pytestmark = [pytest.mark.system, pytest.mark.browser]

# Resolves with "refused", or with what arrived: at once, or after `message` was sent and `until` came back.
WEBSOCKET = """({url, message, until}) => new Promise((resolve) => {
  const socket = new WebSocket(url);
  let text = "";
  socket.onerror = () => resolve("refused");
  socket.onclose = () => resolve("closed");
  socket.onopen = () => (message ? socket.send(message) : resolve("open"));
  socket.onmessage = ({ data }) => (text += data).includes(until) && resolve(text);
})"""


@pytest.fixture(scope="module")
def lab():
    with Example("jupyterlab", "jupyter-lab", tapped=True) as example:
        yield example


def login(lab, name):
    return {"Cookie": lab_cookie(lab.lab_port, name, lab.passwords[name])}


def write(lab, name, method, path, body=None):
    """Jupyter wants its XSRF cookie repeated in a header."""
    headers = {"Cookie": login(lab, name)["Cookie"] + "; _xsrf=abcd", "X-XSRFToken": "abcd"}
    return lab.request(method, path, headers, body=body)


def signed_in_tab(lab, new_tab, name):
    """A page of JupyterLab's origin with no script of its own, and no CSP against a WebSocket."""
    tab = new_tab(lab.origin)
    tab.tolerate("/favicon.ico")
    tab.tolerate("Unexpected response code: 403", opening="WebSocket connection to")
    tab.page.goto(image := f"{lab.origin}/kernelspecs/python3/logo-64x64.png")
    sign_in_to_the_lab(tab.page, name, lab.passwords[name])
    tab.page.wait_for_url(image)
    return tab


def run_a_cell_and_save(lab, page, name):
    page.locator('.jp-LauncherCard[data-category="Notebook"]').first.click()
    page.get_by_text("(ipykernel) | Idle").wait_for()
    page.locator(".jp-Cell .cm-content").first.fill("6 * 7")
    page.keyboard.press("Shift+Enter")
    expect(page.locator(".jp-OutputArea-output")).to_have_text("42", timeout=60_000)
    page.keyboard.press("Control+s")
    page.get_by_role("dialog").get_by_role("textbox").fill(name)
    page.get_by_role("button", name="Rename").click()
    saved = lab.data / "notebooks" / name
    wait_for(lambda: page.wait_for_timeout(50) or (saved.exists() and '"42"' in saved.read_text()))


def test_a_visitor_signs_in_on_the_labs_port_comes_back_runs_a_cell_and_saves(lab, new_tab):
    since = len(lab.access_lines())
    tab = new_tab(lab.origin)
    # JupyterLab polls the list of terminals for every user.
    tab.tolerate("403.*/api/terminals")
    page = tab.page
    page.goto(f"{lab.origin}/lab/workspaces/own-port")
    assert page.url.startswith(f"http://{HOST}:{lab.lab_port}/?return=")
    assert page.evaluate("isSecureContext") is False
    sign_in_to_the_lab(page, "engineer", lab.passwords["engineer"])
    page.wait_for_url(f"{lab.origin}/lab/workspaces/own-port")

    run_a_cell_and_save(lab, page, "uart.ipynb")

    expect(page.get_by_text("Jupyter news")).to_have_count(0)
    assert lab.refusals(since) == {
        ("GET", "/lab/workspaces/own-port", "unauthenticated"),
        ("GET", "/api/terminals", "role_required"),
    }
    (cookie,) = (each for each in page.context.cookies() if each["name"] == "hwlab_session")
    received = lab.tap.received
    assert re.search(r"GET /api/kernels/\S+/channels", received)
    assert "_xsrf=" in received
    assert "hwlab_session" not in received
    assert cookie["value"] not in received


def test_the_same_routes_work_on_the_workbenchs_port(lab, new_tab, tmp_path):
    policy = yaml.safe_load((EXAMPLES.parent / "edge/policies/hwlab-v02.yaml").read_text())
    jupyter = yaml.safe_load((EXAMPLES / "jupyterlab/policy.yaml").read_text())
    policy["routes"] += [
        {**jupyter["defaults"], **route, "id": f"jupyter-{route['id']}", "backend": "jupyter"}
        for route in jupyter["routes"]
        if route["path"] != "/"
    ]
    (tmp_path / "policy.yaml").write_text(yaml.safe_dump(policy))
    flags = ["--policy", tmp_path / "policy.yaml", "--backend", f"jupyter=http://127.0.0.1:{lab.app_port}"]
    flags += ["--sign-in-url", "/?return={return}", "--identity-header", "X-Lab-User=id"]
    with Demo(tmp_path / "demo", *flags) as demo:
        tab = new_tab(origin_of(demo))
        tab.page.goto(f"{tab.origin}/lab/workspaces/one-port")
        sign_in_to_the_lab(tab.page, "admin", demo.users[0].password)
        run_a_cell_and_save(lab, tab.page, "one-port.ipynb")
        tab.page.close()
    assert "hwlab_session" not in lab.tap.received


def test_terminals_are_for_admins_alone(lab, new_tab):
    assert write(lab, "engineer", "POST", "/api/terminals").status == 403
    lab.refused("POST", "/api/terminals", "role_required")

    path = "/terminals/websocket/" + write(lab, "admin", "POST", "/api/terminals").json["name"]
    typed = {"url": f"ws://{HOST}:{lab.port}{path}", "message": json.dumps(["stdin", "expr 6000 + 42\r"])}
    typed["until"] = "6042"
    assert signed_in_tab(lab, new_tab, "engineer").page.evaluate(WEBSOCKET, typed) == "refused"
    lab.refused("GET", path, "role_required")
    assert "6042" in signed_in_tab(lab, new_tab, "admin").page.evaluate(WEBSOCKET, typed)


def test_a_page_of_another_origin_cannot_open_a_kernels_websocket(lab, new_tab):
    path = f"/api/kernels/{write(lab, 'engineer', 'POST', '/api/kernels').json['id']}/channels"
    kernel = {"url": f"ws://{HOST}:{lab.port}{path}"}
    page = signed_in_tab(lab, new_tab, "engineer").page
    assert page.evaluate(WEBSOCKET, kernel) == "open"

    # Another port of the same host, so the browser sends the cookie. This page has no CSP to stop it first.
    page.goto(f"http://{HOST}:{lab.lab_port}/auth/session")
    assert page.evaluate(WEBSOCKET, kernel) == "refused"
    lab.refused("GET", path, "cross_origin")


def test_jupyter_knows_the_user_from_the_edge_alone(lab):
    me = lab.request("GET", "/api/me", {**login(lab, "engineer"), "X-Lab-User": "admin"})
    assert me.json["identity"]["username"] == "engineer"
    assert lab.request("GET", "/api/me", {"X-Lab-User": "admin"}).status == 401
    assert request(lab.app_port, "GET", "/api/me").status == 403


def test_a_files_name_may_have_a_percent_sign_or_a_semicolon(lab):
    name = quote("duty 50%;1kHz.csv")
    file = {"type": "file", "format": "text", "content": "0,1"}
    assert write(lab, "engineer", "PUT", f"/api/contents/{name}", file).status == 201
    assert write(lab, "engineer", "GET", f"/files/{name}").text == "0,1"


def test_it_listens_on_loopback_and_ctrl_c_stops_it_with_its_kernels(lab):
    assert write(lab, "engineer", "POST", "/api/kernels").status == 201
    assert {address for address, _ in lab.listening()} == {"127.0.0.1"}
    lab.stop(signal.SIGINT)
