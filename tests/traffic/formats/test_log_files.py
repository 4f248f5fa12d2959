import bz2
import gzip
import json
import os
import threading
import zlib

import pytest

from edge.policies import SHIPPED_POLICY, RequestFacts
from edge.traffic import CaptureError
from edge.traffic.formats.access_log import MAX_LINE_CHARS
from edge.traffic.formats.entries import GateOutcome
from edge.traffic.formats.source import HEAD_BYTES
from edge.traffic.replay.traffic import SeenRequest, is_traffic, open_traffic
from tests.traffic.captures import entry, gate_info, har, save
from tests.traffic.logs import CLIENT, before_roles, caddy, combined, own, save_log, traefik

LINES = [combined("GET /1", client="2001:470::1"), caddy("GET /串"), traefik("GET /3"), own("GET /4")]
TARGETS = ["/1", "/%E4%B8%B2", "/3", "/4"]
TEXT = "".join(f"{line}\n" for line in LINES)
DATA = TEXT.encode()


@pytest.fixture
def read(tmp_path):
    def run(data, **options):
        (path := tmp_path / "a.log").write_bytes(data)
        traffic = open_traffic(path, **options)
        return [seen.target for seen in traffic.requests("user")], traffic.notes("user")

    return run


SAME = {
    "plain": DATA,
    "a BOM": TEXT.encode("utf-8-sig"),
    "joined files with BOMs": "".join(f"\ufeff{line}\n" for line in LINES).encode(),
    "CRLF and blank lines": b"\r\n" + DATA.replace(b"\n", b"\r\n \r\n"),
    "no last line end": DATA[:-1],
    "UTF-16": TEXT.encode("utf-16"),
    "gzip": gzip.compress(DATA),
    "gzip members": gzip.compress(DATA[:50]) + gzip.compress(b"") + gzip.compress(DATA[50:]),
}


@pytest.mark.parametrize("data", SAME.values(), ids=SAME)
def test_how_a_log_was_saved_changes_nothing(read, data):
    assert read(data) == (TARGETS, [])


@pytest.mark.parametrize("data", [DATA * 2000, gzip.compress(DATA * 2000)], ids=["plain", "gzip"])
def test_a_pipe_is_read_once_even_if_its_first_byte_comes_alone(tmp_path, data):
    def write():
        with path.open("wb") as pipe:
            pipe.write(data[:1])
            pipe.flush()
            pipe.write(data[1:])

    os.mkfifo(path := tmp_path / "pipe")
    assert is_traffic(path)
    threading.Thread(target=write, daemon=True).start()
    steps = []
    traffic = open_traffic(path, progress=lambda *step: steps.append(step))
    assert [seen.target for seen in traffic.requests()] == TARGETS * 2000
    assert steps[-1] == (len(data), None)


def test_a_cut_gzip_file_gives_its_whole_lines(read):
    data = gzip.compress(DATA + combined(tail="").encode() + b"345\n", compresslevel=0)
    targets, notes = read(data[:-10])
    assert targets == TARGETS
    assert "gzip data is cut short" in notes[0] and "1 × the last line, which is cut short" in notes[1]


def padded(length):
    return combined("GET /long").ljust(length).encode() + b"\n"


@pytest.mark.parametrize(
    ("data", "note"),
    [
        (b"junk\n" * (HEAD_BYTES // 4) + DATA, "131,072 × a line that is no request"),
        (b'{"msg": "serving"}\n' * (HEAD_BYTES // 16) + DATA, "32,768 × a line that is no request"),
        (DATA + combined("GET /\xe9").encode("latin-1") + b"\n", "1 × a line that is not UTF-8"),
        (padded(MAX_LINE_CHARS + 1) + DATA + padded(MAX_LINE_CHARS * 3), "2 × a line of more than 262,144"),
        (DATA + combined().encode()[:-3], "1 × the last line, which is cut short"),
        (DATA + caddy().encode()[:-9], "1 × the last line, which is cut short"),
    ],
    ids=["late start", "late start in JSON", "Latin-1", "too long", "cut", "cut JSON"],
)
def test_a_line_that_cannot_be_read_is_counted_and_the_others_are_read(read, data, note):
    targets, (only,) = read(data)
    assert targets == TARGETS and note in only


def test_a_line_at_the_limit_is_read(read):
    assert read(padded(MAX_LINE_CHARS)) == (["/long"], [])


HAR = json.dumps(har(entry())).encode()
REFUSED = {
    "no line of it is a request.*edge's own, nginx's or Apache's.*Caddy's or Traefik's": b"<html>\n",
    "no line of it is a request": b'{"event": "listening"}\n',
    "it is empty": b"",
    "gzip data is damaged": gzip.compress(DATA)[:-8] + b"12345678",
    "cut short before its first line": gzip.compress(DATA)[:10],
    "gzip archive; decompress it": gzip.compress(HAR),
    r"zlib, as a \.zhar file is; decompress it": zlib.compress(HAR, 9),
    "compressed with bzip2": bz2.compress(DATA),
}


@pytest.mark.parametrize(("cause", "data"), REFUSED.items(), ids=REFUSED)
def test_a_file_with_no_request_is_refused_with_the_cause(read, cause, data):
    with pytest.raises(CaptureError, match=f"cannot read .*a.log: .*{cause}"):
        read(data)


def test_a_host_is_chosen_only_by_the_flag(read):
    lines = [caddy("GET /a", host="Lab.test:8443"), traefik("GET /b", host="idp.test"), combined("GET /c")]
    data = "\n".join(lines).encode()
    assert read(data) == (
        ["/a", "/b", "/c"],
        ["The log has several hosts (lab.test:8443, idp.test); --host chooses one."],
    )
    assert read(data, host="lab.test")[0] == read(data, host="https://lab.test:8443/")[0] == ["/a", "/c"]
    assert read(data, host="idp.test:443")[0] == ["/b", "/c"]
    with pytest.raises(CaptureError, match=r"no request to lab\.test:1; its hosts are: lab\.test:8443, idp"):
        read("\n".join(lines[:2]).encode(), host="lab.test:1")


def test_as_names_only_the_callers_that_a_log_does_not(tmp_path):
    lines = [combined(), own(), before_roles(own(role="admin")), own(role="admin"), caddy()]
    path = save_log(tmp_path, *lines, own(status=401, code="unauthenticated"))

    def callers(role):
        return [(seen.roles, seen.caller_known) for seen in open_traffic(path).requests(role)]

    shown = [(("admin",), True), (None, True), (None, True)]
    assert callers(None) == [((), False)] * 3 + shown
    assert callers("user") == [(("user",), True)] * 3 + shown
    assert [seen.public for seen in open_traffic(path).requests()] == [False, True, *[False] * 4]


def test_a_request_has_the_facts_that_its_log_shows(tmp_path):
    headers = {"Origin": "https://app.test", "Content-Length": "9", "Authorization": "REDACTED"}
    path = save_log(tmp_path, caddy("PUT /a?b", 201, headers=headers), combined(status=101))
    write, socket = open_traffic(path).requests("user")
    facts = RequestFacts(CLIENT, "https://app.test", has_key=True)
    assert write == SeenRequest("PUT", "/a", 201, "present", ("user",), facts, 9, None)
    assert socket.facts == RequestFacts(CLIENT, websocket=True)
    assert {seen.facts.address for seen in open_traffic(path).requests(None, "::1")} == {"::1"}


def test_a_capture_shows_that_a_request_had_no_login_unless_it_may_be_sanitised(tmp_path):
    def seen(*entries):
        requests = open_traffic(save(tmp_path, *entries)).requests()
        return [(each.target, each.login, each.roles, each.caller_known, each.outcome) for each in requests]

    assert seen(entry(url="/串?a")) == [("/%E4%B8%B2", "unknown", None, False, None)]
    assert seen(entry(url="/a"), entry(url="/b", headers={"Cookie": "hwlab_session=a"})) == [
        ("/a", "none", None, True, None),
        ("/b", "present", (), False, None),
    ]
    assert seen(entry(url="/a", **gate_info(role="user"))) == [
        ("/a", "present", ("user",), True, GateOutcome("forward"))
    ]


DOCUMENT = {"openapi": "3.1.0", "paths": {}}
KINDS = {
    "a log": (DATA, True),
    "a gzipped log": (gzip.compress(DATA), True),
    "HAR": (b"\xef\xbb\xbf" + HAR, True),
    "a flow file": (b"500:4:type;4:http;", True),
    "one line of JSON": (json.dumps(DOCUMENT).encode() + b"\n", False),
    "indented JSON": (json.dumps(DOCUMENT, indent=1).encode(), False),
    "YAML that quotes a log": (
        f"info:\n  description: |\n    {combined()}\nopenapi: 3.1.0\n".encode(),
        False,
    ),
    "a policy": (SHIPPED_POLICY.read_bytes(), False),
}


@pytest.mark.parametrize(("data", "expected"), KINDS.values(), ids=KINDS)
def test_traffic_is_told_from_an_openapi_document(tmp_path, data, expected):
    (path := tmp_path / "source").write_bytes(data)
    assert is_traffic(path) is expected
