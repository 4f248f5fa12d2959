import asyncio
import json

import pytest
from aiohttp import web

from edge.devapi import ModelEndpoint
from edge.devapi.agents import model
from tests.devapi.api_client import CHAT, ApiClient
from tests.rig import free_port

KEY = "model-key-for-tests"


class FakeModelService:
    """Responds to its Nth request with `reply N`. While `faults` has handlers, it uses up those first."""

    def __init__(self):
        self.prompts, self.faults = [], []
        self.requested, self.may_respond, self.abandoned = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self.may_respond.set()

    async def complete(self, request):
        body = await request.json()
        assert (request.headers["Authorization"], body["model"]) == (f"Bearer {KEY}", "small-1")
        self.prompts.append([message["content"] for message in body["messages"][1:]])
        self.requested.set()
        try:
            await self.may_respond.wait()
        except asyncio.CancelledError:
            self.abandoned.set()
            raise
        if self.faults:
            return await self.faults.pop(0)(request)
        return web.json_response({"choices": [{"message": {"content": f"reply {len(self.prompts)}"}}]})


def responding(status, text="", **headers):
    async def fault(request):
        return web.Response(status=status, text=text, headers=headers)

    return fault


async def truncated_response(request):
    response = web.StreamResponse(headers={"Content-Length": "100"})
    await response.prepare(request)
    await response.write(b'{"choices"')
    request.transport.close()
    return response


@pytest.fixture
async def service(aiohttp_server):
    service, app = FakeModelService(), web.Application()
    app.router.add_post("/v1/chat/completions", service.complete)
    service.endpoint = ModelEndpoint(str((await aiohttp_server(app)).make_url("/v1")), "small-1", KEY)
    return service


@pytest.fixture
def api(open_api, service):
    return open_api(model=service.endpoint)


async def test_the_model_replies_and_the_result_names_it(me, session):
    result = await me.turn(session, "evict")
    assert (result["provider"], result["model"]) == ("openai-compatible", "small-1")
    assert result["finalResponse"]["text"] == "reply 1"
    assert result["agentRun"]["providerTrace"]["terminalStatus"] == "completed"


async def test_a_turn_uses_its_sessions_profile_and_not_the_default(me, service):
    assert (await me.get("/v1/agent/provider-profiles"))["defaultProfile"] == "model"
    assert (await me.turn(await me.new_session(providerProfile="scripted"), "hi"))["provider"] == "fixture"
    assert service.prompts == []


async def test_a_thread_survives_a_restart_and_is_separate_from_other_threads(me, session, service, open_api):
    await me.turn(session, "一")
    await me.turn(await me.new_session(), "elsewhere")
    await me.api.close()
    await ApiClient(open_api(model=service.endpoint), "engineer").turn(session, "二")
    assert service.prompts == [["一"], ["elsewhere"], ["一", "reply 1", "二"]]


async def test_a_long_thread_loses_its_oldest_exchanges_whole(me, session, service, monkeypatch):
    monkeypatch.setattr(model, "THREAD_CHARACTERS", 18)
    for text in ("one", "two", "three"):
        await me.turn(session, text)
    assert service.prompts[-1] == ["two", "reply 2", "three"]


async def test_a_canceled_turn_drops_its_request_and_stays_out_of_later_prompts(me, session, service):
    service.may_respond.clear()
    trace_id = await me.send(session, "forget this")
    await service.requested.wait()
    await me.post(f"{CHAT}/cancel", traceId=trace_id)
    await service.abandoned.wait()
    service.may_respond.set()
    await me.turn(session, "next")
    assert service.prompts[-1] == ["next"]


async def test_a_steer_is_sent_to_the_model_before_the_turn_ends(me, session, service):
    service.may_respond.clear()
    trace_id = await me.send(session, "write it")
    await service.requested.wait()
    await me.post(f"{CHAT}/steer", traceId=trace_id, message="in C")
    service.may_respond.set()
    assert (await me.result(trace_id))["finalResponse"]["text"] == "reply 2"
    assert service.prompts[-1] == ["write it", "reply 1", "in C"]


async def test_a_transient_error_is_shown_and_retried(me, session, service):
    service.faults = [responding(429), truncated_response]
    result = await me.turn(session, "hi")
    errors = [event["errorCode"] for event in result["runnerTrace"]["events"] if event["type"] == "error"]
    assert (result["status"], errors) == (
        "completed",
        ["provider-unavailable", "provider-stream-disconnected"],
    )


FAILURES = {
    "a refused key": (responding(401, f"bad key {KEY}"), 1, "401: bad key [key]"),
    "an outage": (responding(503), 3, "503"),
    "a redirect": (responding(307, Location="/v1/chat/completions"), 1, "307"),
    "a web page": (responding(200, "<html>"), 1, "no chat completion"),
    "no text": (responding(200, '{"choices": [{"message": {"content": null}}]}'), 1, "no chat completion"),
    "a flood": (responding(200, " " * 5_000_000), 3, "more than 4 MiB"),
}


@pytest.mark.parametrize("fault,attempts,words", FAILURES.values(), ids=FAILURES)
async def test_a_failure_names_its_cause_and_never_the_key(me, session, service, fault, attempts, words):
    service.faults = [fault] * 3
    result = await me.turn(session, "hi")
    assert (result["status"], len(service.prompts)) == ("failed", attempts)
    assert words in result["error"]["message"]
    assert KEY not in json.dumps(result)


async def test_a_service_that_is_down_fails_the_turn(open_api):
    me = ApiClient(open_api(model=ModelEndpoint(f"http://127.0.0.1:{free_port()}/v1", "small-1")), "engineer")
    assert "cannot connect to 127.0.0.1" in (await me.turn(await me.new_session(), "hi"))["error"]["message"]


async def test_a_models_session_never_falls_back_to_the_script(session, open_api):
    refused = await ApiClient(open_api(), "engineer").post(CHAT, sessionId=session, message="hi")
    assert refused.status_and_code == (409, "provider_profile_unavailable")
