import asyncio
import errno
import gzip
import json
import os
import signal
import threading

import brotli
import psutil
import pytest
from mitmproxy import io

from edge.policies import load_policy
from edge.traffic import CaptureError
from edge.traffic.formats.writer import HarFile
from edge.traffic.record import recording as record
from edge.traffic.replay.capture import read_capture
from edge.traffic.replay.offline import replay_offline
from tests.traffic.captures import entry, leaks, save, save_policy, saved_entries
from tests.wire import SIGNED_IN, STREAM_HEAD, Client, ask, chunk, raw_response, until

KEY = "hwl_live_Zq8Xw3Kp7Lm2Vn9Rt4Yb6Hd1"
COOKIE = "Fj5Gs0Nc8Ue2Ao7Wi4Mk1Tx9"
JSON = ("Content-Type", "application/json")


async def test_each_entry_has_its_verdict_route_and_role_and_replays_the_same(recording_edge, policy_file):
    async with recording_edge() as edge:
        await ask(edge, "GET", "/v1/a?q=%2F", SIGNED_IN)
        await ask(edge, "GET", "/v1/a")
        await ask(edge, "GET", "/v1/admin/x", SIGNED_IN)
        await ask(edge, "GET", "/")
        await ask(edge, "GET", "/open/a#b")
        await ask(edge, "POST", "/v1/a", [*SIGNED_IN, ("Origin", "http://other.test")], body=b"x")
        await ask(edge, "GET", "/v1/a", [("X-Api-Key", "ada"), ("Authorization", "Bearer bob")])
        await ask(edge, "POST", "/open/small", body=b"x" * 2000)
        async with Client(edge.port) as client:
            client.send("POST", "/open/small", [("Transfer-Encoding", "chunked")])
            client.writer.write(chunk(b"x" * 2000) + chunk(b""))
            await client.receive()
        for _ in range(4):
            await ask(edge, "GET", "/open/scarce")
    notes = [each["_hwlab"] for each in saved_entries(edge.capture)]
    assert [(note["verdict"], note["code"], note["route"], note["role"]) for note in notes] == [
        ("forward", None, "api", "user"),
        ("refuse", "unauthenticated", "api", None),
        ("refuse", "role_required", "admin", "user"),
        ("local", None, None, None),
        ("refuse", "ambiguous_path", None, None),
        ("refuse", "cross_origin", "api", None),
        ("refuse", "bad_request", "api", None),
        *[("refuse", "body_too_large", "small", None)] * 2,
        *[("forward", None, "scarce", None)] * 3,
        ("refuse", "rate_limited", "scarce", None),
    ]
    report = replay_offline(read_capture(edge.capture), load_policy(policy_file))
    assert (report.same, report.entries) == (13, 13)
    assert edge.capture.stat().st_mode & 0o077 == 0


async def test_a_write_behind_a_tunnel_replays_against_the_public_origin(recording_edge, policy_file):
    async with recording_edge("https://lab.example") as edge:
        await ask(edge, "POST", "/v1/a", [*SIGNED_IN, ("Origin", "https://lab.example")], body=b"x")
    assert replay_offline(read_capture(edge.capture), load_policy(policy_file)).same == 1


async def test_a_caller_on_a_public_route_is_known_from_other_requests(recording_edge, tmp_path):
    async with recording_edge() as edge:
        await ask(edge, "GET", "/open/a", SIGNED_IN)
        await ask(edge, "GET", "/open/a")
        await ask(edge, "GET", "/v1/a", SIGNED_IN)
    closed = save_policy(
        tmp_path, ('{rest...}", access: public', '{rest...}", access: authenticated, roles: [user]')
    )
    results = replay_offline(read_capture(edge.capture), load_policy(closed)).results
    assert [(each.caller, each.outcome) for each in results[:2]] == [
        ("user", "same"),
        ("anonymous", "different"),
    ]


async def test_a_failed_login_check_is_skipped_in_an_offline_replay(recording_edge, backend, policy_file):
    backend.check_reply = raw_response(b"", 500)
    async with recording_edge() as edge:
        await ask(edge, "GET", "/v1/a", SIGNED_IN)
    (result,) = replay_offline(read_capture(edge.capture), load_policy(policy_file)).results
    assert result.reason == "refused by circumstance, not by the policy (auth_unavailable)"


@pytest.mark.parametrize(("coding", "compress"), [("gzip", gzip.compress), ("br", brotli.compress)])
async def test_compressed_bodies_are_redacted_and_mitmproxy_opens_them(
    recording_edge, backend, coding, compress
):
    headers = [JSON, ("Content-Encoding", coding)]
    backend.reply = raw_response(compress(json.dumps({"你好": KEY}).encode()), headers=headers)
    async with recording_edge() as edge:
        got = await ask(
            edge, "POST", "/open/a", headers, body=compress(json.dumps({"password": COOKIE}).encode())
        )
        await ask(edge, "GET", "/")
    assert backend.reply.endswith(got.body)
    assert not leaks(edge.capture, [KEY, COOKIE])
    with edge.capture.open("rb") as file:
        flow, _ = io.FlowReader(file).stream()
    assert flow.request.json() == {"password": "REDACTED"}
    assert flow.response.json()["你好"].startswith("hwl_live_REDACTED")


async def test_bytes_that_are_not_text_in_a_head_do_not_lose_the_entry(recording_edge, backend):
    backend.reply = raw_response(headers=[("X-Name", "\udcff")])
    async with recording_edge() as edge:
        await ask(edge, "GET", "/open/a", [("X-Name", "\udcfe"), ("Cookie", "a=\udcfe"), ("Host", "a b")])
    assert len(read_capture(edge.capture).exchanges) == 1


async def test_a_stream_is_not_delayed_and_a_secret_across_its_pieces_is_removed(recording_edge, backend):
    pieces = [
        b"data: " + KEY[:5].encode(),
        KEY[5:15].encode(),
        KEY[15:].encode() + b"\n\ndata: ",
        COOKIE[:14].encode(),
    ]
    asked = asyncio.Queue()

    async def stream(request, writer):
        writer.write(STREAM_HEAD)
        for piece in pieces:
            writer.write(chunk(piece))
            await asked.get()

    backend.reply = stream
    async with recording_edge() as edge, Client(edge.port) as client:
        client.send("GET", "/open/events", [("Cookie", f"hwlab_session={COOKIE}")])
        received = (await client.head()).pieces()
        for piece in pieces:
            assert await anext(received) == piece
            asked.put_nowait(None)
    content = saved_entries(edge.capture)[0]["response"]["content"]
    assert content["text"].startswith("data: hwl_live_REDACTED") and content["text"].endswith("\n\n")
    assert not leaks(edge.capture, [KEY, COOKIE])


@pytest.mark.parametrize("compressed", [False, True])
async def test_a_body_past_the_limit_is_forwarded_whole_but_not_recorded(recording_edge, backend, compressed):
    body = b"x" * 985 + COOKIE.encode() + b"y" * 5000
    coding = [("Content-Encoding", "gzip")] * compressed
    backend.reply = raw_response(sent := gzip.compress(body) if compressed else body, headers=coding)
    async with recording_edge(max_body=1000) as edge:
        got = await ask(edge, "POST", "/open/a", [("X-Api-Key", COOKIE), *coding], body=sent)
    assert got.body == backend.seen[0].body == sent
    assert not leaks(edge.capture, [COOKIE])
    (exchange,) = read_capture(edge.capture, bodies=True).exchanges
    assert (exchange.skip_reason, exchange.entry.request.body) == (
        "no body was captured: it is larger than 1,000 bytes",
        None,
    )


async def test_at_the_file_limit_recording_stops_and_traffic_continues(recording_edge, caplog):
    async with recording_edge(max_file=5000) as edge:
        assert [(await ask(edge, "GET", "/open/a")).status for _ in range(20)] == [200] * 20
    capture = read_capture(edge.capture)
    assert edge.capture.stat().st_size <= 5000
    assert capture.exchanges and len(capture.exchanges) + capture.file_info.lost == 20
    assert f"leave out {capture.file_info.lost} requests" in capture.notes()[0]
    assert caplog.text.count("reached its limit of 5,000 bytes") == 1


async def test_recording_resumes_once_the_disk_has_room_again(recording_edge, monkeypatch, caplog):
    write = HarFile._write

    def fill_up(self, at, data):
        write(self, at, data[:100])
        if len(data) > 100:
            raise OSError(errno.ENOSPC, "No space left on device")

    async with recording_edge() as edge:
        with monkeypatch.context() as patch:
            patch.setattr(HarFile, "_write", fill_up)
            assert (await ask(edge, "GET", "/open/lost")).status == 200
            await until(lambda: "No space left" in caplog.text)
        assert saved_entries(edge.capture) == []
        await ask(edge, "GET", "/open/kept")
    capture = read_capture(edge.capture)
    assert ([exchange.target for exchange in capture.exchanges], capture.file_info.lost) == (
        ["/open/kept"],
        1,
    )


async def test_a_stuck_disk_loses_entries_but_delays_no_request(recording_edge, monkeypatch):
    unstuck, add = threading.Event(), HarFile.add
    monkeypatch.setattr(record, "MAX_WAITING", 3)
    monkeypatch.setattr(HarFile, "add", lambda *given: unstuck.wait(60) and add(*given))
    async with recording_edge() as edge:
        assert [(await ask(edge, "GET", "/open/a")).status for _ in range(10)] == [200] * 10
        unstuck.set()
    capture = read_capture(edge.capture)
    assert len(capture.exchanges) <= 5 and len(capture.exchanges) + capture.file_info.lost == 10


async def test_a_file_truncated_anywhere_in_its_last_line_is_read_and_continued(recording_edge, tmp_path):
    async with recording_edge() as edge:
        for name in "ab":
            await ask(edge, "GET", f"/open/{name}", [("X-Name", "串口")])
    whole = edge.capture.read_bytes()
    (first, second) = read_capture(edge.capture, bodies=True).exchanges
    for size in range(whole.index(b",\n"), len(whole) - 1):
        edge.capture.write_bytes(whole[:size])
        capture = read_capture(edge.capture)
        assert capture.exchanges[0].target == "/open/a" and capture.file_info.truncated
        file = HarFile(edge.capture)
        file.add(first.entry)
        file.close()
        urls = [each["request"]["url"] for each in saved_entries(edge.capture)]
        kept = [first, second][: len(capture.exchanges)]
        assert urls == [exchange.entry.url for exchange in (*kept, first)], size


async def test_a_second_run_adds_to_the_capture(recording_edge):
    for _ in range(2):
        async with recording_edge() as edge:
            await ask(edge, "GET", "/open/a")
            with pytest.raises(CaptureError, match="another process is recording"):
                record.Recording(edge.capture)
    assert len(saved_entries(edge.capture)) == 2


@pytest.mark.parametrize("log", [{}, {"_hwlab": {"version": 2}}])
def test_any_other_file_is_left_alone(tmp_path, log):
    before = (path := save(tmp_path, entry(), **log)).read_bytes()
    with pytest.raises(CaptureError, match="not a capture that this release can add to"):
        record.Recording(path)
    assert path.read_bytes() == before


def redactor_process():
    (child,) = [each for each in psutil.Process().children() if "redactor_process" in str(each.cmdline())]
    return child


async def test_traffic_does_not_wait_for_redaction(recording_edge):
    async with recording_edge() as edge:
        child = redactor_process()
        child.suspend()
        assert [(await ask(edge, "GET", f"/open/{KEY}")).status for _ in range(5)] == [200] * 5
        assert saved_entries(edge.capture) == []
        child.resume()
    assert len(saved_entries(edge.capture)) == 5 and not leaks(edge.capture, [KEY])
    assert not child.is_running()


async def test_a_redactor_process_that_was_killed_is_replaced(recording_edge):
    async with recording_edge() as edge:
        os.kill(pid := redactor_process().pid, signal.SIGKILL)
        os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
        await ask(edge, "GET", f"/open/{KEY}")
    assert len(saved_entries(edge.capture)) == 1 and not leaks(edge.capture, [KEY])


async def test_a_stuck_redactor_process_does_not_block_shutdown(recording_edge, monkeypatch):
    monkeypatch.setattr(record, "CLOSE_SECONDS", 0.1)
    async with recording_edge() as edge:
        (child := redactor_process()).suspend()
        for _ in range(2):
            await ask(edge, "GET", "/open/a")
    await until(lambda: edge.capture.read_bytes().endswith(b" 2}}\n") and not child.is_running())
    assert saved_entries(edge.capture) == []
