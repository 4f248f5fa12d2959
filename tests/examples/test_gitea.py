"""examples/gitea, against the real Gitea and git."""

import os
import random
import signal
import subprocess
from base64 import b64encode

import pytest
from playwright.sync_api import expect

from tests.examples.rig import Example

pytestmark = [pytest.mark.system, pytest.mark.browser]

REPOSITORY = "engineer/firmware"


@pytest.fixture(scope="module")
def gitea():
    with Example("gitea", "gitea") as example:
        yield example


def basic(gitea, name):
    return {"Authorization": "Basic " + b64encode(f"{name}:{gitea.passwords[name]}".encode()).decode()}


@pytest.fixture(scope="module")
def tokens(gitea):
    asked = {"name": "test", "scopes": ["all"]}
    return {
        name: gitea.request("POST", f"/api/v1/users/{name}/tokens", basic(gitea, name), body=asked).json[
            "sha1"
        ]
        for name in ("admin", "engineer")
    }


def token(value):
    return {"Authorization": f"token {value}"}


def git(folder, *arguments, check=True):
    env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1", "GIT_TERMINAL_PROMPT": "0"}
    command = ["git", "-c", "user.name=engineer", "-c", "user.email=engineer@example.invalid", *arguments]
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0 or not check, done.stderr
    return done


def remote(gitea, secret=None):
    return f"http://{f'engineer:{secret}@' if secret else ''}127.0.0.1:{gitea.port}/{REPOSITORY}.git"


@pytest.fixture(scope="module")
def pushed(gitea, tokens, tmp_path_factory):
    """A clone of a public repository. It has pushed the branch fix/uart, with a token as the password."""
    asked = {"name": "firmware", "auto_init": True, "private": False}
    assert gitea.request("POST", "/api/v1/user/repos", token(tokens["engineer"]), body=asked).status == 201
    clone = tmp_path_factory.mktemp("clone")
    git(clone, "clone", remote(gitea, tokens["engineer"]), ".")
    git(clone, "switch", "-c", "fix/uart")
    (clone / "uart.c").write_text("int baud = 115200;\n")
    # Larger than any other route's max_body. git sends it in chunks.
    (clone / "image.bin").write_bytes(random.Random(0).randbytes(17 << 20))
    git(clone, "add", ".")
    git(clone, "commit", "-m", "Fix the baud rate")
    git(clone, "push", "origin", "fix/uart")
    return clone


def test_what_was_pushed_with_a_token_is_cloned_with_a_password(gitea, pushed, tmp_path):
    git(tmp_path, "clone", "--branch=fix/uart", remote(gitea, gitea.passwords["engineer"]), ".")
    assert git(tmp_path, "rev-parse", "HEAD").stdout == git(pushed, "rev-parse", "HEAD").stdout


@pytest.mark.parametrize("secret", [None, "wrong"])
def test_even_a_public_repository_needs_a_login(gitea, pushed, tmp_path, secret):
    assert git(tmp_path, "clone", remote(gitea, secret), check=False).returncode != 0
    gitea.refused("GET", f"/{REPOSITORY}.git/info/refs", "unauthenticated")


def test_the_api_finds_a_branch_with_an_encoded_slash(gitea, tokens, pushed):
    path = f"/api/v1/repos/{REPOSITORY}/branches/fix%2Fuart"
    branch = gitea.request("GET", path, token(tokens["engineer"])).json
    assert branch["commit"]["id"] == git(pushed, "rev-parse", "HEAD").stdout.strip()


def test_giteas_links_name_the_edge(gitea, tokens, pushed):
    repository = gitea.request("GET", f"/api/v1/repos/{REPOSITORY}", token(tokens["engineer"])).json
    assert repository["clone_url"] == f"{gitea.origin}/{REPOSITORY}.git"


def test_the_edge_keeps_the_admin_api_for_admins(gitea, tokens):
    path = "/api/v1/admin/users"
    users = gitea.request("GET", path, token(tokens["admin"])).json
    assert {user["login"] for user in users} == {"admin", "engineer"}
    for headers, written, status, code in [
        (token(tokens["engineer"]), path, 403, "role_required"),
        (basic(gitea, "engineer"), "/api/v1/admin/orgs", 403, "role_required"),
        (token(tokens["engineer"]), "/api/v1%2Fadmin/users", 400, "ambiguous_path"),
        (token("0" * 40), path, 401, "unauthenticated"),
    ]:
        assert gitea.request("GET", written, headers).status == status
        gitea.refused("GET", written, code)


def open_tab(new_tab, origin):
    tab = new_tab(origin)
    # Gitea logs this as an error on a busy machine.
    tab.tolerate("ms", opening="slow init functions")
    return tab


def sign_in(gitea, page, name):
    page.locator("[name=user_name]").fill(name)
    page.locator("[name=password]").fill(gitea.passwords[name])
    page.keyboard.press("Enter")


def test_a_visitor_signs_in_opens_the_branch_files_an_issue_and_signs_out(gitea, pushed, new_tab):
    since = len(gitea.access_lines())
    page = open_tab(new_tab, gitea.origin).page
    branch = f"/{REPOSITORY}/src/branch/fix/uart"
    page.goto(gitea.origin + branch)
    assert page.url.startswith(f"{gitea.origin}/user/login?")
    sign_in(gitea, page, "engineer")
    page.wait_for_url(gitea.origin + branch)
    page.get_by_role("link", name="uart.c").first.click()
    expect(page.locator(".file-view")).to_contain_text("int baud = 115200;")

    page.goto(f"{gitea.origin}/{REPOSITORY}/issues/new")
    page.locator("[name=title]").fill("The UART drops bytes")
    page.get_by_role("button", name="Create Issue").click()
    page.wait_for_url(f"{gitea.origin}/{REPOSITORY}/issues/1")
    assert gitea.refusals(since) == {("GET", branch, "unauthenticated")}

    (cookie,) = (each["value"] for each in page.context.cookies() if each["name"] == "i_like_gitea")
    page.locator("#navbar .dropdown").last.click()
    page.get_by_text("Sign Out").click()
    expect(page.locator("[name=user_name]")).to_be_visible()
    assert gitea.request("GET", "/user/settings", {"Cookie": f"i_like_gitea={cookie}"}).status == 401


@pytest.mark.parametrize("name,status", [("admin", 200), ("engineer", 403)])
def test_the_admin_pages_follow_the_cookies_role(gitea, new_tab, name, status):
    tab = open_tab(new_tab, gitea.origin)
    tab.tolerate("403.*/-/admin")
    tab.page.goto(f"{gitea.origin}/-/admin")
    with tab.page.expect_response(f"{gitea.origin}/-/admin") as opened:
        sign_in(gitea, tab.page, name)
    assert opened.value.status == status
    if status == 403:
        gitea.refused("GET", "/-/admin", "role_required")


def test_gitea_forms_work_on_localhost_without_the_referrer_template(gitea, new_tab):
    """There the browser sends `Sec-Fetch-Site`, so the edge can accept `Origin: null`."""
    tab = open_tab(new_tab, origin := f"http://localhost:{gitea.port}")
    page = tab.page
    page.goto(f"{origin}/user/settings")
    page.evaluate(
        """document.head.insertAdjacentHTML("beforeend", '<meta name=referrer content=no-referrer>')"""
    )
    with page.expect_request(lambda request: request.method == "POST") as posted:
        sign_in(gitea, page, "engineer")
    assert posted.value.all_headers()["origin"] == "null"
    page.wait_for_url(f"{origin}/user/settings")


def test_it_listens_on_loopback_stops_on_sigterm_and_keeps_its_data(gitea, tokens, pushed):
    assert gitea.listening() == {("127.0.0.1", gitea.port), ("127.0.0.1", gitea.app_port)}
    passwords = gitea.passwords
    gitea.stop(signal.SIGTERM)
    gitea.start()
    assert gitea.passwords == passwords
    assert "refs/heads/fix/uart" in git(pushed, "ls-remote").stdout
