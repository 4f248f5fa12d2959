import gzip
import json
import sys
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mitmproxy import io
from mitmproxy.test import tflow

from edge.policies import SHIPPED_POLICY, load_policy
from edge.traffic import CaptureError
from edge.traffic.formats import flows, jsonstream
from edge.traffic.formats.codings import with_decoded_body
from edge.traffic.formats.entries import Entry, GateInfo, GateOutcome, Message
from edge.traffic.formats.files import MAX_ENTRIES
from edge.traffic.formats.writer import MAX_FILE_BYTES, HarFile
from edge.traffic.redact.file import redact_file
from edge.traffic.replay.capture import read_capture
from edge.traffic.replay.offline import replay_offline
from edge.traffic.replay.render import as_json, as_junit, as_text
from tests.traffic.captures import SITE, at, entry, gate_info, har, save

TEXT = json.dumps(
    har(entry(response_body="串口"), entry("POST", "/v1/b", request_body={"a": 1.5e3})),
    ensure_ascii=False,
    indent=2,
)


def only(folder, raw):
    (exchange,) = read_capture(save(folder, raw), bodies=True).exchanges
    return exchange


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_encoding_and_line_ends_do_not_change_what_is_read(tmp_path, encoding, line_end):
    (path := tmp_path / "a.har").write_bytes(f"\n{TEXT}\n\n".replace("\n", line_end).encode(encoding))
    exchanges = read_capture(path, bodies=True).exchanges
    assert [(exchange.target, exchange.entry.response.body.decode()) for exchange in exchanges] == [
        ("/open/a", "串口"),
        ("/v1/b", "ok"),
    ]


@pytest.mark.parametrize("size", [1, 2, 3, 7, 50])
def test_where_one_read_ends_makes_no_difference(tmp_path, monkeypatch, size):
    monkeypatch.setattr(jsonstream, "_READ_CHARS", size)
    path = save(
        tmp_path, entry(response_body='a\u2028\x01"', time=-1.25e-3, _a=[True, None]), _n=1234.5e10, _t=False
    )
    assert read_capture(path, bodies=True).exchanges[0].entry.response.body == 'a\u2028\x01"'.encode()


def test_pseudo_headers_are_dropped_and_http3_is_read(tmp_path):
    raw = entry(headers={":authority": "lab.test", ":path": "/x", "accept": "*/*"})
    raw["request"]["httpVersion"] = raw["response"]["httpVersion"] = "h3"
    assert only(tmp_path, raw).entry.request.headers == [("accept", "*/*")]


@pytest.mark.parametrize(
    "saved", ["hello", b"hello", gzip.compress(b"hello")], ids=["text", "base64", "compressed"]
)
def test_headers_describe_the_decoded_body(tmp_path, saved):
    headers = {"Content-Encoding": "gzip", "Content-Length": "25", "Transfer-Encoding": "chunked", "A": "b"}
    response = only(tmp_path, entry(response_body=saved, response_headers=headers)).entry.response
    assert (response.body, response.headers_for_decoded_body()) == (b"hello", [("A", "b")])


def test_cookies_joined_by_a_newline_become_lines(tmp_path):
    response = only(tmp_path, entry(response_headers={"Set-Cookie": "a=1; Path=/\r\nb=2\n"})).entry.response
    assert response.headers == [("Set-Cookie", "a=1; Path=/"), ("Set-Cookie", "b=2")]


def test_a_login_that_is_only_in_the_cookie_list_counts(tmp_path):
    raw = entry()
    raw["request"]["cookies"] = [{"name": "hwlab_session", "value": "abc"}]
    assert only(tmp_path, raw).credential.secret == "abc"


def test_a_form_saved_as_params_gets_its_body(tmp_path):
    raw = entry("POST")
    raw["request"]["postData"] = {"params": [{"name": "q", "value": "a b&c"}]}
    assert only(tmp_path, raw).entry.request.body == b"q=a+b%26c"


def test_a_get_with_empty_post_data_has_no_body(tmp_path):
    raw = entry()
    raw["request"] |= {"bodySize": -1, "postData": {"mimeType": "", "text": "", "params": []}}
    request = only(tmp_path, raw).entry.request
    assert (request.body, request.size, request.headers) == (b"", 0, [])


def test_text_goes_back_to_the_encoding_that_its_header_names(tmp_path):
    raw = entry(response_body="串口", response_headers={"Content-Type": "text/plain; charset=GBK"})
    assert only(tmp_path, raw).entry.response.body == "串口".encode("gbk")


@pytest.mark.parametrize(
    ("url", "target"),
    [
        ("HTTP://LAB.test:80", "/"),
        ("http://u:p@lab.test?a=1#top", "/?a=1"),
        ("http://lab.test//a/../b?", "//a/../b?"),
    ],
)
def test_the_target_is_kept_as_it_was_sent(tmp_path, url, target):
    exchange = only(tmp_path, entry("get", url))
    assert (exchange.entry.method, exchange.origin, exchange.target) == ("GET", "http://lab.test", target)


BAD_ENTRIES = [
    None,
    [],
    {},
    {"request": 3},
    entry("G T"),
    entry() | {"response": "x"},
    entry(**gate_info("maybe")),
]


@pytest.mark.parametrize("bad", BAD_ENTRIES)
def test_a_bad_entry_does_not_stop_the_others(tmp_path, bad):
    capture = read_capture(
        save(tmp_path, entry(), bad, entry(response_body="half a pair: \udc80")), bodies=True
    )
    assert [exchange.entry.number for exchange in capture.exchanges] == [1, 3]
    assert [(each.number, each.reason[:15]) for each in capture.unusable] == [(2, "a broken entry:")]


BROKEN = {
    "it is empty": b" \n",
    "neither HAR": b"<html>",
    "no list at log.entries": b'{"log": {"entries": 3}}',
    "cut short, after 1 whole": TEXT.encode()[:-60],
    "cut short, after 0 whole": TEXT.encode().partition("串".encode())[0] + "串".encode()[:2],
    "not valid JSON: line 3": b'{"log":\n{"entries":\n[{"a": nope, "the rest of the entry": 1}]}}',
    "more text follows": TEXT.encode() * 2,
    "not UTF-8": TEXT.encode("gbk"),
    "gzip archive": gzip.compress(TEXT.encode()),
    "zip archive": b"PK\x03\x04",
    "nested too deeply": b'{"log": {"entries": [' + b"[" * 100_000,
    "too many digits": b'{"log": ' + b"1" * 10_000 + b"}",
    "version 2 and this release reads up to 1": json.dumps(har(entry(), _hwlab={"version": 2})).encode(),
    "cut short, after 0 whole flows": b"500:4:type;4:http;",
    "too large": b"999999999999:4:type;",
}


@pytest.mark.parametrize(("cause", "data"), BROKEN.items(), ids=BROKEN)
def test_a_broken_file_is_refused_with_the_cause(tmp_path, cause, data):
    (path := tmp_path / "a.har").write_bytes(data)
    with pytest.raises(CaptureError, match=f"cannot read .*a.har: .*{cause}"):
        read_capture(path)


def test_an_entry_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(jsonstream, "MAX_VALUE_CHARS", 2**20)
    with pytest.raises(CaptureError, match="one entry is longer than 1,048,576"):
        read_capture(save(tmp_path, entry(response_body="x" * 2**22)))


def file_with_an_entry_of(folder, length, filler="x", around=""):
    start = json.dumps(entry(), indent=1).replace("\n", "\r\n")[:-1] + ',"_pad":"'
    text = start + filler * (length - len(start) - 2) + '"}'
    (path := folder / "a.har").write_bytes(f'{{"log":{{"entries":[{around}{text}{around}]}}}}'.encode())
    return path


@pytest.mark.parametrize("block", [1, 7, 999, 1000, 1001, 2**20])
@pytest.mark.parametrize("filler", ["x", "串"])
@pytest.mark.parametrize("spaces", [0, 3, 5000])
def test_the_limit_on_an_entry_is_exact(tmp_path, monkeypatch, block, filler, spaces):
    monkeypatch.setattr(jsonstream, "_READ_CHARS", block)
    monkeypatch.setattr(jsonstream, "MAX_VALUE_CHARS", 1000)
    assert len(read_capture(file_with_an_entry_of(tmp_path, 1000, filler, " " * spaces)).exchanges) == 1
    with pytest.raises(CaptureError, match="one entry is longer than 1,000 characters"):
        read_capture(file_with_an_entry_of(tmp_path, 1001, filler, " " * spaces))


def test_the_limits_on_reading_admit_any_recorded_file(tmp_path):
    assert jsonstream.MAX_VALUE_CHARS >= MAX_FILE_BYTES
    smallest = Entry(1, 0, 0, "A", "http://a/", Message(), 0, Message(), GateInfo(GateOutcome("local")))
    with closing(HarFile(path := tmp_path / "a.har")) as file:
        empty = path.stat().st_size
        file.add(smallest)
    assert (path.stat().st_size - empty) * MAX_ENTRIES >= MAX_FILE_BYTES


def test_redact_writes_no_entry_that_could_not_be_read(tmp_path, monkeypatch):
    monkeypatch.setattr(jsonstream, "MAX_VALUE_CHARS", 2000)
    source = save(tmp_path, entry(response_body={"token": [1] * 200}))
    with pytest.raises(CaptureError, match="entry 1 would be longer than 2,000 characters once cleaned"):
        redact_file(source, tmp_path / "out.har")
    assert list(tmp_path.iterdir()) == [source]


STREAM, GZIP = ("Content-Type", "text/event-stream"), ("Content-Encoding", "gzip")
TOO_LARGE, CUT = "it is larger than 100 bytes", "it was cut short"
BODIES = {
    "at the limit": ([], b"x" * 100, True, b"x" * 100, ""),
    "past the limit": ([], b"x" * 101, True, None, TOO_LARGE),
    "cut at the limit": ([], b"x" * 100, False, None, CUT),
    "decoded to the limit": ([GZIP], gzip.compress(b"x" * 100, mtime=0), True, b"x" * 100, ""),
    "decoded past the limit": ([GZIP], gzip.compress(b"x" * 101, mtime=0), True, None, TOO_LARGE),
    "an event ends past the limit": ([STREAM], b"a\n\n" + b"x" * 96 + b"\n\n", True, b"a\n\n", TOO_LARGE),
    "the last event has no end": ([STREAM], b"a\n\nb\n", True, b"a\n\n", CUT),
}


@pytest.mark.parametrize(("headers", "data", "whole", "body", "missing_reason"), BODIES.values(), ids=BODIES)
def test_a_body_that_is_not_whole_says_why(headers, data, whole, body, missing_reason):
    message = with_decoded_body(Message(headers, size=len(data)), data, whole=whole, limit=100)
    assert (message.body, message.missing_reason) == (body, missing_reason)


def test_entries_are_put_in_order_of_time(tmp_path):
    exchanges = read_capture(save(tmp_path, entry(**at(2)), entry(**at(1)), entry(**at(1)))).exchanges
    assert [exchange.entry.number for exchange in exchanges] == [2, 3, 1]


def test_the_site_is_the_host_that_looks_like_the_edge(tmp_path):
    path = save(tmp_path, *[entry(url="https://idp.test/a")] * 3, entry(url="/auth/session"))
    assert [exchange.origin for exchange in read_capture(path).exchanges] == [SITE]
    assert len(read_capture(path, host="https://IDP.test/").exchanges) == 3
    with pytest.raises(
        CaptureError, match=r"no request to lab\.test; its hosts are: idp\.test, lab\.test:19666"
    ):
        read_capture(path, host="lab.test")


def test_all_that_the_edge_recorded_is_the_site(tmp_path):
    path = save(tmp_path, entry(**gate_info()), entry(url="http://10.0.0.1/health", **gate_info("local")))
    assert len(read_capture(path).exchanges) == 2


def flow_file(folder, *saved):
    with (path := folder / "a.mitm").open("ab") as file:
        for flow in saved:
            io.FlowWriter(file).add(flow)
    return path


@pytest.mark.parametrize("coding", ["gzip", "deflate", "br", "zstd"])
def test_flow_files_are_read_and_a_bad_flow_stops_nothing(tmp_path, coding):
    compressed = tflow.tflow(resp=True)
    compressed.response.encode(coding)
    path = flow_file(tmp_path, tflow.tflow(err=True), tflow.ttcpflow())
    path.write_bytes(path.read_bytes() + b"22:7:version;3:999#0:,0:,}")
    capture = read_capture(flow_file(tmp_path, compressed), bodies=True)
    assert [(exchange.skip_reason, exchange.entry.response.body) for exchange in capture.exchanges] == [
        ("no answer was recorded", b""),
        ("", b"message"),
    ]
    assert [each.reason for each in capture.unusable] == [
        "not an HTTP flow",
        "a broken entry: a newer mitmproxy saved it; upgrade mitmproxy",
    ]


def test_the_limit_on_a_flow_is_exact(tmp_path, monkeypatch):
    size = (path := flow_file(tmp_path, tflow.tflow(resp=True))).stat().st_size
    monkeypatch.setattr(flows, "MAX_FLOW_BYTES", size)
    assert len(read_capture(path).exchanges) == 1
    monkeypatch.setattr(flows, "MAX_FLOW_BYTES", size - 1)
    with pytest.raises(CaptureError, match=f"too large, over {size - 1:,} bytes"):
        read_capture(path)


def test_without_mitmproxy_a_flow_file_says_what_to_install(tmp_path, monkeypatch):
    path = flow_file(tmp_path, tflow.tflow())
    monkeypatch.setitem(sys.modules, "mitmproxy.io", None)
    with pytest.raises(CaptureError, match=r"pip install 'hwlab-edge\[mitm\]'"):
        read_capture(path)


POLICY = load_policy(SHIPPED_POLICY)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=12),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["name", "value", "text"]), inner)
    ),
    max_leaves=5,
)


def places(value):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(item, dict | list):
            yield from places(item)


@settings(max_examples=300)
@given(st.data())
def test_whatever_an_entry_holds_it_is_counted_once(tmp_path_factory, data):
    raw = entry(
        "POST",
        headers={"Cookie": "hwlab_session=a"},
        request_body={"a": 1},
        response_body=b"x",
        time=1,
        **at(0),
        **gate_info(),
    )
    for _ in range(data.draw(st.integers(1, 3))):
        holder, key = data.draw(st.sampled_from(list(places(raw))))
        holder[key] = data.draw(VALUES)
    path = save(tmp_path_factory.getbasetemp(), raw, entry(**gate_info()))
    report = replay_offline(read_capture(path), POLICY)
    assert report.same + report.different + report.skipped == json.loads(as_json(report))["entries"] == 2
    assert as_text(report).replace("\n", "").isprintable()
    assert as_junit(report).isascii()
    done = redact_file(path, path)
    assert done.entries + len(done.broken) == 2


def test_a_file_truncated_anywhere_is_refused(tmp_path):
    data, path = TEXT.encode(), tmp_path / "a.har"
    for size in range(1, len(data)):
        path.write_bytes(data[:size])
        with pytest.raises(CaptureError, match="cut short"):
            read_capture(path)
