WORKSPACE = "/v1/workbench/workspace"
SESSIONS = "/v1/agent/sessions"


async def test_creating_a_session_selects_it(me):
    assert (await me.workspace())["selectedConversation"] is None
    made = await me.post(SESSIONS, title="电机", updatedByClient="test")
    assert (made.status, made["session"]["usable"], made["session"]["threadId"]) == (201, True, None)
    assert made["workspace"] == await me.workspace()
    assert made["workspace"]["selectedAgentSessionId"] == made["session"]["sessionId"]
    assert made["workspace"]["selectedConversation"]["lastTraceId"] == ""


async def test_a_repeated_create_makes_one_session(me):
    assert [(await me.post(SESSIONS, sessionId="ses_1"))["duplicate"] for _ in range(2)] == [False, True]
    assert (await me.get(SESSIONS))["count"] == 1


async def test_an_unknown_profile_is_refused_with_the_known_ones(me):
    response = await me.post(SESSIONS, providerProfile="other")
    assert response.status_and_code == (400, "unknown_provider_profile")
    assert "scripted" in response["error"]["message"]


async def test_the_list_shows_what_each_session_was_about(me, session):
    newer = await me.new_session()
    await me.request("PATCH", f"{SESSIONS}/{newer}", {"title": "Renamed"})
    await me.turn(session, "Blink\n faster")
    listed = (await me.get(SESSIONS))["sessions"]
    assert [(s["title"], s["firstUserMessagePreview"]) for s in listed] == [
        (None, "Blink faster"),
        ("Renamed", None),
    ]


async def test_the_active_trace_follows_the_selection(me, session):
    trace_id = await me.send(session, "long turn")
    await me.new_session()
    assert (await me.workspace())["activeTraceId"] is None
    assert (await me.post(f"{SESSIONS}/{session}/select"))["workspace"]["activeTraceId"] == trace_id


async def test_a_stale_patch_changes_nothing(me, session):
    revision = (await me.workspace())["revision"]
    kept = await me.request("PATCH", WORKSPACE, {"expectedRevision": revision, "providerProfile": "scripted"})
    stale = await me.request(
        "PATCH", WORKSPACE, {"expectedRevision": revision, "selectedAgentSessionId": None}
    )
    assert stale.status_and_code == (409, "workspace_revision_conflict")
    assert stale["error"]["details"]["revision"] == revision + 1
    assert await me.workspace() == kept["workspace"]
    assert kept["workspace"]["selectedAgentSessionId"] == session

    clear = {"expectedRevision": revision + 1, "selectedAgentSessionId": None}
    assert (await me.request("PATCH", WORKSPACE, clear))["workspace"]["selectedAgentSessionId"] is None


async def test_a_clients_failure_is_saved_once_and_leaves_the_session_usable(me, session):
    route = f"{SESSIONS}/{session}/messages"
    failure = {"id": "msg_1", "text": "The request timed out.", "error": {"code": "request_timeout"}}
    assert [(await me.post(route, **failure)).status for _ in range(2)] == [201, 200]
    (saved,) = await me.messages(session)
    assert (saved["kind"], saved["status"], saved["error"]) == ("client-failure", "failed", failure["error"])
    assert (await me.post(route, **failure | {"text": "other"})).status_and_code == (409, "id_conflict")
    assert (await me.turn(session, "again"))["status"] == "completed"
