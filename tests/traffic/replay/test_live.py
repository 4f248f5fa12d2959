import asyncio
import gzip
import json

import pytest

from edge.traffic import CaptureError
from edge.traffic.redact.secrets import MASK
from edge.traffic.replay.capture import read_capture
from edge.traffic.replay.compare import JsonComparer
from edge.traffic.replay.live import LiveOptions, replay_live
from edge.traffic.replay.logins import ANYONE, ReplayCredentials
from edge.traffic.replay.render import as_json, as_text
from tests.rig import free_port
from tests.traffic.captures import SITE, entry, gate_info, save, truncated_stream
from tests.wire import STREAM_HEAD, Backend, raw_response

OLD, NEW = "ses_" + "0123456789ab" * 2, "ses_" + "ba9876543210" * 2
KEY = "hwl_live_Zq8Xw3Kp7Lm2Vn9Rt4Yb6Hd1"


def json_reply(value, status=200, headers=()):
    return raw_response(json.dumps(value).encode(), status, [("Content-Type", "application/json"), *headers])


def in_sequence(*replies):
    """Return a backend handler that sends `replies` in order, and then repeats the last one."""
    left = list(replies)

    async def reply(request, writer):
        await request.read_body()
        writer.write(left.pop(0) if len(left) > 1 else left[0])

    return reply


@pytest.fixture
def replay(backend, tmp_path):
    async def run(*entries, **options):
        capture = read_capture(save(tmp_path, *entries), bodies=True)
        url = f"http://127.0.0.1:{backend.port}"
        run.report = await asyncio.to_thread(replay_live, capture, url, LiveOptions(**options))
        return [result.reason or "; ".join(result.differences) or "same" for result in run.report.results]

    return run


async def test_only_the_target_is_contacted(replay, backend, monkeypatch):
    async with Backend() as other:
        there = f"127.0.0.1:{other.port}"
        monkeypatch.setenv("http_proxy", f"http://{there}")
        backend.reply = raw_response(b"", 302, [("Location", f"http://{there}/next")])
        targets = ["/a", f"//{there}/b", f"/@{there}/../%2e?x=%2F"]
        results = await replay(
            *(entry(url=f"http://{there}{each}", headers={"Host": there}) for each in targets)
        )
    assert results == ["status 200 -> 302"] * 3
    assert [request.target for request in backend.seen] == targets
    assert {request.get("host") for request in backend.seen} == {f"127.0.0.1:{backend.port}"}
    assert other.seen == []


async def test_writes_are_sent_only_when_allowed(replay, backend):
    disguised = entry(headers={"X-HTTP-Method-Override": "POST"})
    writes = [entry(method) for method in ("POST", "PUT", "PATCH", "DELETE", "OPTIONS")]
    assert (
        await replay(disguised, entry("HEAD"), *writes)
        == ["same"] * 2 + ["a write; --allow-writes sends it"] * 5
    )
    assert [request.line.split()[0] for request in backend.seen] == ["GET", "HEAD"]
    assert "x-http-method-override" not in backend.seen[0].names
    assert await replay(*writes, allow_writes=True) == ["same"] * 5


async def test_a_write_is_never_sent_twice_and_a_read_survives_a_closed_connection(replay, backend):
    async def close_after(request, writer):
        if request.line.startswith("GET"):
            writer.write(raw_response())
        writer.close()

    backend.reply = close_after
    results = await replay(entry(), entry(), entry("PUT"), entry(), allow_writes=True)
    assert results == ["same", "same", "status 200 -> the connection was closed", "same"]
    assert [request.line[:3] for request in backend.seen].count("PUT") == 1


async def test_headers_describe_the_bytes_that_are_sent(replay, backend):
    headers = {"Content-Encoding": "gzip", "Content-Length": "3", ":path": "/", "Origin": SITE, "X-A": "串"}
    await replay(entry("POST", "/串 口", headers=headers, request_body="hello"), allow_writes=True)
    (request,) = backend.seen
    assert (request.target, request.body, request.get("x-a")) == ("/%E4%B8%B2%20%E5%8F%A3", b"hello", "串")
    assert (request.get("content-encoding"), request.get("origin")) == (
        None,
        f"http://127.0.0.1:{backend.port}",
    )


async def test_status_chosen_headers_and_json_are_compared(replay, backend):
    body = gzip.compress(b'{"a": 2, "b": [1], "c": 0}')
    headers = [
        ("Content-Type", "application/json; charset=utf-8"),
        ("Content-Encoding", "gzip"),
        ("Vary", "A"),
    ]
    backend.reply = raw_response(body, headers=headers)
    recorded = entry(response_body={"a": 1, "b": [], "d": 0}, response_headers={"Vary": "B", "Server": "old"})
    assert await replay(recorded) == ["$.a: 1 -> 2; $.b: 0 items -> 1; $.d is gone; $.c is new"]
    assert await replay(recorded, headers=("vary",), ignore=frozenset("abcd")) == ['vary: "B" -> "A"']


EQUIVALENT = [
    ({"sessionId": OLD, "id": 7}, {"sessionId": NEW, "id": 8}),
    ({"createdAt": 1, "elapsedMs": 5, "revision": 2}, {"createdAt": 2, "elapsedMs": 5.5, "revision": 9}),
    ([f"{OLD} at 2026-06-01T10:00:00.120Z"], [f"{NEW} at 2027-01-01T00:00:00+08:00"]),
    ({"a": "key=hwl_live_REDACTED-0a1b2c3d ok"}, {"a": f"key={KEY} ok"}),
]
DIFFERENT = [
    ({"sessionId": OLD}, {"sessionId": None}),
    ({"id": "scripted"}, {"id": "model"}),
    ({"valid": 1, "paid": 1}, {"valid": 2, "paid": 1}),
    ({"ok": True}, {"ok": 1}),
    ({"board": "stm32f103-nucleo"}, {"board": "stm32h743-nucleo"}),
    ({"a": "key=REDACTED ok"}, {"a": "key=1 failed"}),
]


@pytest.mark.parametrize(("old", "new"), EQUIVALENT + DIFFERENT)
def test_ids_and_times_are_ignored_and_nothing_else(old, new):
    assert bool(list(JsonComparer(frozenset(), str).differences(old, new))) == ((old, new) in DIFFERENT)


async def test_issued_ids_are_carried_into_paths_queries_and_bodies(replay, backend):
    backend.reply = in_sequence(
        json_reply({"session": {"sessionId": NEW, "id": 8, "revision": 30}}, 201), raw_response()
    )
    results = await replay(
        entry("POST", "/things", 201, response_body={"session": {"sessionId": OLD, "id": 7, "revision": 3}}),
        entry(
            "PATCH",
            f"/things/7/a7?s={OLD}",
            request_body={"ids": [7], "n": 7, "text": f"see {OLD}", "expectedRevision": 3},
        ),
        allow_writes=True,
    )
    assert results == ["same", "same"]
    assert backend.seen[1].target == f"/things/8/a7?s={NEW}"
    assert backend.seen[1].json == {"ids": [8], "n": 7, "text": f"see {NEW}", "expectedRevision": 30}


async def test_a_board_id_is_never_replaced_by_another_boards(replay, backend):
    backend.reply = in_sequence(json_reply({"pods": [{"podId": NEW}], "lastId": NEW}), raw_response())
    listing = entry(response_body={"pods": [{"podId": OLD}], "lastId": OLD})
    await replay(
        listing,
        entry("POST", f"/pods/{OLD}/jobs", request_body={"jobId": NEW, "podId": OLD}),
        allow_writes=True,
    )
    job = backend.seen[1]
    assert (job.target, job.json["podId"]) == (f"/pods/{OLD}/jobs", OLD)
    assert job.json["jobId"] != NEW and len(job.json["jobId"]) == len(NEW)


async def test_a_poll_waits_for_the_end_that_was_recorded(replay, backend):
    running = json_reply({"status": "running", "n": 2}, 202)
    polls = [
        entry(status=202, response_body={"status": "running", "n": 1}),
        entry(response_body={"status": "completed"}),
    ]
    backend.reply = in_sequence(running, running, running, json_reply({"status": "completed"}))
    assert await replay(*polls) == [
        "recorded while work was running, so its answer depends on timing",
        "same",
    ]
    backend.reply = running
    assert (await replay(*polls, wait=0.1))[1] == "status 200 -> 202"
    backend.reply = json_reply({"error": {"code": "trace_not_found"}}, 404)
    assert (await replay(*polls))[0] == "status 202 -> 404 trace_not_found"


async def test_recorded_credentials_are_sent_only_on_request(replay, backend):
    requests = [entry(headers={"Cookie": "a=b; hwlab_session=real"}), entry()]
    assert (await replay(*requests))[0].startswith("it needs a login")
    await replay(*requests, credentials=ReplayCredentials(api_keys={ANYONE: KEY}))
    await replay(*requests, credentials=ReplayCredentials(recorded=True))
    sent = [(request.get("cookie"), request.get("authorization")) for request in backend.seen]
    assert sent == [
        (None, None),
        (None, f"Bearer {KEY}"),
        (None, None),
        ("hwlab_session=real", None),
        (None, None),
    ]


async def test_a_sign_in_gets_the_password_and_its_cookie_is_carried(replay, backend):
    backend.reply = raw_response(headers=[("Set-Cookie", "hwlab_session=today; Path=/")])
    issued = {"Set-Cookie": "hwlab_session=REDACTED-00000001"}
    requests = [
        entry(
            "POST",
            "/auth/login",
            request_body="username=a&password=REDACTED",
            response_headers=issued,
            **gate_info(),
        ),
        entry(headers={"Cookie": issued["Set-Cookie"]}, **gate_info(role="user")),
        entry(url="/auth/oidc/callback?code=REDACTED-00000002", **gate_info()),
    ]
    assert (await replay(*requests, allow_writes=True))[0] == "its password was removed; give --password-file"
    results = await replay(
        *requests, allow_writes=True, credentials=ReplayCredentials(passwords={ANYONE: "p&w"})
    )
    assert results == ["same", "same", "its address held a secret, which was removed"]
    assert (backend.seen[0].body, backend.seen[1].get("cookie")) == (
        b"username=a&password=p%26w",
        "hwlab_session=today",
    )


async def test_a_report_quotes_no_secret(replay, backend):
    backend.reply = json_reply({"a": KEY, "token": "tomorrow", "b": "no my-own-password"})
    recorded = entry(url=f"/a?key={KEY}", response_body={"a": "", "token": None, "b": ""})
    assert (await replay(recorded, credentials=ReplayCredentials(passwords={ANYONE: "my-own-password"})))[
        0
    ].count(" -> ") == 3
    assert not any(secret in as_json(replay.report) for secret in (KEY[9:], "tomorrow", "my-own-password"))


async def test_a_cached_response_is_compared_with_the_stored_copy(replay, backend):
    backend.reply = json_reply({"a": 2})
    assert await replay(
        entry(status=304, response_body={"a": 2}), entry(status=304, response_body={"a": 1})
    ) == [
        "same",
        "$.a: 1 -> 2",
    ]


async def test_an_endless_silent_or_truncated_response_does_not_block_the_replay(replay, backend):
    backend.reply = in_sequence(
        STREAM_HEAD, b"", raw_response(b"abc")[:-1], b"nonsense\r\n\r\n", raw_response()
    )
    stream = entry(response_headers={"Content-Type": "text/event-stream"})
    assert await replay(stream, *[entry()] * 4, timeout=2) == [
        "same",
        *["status 200 -> no whole answer within 2 s"] * 2,
        "status 200 -> the answer is broken or cut short",
        "same",
    ]


@pytest.mark.parametrize("kind", ["application/x-ndjson", "application/jsonl", "application/json-seq"])
async def test_the_body_of_any_stream_type_is_not_waited_for(replay, backend, kind):
    backend.reply = in_sequence(STREAM_HEAD.replace(b"text/event-stream", kind.encode()))
    assert await replay(entry(response_headers={"Content-Type": kind}), timeout=2) == ["same"]


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("http://127.0.0.1:{}", "cannot connect"),
        ("127.0.0.1:{}", "must be"),
        ("http://u:p@127.0.0.1:{}/a", "must be"),
    ],
)
def test_an_invalid_or_unreachable_target_is_an_error(tmp_path, url, cause):
    with pytest.raises(CaptureError, match=cause):
        replay_live(
            read_capture(save(tmp_path, entry()), bodies=True), url.format(free_port()), LiveOptions()
        )


async def test_the_password_goes_only_to_a_sign_in_that_had_worked(replay, backend):
    sent = {"username": "a", "password": "REDACTED"}
    requests = [
        entry("POST", "/v1/agent/chat", request_body=sent),
        entry("POST", "/auth/login", 401, request_body=sent),
    ]
    assert await replay(
        *requests, allow_writes=True, credentials=ReplayCredentials(passwords={ANYONE: "mine"})
    ) == [
        "its body held a secret, which was removed",
        "a failed sign-in, which could succeed now or lock the account",
    ]
    assert backend.seen == []


def limited(seconds, by="hwlab-cloud-web"):
    return json_reply({"serviceId": by, "error": {"code": "rate_limited"}}, 429, [("Retry-After", seconds)])


@pytest.mark.parametrize(
    ("refusal", "result", "sent"),
    [
        (limited("0"), "same", 2),
        (limited("61"), "status 200 -> 429 rate_limited", 1),
        (limited("0", by="cloud-api"), "status 200 -> 429 rate_limited", 1),
    ],
    ids=["passes", "too long", "the backend saw it"],
)
async def test_the_edges_rate_limit_is_retried_after_the_wait(replay, backend, refusal, result, sent):
    backend.reply = in_sequence(refusal, json_reply({}))
    assert await replay(entry("POST", response_body={}), allow_writes=True) == [result]
    assert len(backend.seen) == sent


async def test_a_recorded_rate_limit_is_not_expected_again(replay, backend):
    raw = entry(
        status=429, response_body={"serviceId": "hwlab-cloud-web"}, response_headers={"Retry-After": "9"}
    )
    assert await replay(raw) == ["refused by a rate limit, which depends on timing"]


@pytest.mark.parametrize(
    ("write", "named"),
    [
        (entry("POST", status=0), True),
        (entry("POST", response={"status": 201, "content": {"size": -1}}), True),
        (entry("POST", request_body={"token": MASK}), True),
        (entry("POST", status=403, request_body={"token": MASK}), False),
        (entry(status=0), False),
    ],
)
async def test_a_write_that_was_left_out_is_named_if_a_later_response_differs(replay, backend, write, named):
    def notes():
        return [note for note in replay.report.notes if "not sent" in note]

    backend.reply = json_reply({"count": 0})
    same, different = entry(response_body={"count": 0}), entry(response_body={"count": 1})
    await replay(same, write, different, write, allow_writes=True)
    note = "The write in entry 2 was not sent, so later answers may differ for that reason alone."
    assert notes() == [note] * named
    await replay(different, write, same, allow_writes=True)
    assert notes() == []


async def test_a_report_says_what_it_left_out(replay, backend):
    backend.reply = json_reply(dict.fromkeys("abcdefghijklm", 2))
    await replay(entry("POST"), entry(response_body=dict.fromkeys("abcdefghijklm", 1)))
    text = as_text(replay.report)
    assert "Note: Writes were not sent" in text and "No recorded route: 1 different" in text
    assert "    $.j: 1 -> 2\n    ... and 3 more\n" in text


async def test_a_request_body_that_was_truncated_is_not_sent(replay, backend):
    raw = entry("POST", **gate_info())
    raw["request"]["postData"] = truncated_stream()
    reason = "the request's body was not captured: it is larger than 9 bytes"
    assert await replay(raw, allow_writes=True) == [reason]
    assert backend.seen == []
    assert replay.report.notes == ["The recorder had to cut or leave out 1 bodies."]
