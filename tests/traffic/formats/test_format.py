"""`format-1.har` represents the captures that users keep. Never change it: a new version gets a new file."""

import json
import shutil
from contextlib import closing
from pathlib import Path

from edge.logins.caller import Caller
from edge.policies import SHIPPED_POLICY
from edge.traffic.formats.entries import Entry, GateInfo, GateOutcome, Message
from edge.traffic.formats.writer import HarFile
from edge.traffic.record.recording import Recording
from edge.traffic.replay.capture import read_capture

STORED = Path(__file__).with_name("format-1.har")
SITE = "https://lab.example"
JSON = ("Content-Type", "application/json")
LOGIN = ("Cookie", "hwlab_session=REDACTED-0a1b2c3d")
PICTURE = b"\x89PNG\r\n"
ENTRIES = [
    Entry(
        1,
        1_780_272_000.25,
        0.125,
        "POST",
        f"{SITE}/v1/agent/chat?q=a%20b",
        Message([LOGIN, JSON], '{"message":"串口"}'.encode(), 20),
        202,
        Message([JSON], b'{"ok":true}', 11),
        GateInfo(
            GateOutcome("forward", route="agent-turn"),
            Caller("usr_1", ("user",)),
            True,
            False,
            "192.0.2.7",
            SITE,
        ),
    ),
    Entry(
        2,
        1_780_272_001,
        0.5,
        "POST",
        f"{SITE}/v1/agent/chat",
        Message([("Content-Type", "image/png")], PICTURE, 6),
        401,
        Message([("Content-Type", "image/png")], PICTURE, 6),
        GateInfo(GateOutcome("refuse", 401, "unauthenticated", "agent-turn"), None, True, False, "192.0.2.8"),
    ),
    Entry(
        3,
        1_780_272_002,
        0.5,
        "GET",
        f"{SITE}/",
        Message([LOGIN]),
        200,
        Message([], None, 900, "it is one of the edge's own files"),
        GateInfo(GateOutcome("local"), client="192.0.2.7"),
    ),
    Entry(
        4,
        1_780_272_003,
        5,
        "GET",
        f"{SITE}/v1/device-pods",
        Message([LOGIN]),
        503,
        Message([JSON], b"{}", 2),
        GateInfo(
            GateOutcome("refuse", 503, "auth_unavailable", "read-api"), incidental=True, client="192.0.2.7"
        ),
    ),
]


def test_version_1_is_read(replay_capture):
    capture = read_capture(STORED, bodies=True)
    assert [exchange.entry for exchange in capture.exchanges] == ENTRIES
    assert (capture.file_info.lost, capture.file_info.truncated) == (2, False)
    report = replay_capture(STORED, SHIPPED_POLICY)
    assert (report.same, report.skipped) == (3, 1)


def test_version_1_is_what_is_written(tmp_path):
    with closing(HarFile(path := tmp_path / "a.har", ("hwlab-edge", "0.1.0"))) as file:
        file.lost = 2
        for entry in ENTRIES:
            file.add(entry)
    assert path.read_bytes() == STORED.read_bytes()


def test_version_1_can_be_continued(tmp_path):
    Recording(path := Path(shutil.copy(STORED, tmp_path))).close()
    assert path.read_bytes() == STORED.read_bytes()


def test_it_has_the_fields_that_har_1_2_requires_and_ours_begin_with_an_underscore():
    def fields(value):
        return {name for name in value if not name.startswith("_")}

    both = {"httpVersion", "cookies", "headers", "headersSize", "bodySize"}
    log = json.loads(STORED.read_bytes())["log"]
    assert (fields(log), log["version"]) == ({"version", "creator", "pages", "entries"}, "1.2")
    for entry in log["entries"]:
        request, response = entry["request"], entry["response"]
        assert fields(entry) == {"startedDateTime", "time", "request", "response", "cache", "timings"}
        assert fields(request) - {"postData"} == both | {"method", "url", "queryString"}
        assert fields(request.get("postData", {})) in (set(), {"mimeType", "text"})
        assert fields(response) == both | {"status", "statusText", "content", "redirectURL"}
        assert fields(response["content"]) - {"text", "encoding"} == {"size", "mimeType"}
        assert entry["time"] == sum(entry["timings"][phase] for phase in ("send", "wait", "receive"))
