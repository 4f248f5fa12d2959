"""A visit in Chromium, recorded twice at once: by the edge, and by the browser's own tooling."""

import json
import re
import subprocess
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.sync_api import expect

from edge.policies import SHIPPED_POLICY
from edge.traffic.redact.file import redact_file
from frontend_build.browser import launch_chromium
from tests.browser.services import balancer
from tests.browser.tab import CHROMIUM_ARGS, HOST, Tab, origin_of
from tests.devapi.oidc_provider import OidcProvider
from tests.rig import EDGE, Demo, Process, free_port
from tests.traffic.captures import leaks
from tests.traffic.visit import FIRST, SECOND, record

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def chromium():
    with launch_chromium(CHROMIUM_ARGS) as running:
        yield running


@pytest.fixture(scope="module")
def visit(chromium, tmp_path_factory):
    folder = tmp_path_factory.mktemp("visit")
    ours, theirs, redacted = (folder / name for name in ("edge.har", "browser.har", "cleaned.har"))
    user, cookies = record(chromium, folder / "data", ours, record_har_path=theirs)
    redact_file(theirs, redacted)
    secrets = [user.password, user.api_key, *cookies]
    return SimpleNamespace(edge=ours, browser=redacted, unredacted=theirs, secrets=secrets)


def test_neither_capture_holds_a_secret(visit):
    assert len(leaks(visit.unredacted, visit.secrets)) == 3
    assert leaks(visit.edge, visit.secrets) == leaks(visit.browser, visit.secrets) == []


def test_the_browser_keeps_the_bodies_that_come_late(chromium, tmp_path):
    with (
        Demo(tmp_path / "data") as demo,
        balancer(lambda _: demo, pause=0.1) as port,
        chromium.new_context(locale="en-US") as context,
    ):
        direct = Tab(context, origin_of(demo))
        direct.open()
        direct.sign_in(demo.users[1])
        tab, ended = Tab(context, f"http://{HOST}:{port}"), []
        for event in ("requestfinished", "requestfailed"):
            tab.page.on(event, lambda request: request.resource_type == "fetch" and ended.append(request))
        tab.open()
        tab.until(lambda: len(ended) >= 6)
        assert [(request.url, request.failure) for request in ended if request.failure] == []
        assert all(request.response().json() for request in ended)


@pytest.mark.parametrize("recorder", ["edge", "browser"])
def test_the_visit_passes_the_shipped_policy(visit, recorder, replay_capture):
    assert replay_capture(getattr(visit, recorder), SHIPPED_POLICY).same > 25


@pytest.mark.parametrize("recorder", ["edge", "browser"])
def test_the_visit_replays_against_a_new_backend(visit, recorder, tmp_path):
    with Demo(tmp_path / "data", "--pace", "0.1") as demo:
        (password := tmp_path / "password").write_text(demo.users[1].password + "\n")
        flags = ["--target", demo.url, "--allow-writes", "--password-file", password, "--format", "json"]
        done = subprocess.run([EDGE, "replay", getattr(visit, recorder), *flags], capture_output=True)
    results = json.loads(done.stdout)["results"]
    assert [each for each in results if each["outcome"] == "different"] == []
    assert [each["outcome"] for each in results if each["path"] == "/v1/agent/chat"] == ["same", "same"]
    last_trace = [each for each in results if "/chat/trace/" in each["path"]][-1]
    assert (done.returncode, last_trace["outcome"]) == (0, "same")


@pytest.mark.parametrize("recorder", ["edge", "browser"])
def test_the_visit_plays_back_in_the_workbench_with_no_backend_and_no_cookie(visit, recorder, chromium):
    with (
        Process("serve", "--upstream-capture", getattr(visit, recorder)) as edge,
        chromium.new_context(locale="en-US") as context,
    ):
        tab = Tab(context, origin_of(edge))
        # Each URL plays back at its own pace. If a result comes well before the workspace that lists its
        # reply, the page saves that reply, which the recorded page did not.
        tab.tolerate(r"404.*/v1/agent/sessions/\w+/messages")
        assert tab.open() == "authenticated"
        expect(tab.turns).to_have_count(2, timeout=90_000)
        tab.ends()
        expect(tab.turns.first).to_contain_text(FIRST.removeprefix("say: "))
        expect(tab.turn).to_contain_text(SECOND)
        assert tab.unexpected() == []


def test_the_visit_can_be_made_again_under_new_ids(visit, chromium):
    with (
        Process("serve", "--upstream-capture", visit.edge) as edge,
        chromium.new_context(locale="en-US") as context,
    ):
        tab = Tab(context, origin_of(edge))
        tab.open()
        tab.new_session()
        with tab.page.expect_request("**/v1/agent/chat") as sent:
            tab.send(FIRST)
        trace_id = sent.value.post_data_json["traceId"]
        turn = tab.page.locator(f'article.turn[data-trace-id="{trace_id}"]')
        expect(turn.locator(".reply")).to_contain_text(FIRST.removeprefix("say: "))
        assert trace_id not in visit.edge.read_text("utf-8")


def test_signing_in_with_a_provider_leaves_no_code_state_or_cookie(chromium, tmp_path):
    port, ours, theirs = free_port(), tmp_path / "edge.har", tmp_path / "browser.har"
    with (
        OidcProvider(f"http://{HOST}:{port}/auth/oidc/callback") as provider,
        Demo(tmp_path / "data", "--port", port, "--record", ours, *provider.flags) as demo,
        chromium.new_context(record_har_path=theirs) as context,
    ):
        tab = Tab(context, origin_of(demo))
        tab.page.goto(f"{tab.origin}/auth/oidc/login")
        tab.page.locator("[name=login]").fill("user-c")
        tab.page.locator("[name=allow]").click()
        expect(tab.page.locator("body")).to_have_attribute("data-auth-state", "authenticated")
        queries = [parse_qs(urlsplit(request.url).query) for request in tab.requests]
    secrets = {query[name][0] for query in queries for name in ("code", "state", "nonce") if name in query}
    assert len(secrets) == 3
    secrets |= set(re.findall(r"(?:hwlab_\w+|_session)=([\w-]{16,})", theirs.read_text("utf-8")))
    assert len(secrets) > 4
    redact_file(theirs, theirs)
    assert leaks(ours, secrets) == leaks(theirs, secrets) == []
