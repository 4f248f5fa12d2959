import asyncio
import gzip
import json

import pytest

from edge.traffic import CaptureError
from edge.traffic.redact.secrets import MASK
from edge.traffic.replay.capture import read_capture
from edge.traffic.replay.compare import Comparison
from edge.traffic.replay.live import LiveOptions, replay_live
from edge.traffic.replay.render import as_json, as_text
from edge.traffic.replay.request_builder import Logins
from tests.rig import free_port
from tests.traffic.captures import SITE, cut_stream, entry, ruled, save
from tests.wire import STREAM_HEAD, Backend, answer

OLD, NEW = "ses_" + "0123456789ab" * 2, "ses_" + "ba9876543210" * 2
KEY = "hwl_live_Zq8Xw3Kp7Lm2Vn9Rt4Yb6Hd1"


def as_answer(value, status=200, headers=()):
    return answer(json.dumps(value).encode(), status, [("Content-Type", "application/json"), *headers])


def in_turn(*replies):
    """The last one repeats."""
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
        backend.reply = answer(b"", 302, [("Location", f"http://{there}/next")])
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
            writer.write(answer())
        writer.close()

    backend.reply = close_after
    results = await replay(entry(), entry(), entry("PUT"), entry(), allow_writes=True)
    assert results == ["same", "same", "status 200 -> the connection was closed", "same"]
    assert [request.line[:3] for request in backend.seen].count("PUT") == 1


async def test_headers_describe_the_bytes_that_are_sent(replay, backend):
    headers = {"Content-Encoding": "gzip", "Content-Length": "3", ":path": "/", "Origin": SITE, "X-A": "串"}
    await replay(entry("POST", "/串 口", headers=headers, sent="hello"), allow_writes=True)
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
    backend.reply = answer(body, headers=headers)
    recorded = entry(answer={"a": 1, "b": [], "d": 0}, answer_headers={"Vary": "B", "Server": "old"})
    assert await replay(recorded) == ["$.a: 1 -> 2; $.b: 0 items -> 1; $.d is gone; $.c is new"]
    assert await replay(recorded, headers=("vary",), ignore=frozenset("abcd")) == ['vary: "B" -> "A"']


ALIKE = [
    ({"sessionId": OLD, "id": 7}, {"sessionId": NEW, "id": 8}),
    ({"createdAt": 1, "elapsedMs": 5, "revision": 2}, {"createdAt": 2, "elapsedMs": 5.5, "revision": 9}),
    ([f"{OLD} at 2026-06-01T10:00:00.120Z"], [f"{NEW} at 2027-01-01T00:00:00+08:00"]),
    ({"a": "key=hwl_live_REDACTED-0a1b2c3d ok"}, {"a": f"key={KEY} ok"}),
]
UNLIKE = [
    ({"sessionId": OLD}, {"sessionId": None}),
    ({"id": "scripted"}, {"id": "model"}),
    ({"valid": 1, "paid": 1}, {"valid": 2, "paid": 1}),
    ({"ok": True}, {"ok": 1}),
    ({"board": "stm32f103-nucleo"}, {"board": "stm32h743-nucleo"}),
    ({"a": "key=REDACTED ok"}, {"a": "key=1 failed"}),
]


@pytest.mark.parametrize(("old", "new"), ALIKE + UNLIKE)
def test_ids_and_times_are_ignored_and_nothing_else(old, new):
    assert bool(list(Comparison(frozenset(), str).differences(old, new))) == ((old, new) in UNLIKE)


async def test_issued_ids_are_carried_into_paths_queries_and_bodies(replay, backend):
    backend.reply = in_turn(
        as_answer({"session": {"sessionId": NEW, "id": 8, "revision": 30}}, 201), answer()
    )
    results = await replay(
        entry("POST", "/things", 201, answer={"session": {"sessionId": OLD, "id": 7, "revision": 3}}),
        entry(
            "PATCH",
            f"/things/7/a7?s={OLD}",
            sent={"ids": [7], "n": 7, "text": f"see {OLD}", "expectedRevision": 3},
        ),
        allow_writes=True,
    )
    assert results == ["same", "same"]
    assert backend.seen[1].target == f"/things/8/a7?s={NEW}"
    assert backend.seen[1].json == {"ids": [8], "n": 7, "text": f"see {NEW}", "expectedRevision": 30}


async def test_a_board_is_never_taken_for_its_neighbour(replay, backend):
    backend.reply = in_turn(as_answer({"pods": [{"podId": NEW}], "lastId": NEW}), answer())
    listing = entry(answer={"pods": [{"podId": OLD}], "lastId": OLD})
    await replay(
        listing, entry("POST", f"/pods/{OLD}/jobs", sent={"jobId": NEW, "podId": OLD}), allow_writes=True
    )
    job = backend.seen[1]
    assert (job.target, job.json["podId"]) == (f"/pods/{OLD}/jobs", OLD)
    assert job.json["jobId"] != NEW and len(job.json["jobId"]) == len(NEW)


async def test_a_poll_waits_for_the_end_that_was_recorded(replay, backend):
    running = as_answer({"status": "running", "n": 2}, 202)
    polls = [entry(status=202, answer={"status": "running", "n": 1}), entry(answer={"status": "completed"})]
    backend.reply = in_turn(running, running, running, as_answer({"status": "completed"}))
    assert await replay(*polls) == [
        "recorded while work was running, so its answer depends on timing",
        "same",
    ]
    backend.reply = running
    assert (await replay(*polls, wait=0.1))[1] == "status 200 -> 202"
    backend.reply = as_answer({"error": {"code": "trace_not_found"}}, 404)
    assert (await replay(*polls))[0] == "status 202 -> 404 trace_not_found"


async def test_recorded_credentials_go_nowhere_unless_asked_for(replay, backend):
    requests = [entry(headers={"Cookie": "a=b; hwlab_session=real"}), entry()]
    assert (await replay(*requests))[0].startswith("it needs a login")
    await replay(*requests, logins=Logins(api_key=KEY))
    await replay(*requests, logins=Logins(recorded=True))
    sent = [(request.get("cookie"), request.get("authorization")) for request in backend.seen]
    assert sent == [
        (None, None),
        (None, f"Bearer {KEY}"),
        (None, None),
        ("hwlab_session=real", None),
        (None, None),
    ]


async def test_a_sign_in_gets_the_password_and_its_cookie_is_carried(replay, backend):
    backend.reply = answer(headers=[("Set-Cookie", "hwlab_session=today; Path=/")])
    issued = {"Set-Cookie": "hwlab_session=REDACTED-00000001"}
    requests = [
        entry("POST", "/auth/login", sent="username=a&password=REDACTED", answer_headers=issued, **ruled()),
        entry(headers={"Cookie": issued["Set-Cookie"]}, **ruled(role="user")),
        entry(url="/auth/oidc/callback?code=REDACTED-00000002", **ruled()),
    ]
    assert (await replay(*requests, allow_writes=True))[0] == "its password was removed; give --password-file"
    results = await replay(*requests, allow_writes=True, logins=Logins(password="p&w"))
    assert results == ["same", "same", "its address held a secret, which was removed"]
    assert (backend.seen[0].body, backend.seen[1].get("cookie")) == (
        b"username=a&password=p%26w",
        "hwlab_session=today",
    )


async def test_a_report_quotes_no_secret(replay, backend):
    backend.reply = as_answer({"a": KEY, "token": "tomorrow", "b": "no my-own-password"})
    recorded = entry(url=f"/a?key={KEY}", answer={"a": "", "token": None, "b": ""})
    assert (await replay(recorded, logins=Logins(password="my-own-password")))[0].count(" -> ") == 3
    assert not any(secret in as_json(replay.report) for secret in (KEY[9:], "tomorrow", "my-own-password"))


async def test_a_cached_answer_is_compared_with_the_stored_copy(replay, backend):
    backend.reply = as_answer({"a": 2})
    assert await replay(entry(status=304, answer={"a": 2}), entry(status=304, answer={"a": 1})) == [
        "same",
        "$.a: 1 -> 2",
    ]


async def test_an_endless_silent_or_cut_answer_does_not_hold_the_replay(replay, backend):
    backend.reply = in_turn(STREAM_HEAD, b"", answer(b"abc")[:-1], b"nonsense\r\n\r\n", answer())
    stream = entry(answer_headers={"Content-Type": "text/event-stream"})
    assert await replay(stream, *[entry()] * 4, timeout=2) == [
        "same",
        *["status 200 -> no whole answer within 2 s"] * 2,
        "status 200 -> the answer is broken or cut short",
        "same",
    ]


@pytest.mark.parametrize("kind", ["application/x-ndjson", "application/jsonl", "application/json-seq"])
async def test_what_the_server_takes_for_a_stream_is_not_waited_for(replay, backend, kind):
    backend.reply = in_turn(STREAM_HEAD.replace(b"text/event-stream", kind.encode()))
    assert await replay(entry(answer_headers={"Content-Type": kind}), timeout=2) == ["same"]


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("http://127.0.0.1:{}", "cannot connect"),
        ("127.0.0.1:{}", "must be"),
        ("http://u:p@127.0.0.1:{}/a", "must be"),
    ],
)
def test_a_target_that_is_not_there_is_an_error(tmp_path, url, cause):
    with pytest.raises(CaptureError, match=cause):
        replay_live(
            read_capture(save(tmp_path, entry()), bodies=True), url.format(free_port()), LiveOptions()
        )


async def test_the_password_goes_only_to_a_sign_in_that_had_worked(replay, backend):
    sent = {"username": "a", "password": "REDACTED"}
    requests = [entry("POST", "/v1/agent/chat", sent=sent), entry("POST", "/auth/login", 401, sent=sent)]
    assert await replay(*requests, allow_writes=True, logins=Logins(password="mine")) == [
        "its body held a secret, which was removed",
        "a failed sign-in, whose password was removed",
    ]
    assert backend.seen == []


def limited(seconds, by="hwlab-cloud-web"):
    return as_answer({"serviceId": by, "error": {"code": "rate_limited"}}, 429, [("Retry-After", seconds)])


@pytest.mark.parametrize(
    ("refusal", "result", "sent"),
    [
        (limited("0"), "same", 2),
        (limited("61"), "status 200 -> 429 rate_limited", 1),
        (limited("0", by="cloud-api"), "status 200 -> 429 rate_limited", 1),
    ],
    ids=["passes", "too long", "the backend saw it"],
)
async def test_the_edges_rate_limit_is_waited_out(replay, backend, refusal, result, sent):
    backend.reply = in_turn(refusal, as_answer({}))
    assert await replay(entry("POST", answer={}), allow_writes=True) == [result]
    assert len(backend.seen) == sent


async def test_a_recorded_rate_limit_is_not_expected_again(replay, backend):
    raw = entry(status=429, answer={"serviceId": "hwlab-cloud-web"}, answer_headers={"Retry-After": "9"})
    assert await replay(raw) == ["refused by a rate limit, which depends on timing"]


@pytest.mark.parametrize(
    ("write", "named"),
    [
        (entry("POST", status=0), True),
        (entry("POST", response={"status": 201, "content": {"size": -1}}), True),
        (entry("POST", sent={"token": MASK}), True),
        (entry("POST", status=403, sent={"token": MASK}), False),
        (entry(status=0), False),
    ],
)
async def test_a_write_that_was_left_out_is_named_before_what_differs(replay, backend, write, named):
    def notes():
        return [note for note in replay.report.notes if "not sent" in note]

    backend.reply = as_answer({"count": 0})
    same, different = entry(answer={"count": 0}), entry(answer={"count": 1})
    await replay(same, write, different, write, allow_writes=True)
    note = "The write in entry 2 was not sent, so later answers may differ for that reason alone."
    assert notes() == [note] * named
    await replay(different, write, same, allow_writes=True)
    assert notes() == []


async def test_a_report_says_what_it_left_out(replay, backend):
    backend.reply = as_answer(dict.fromkeys("abcdefghijklm", 2))
    await replay(entry("POST"), entry(answer=dict.fromkeys("abcdefghijklm", 1)))
    text = as_text(replay.report)
    assert "Note: Writes were not sent" in text and "No recorded route: 1 different" in text
    assert "    $.j: 1 -> 2\n    ... and 3 more\n" in text


async def test_a_request_body_that_was_cut_is_not_sent(replay, backend):
    raw = entry("POST", **ruled())
    raw["request"]["postData"] = cut_stream()
    reason = "the request's body was not captured: it is larger than 9 bytes"
    assert await replay(raw, allow_writes=True) == [reason]
    assert backend.seen == []
    assert replay.report.notes == ["The recorder had to cut or leave out 1 bodies."]
