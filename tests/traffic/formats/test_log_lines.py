import json
from urllib.parse import unquote_to_bytes

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge.traffic.formats.entries import GateOutcome
from edge.traffic.formats.log_lines import NO_PATH, NOT_A_REQUEST, LogLine, parse_line
from tests.traffic.captures import START
from tests.traffic.logs import CLIENT, caddy, combined, own, traefik

TIME = "[01/Jun/2026:08:00:00 +0800]"
GET = f'{TIME} "GET /a?token=1 HTTP/1.1" 200'
INGRESS = '"-" "curl/8" 81 0.004 [default-web-80] [] 10.1.0.9:8080 12 0.004 200 5f1e'
# The line, then its client, host and user.
SHAPES = {
    "common": (f"{CLIENT} - - {GET} -", CLIENT, "", ""),
    "vhost_combined": (f'Lab.test:443 {CLIENT} - ada {GET} 5 "-" "-"', CLIENT, "lab.test:443", "ada"),
    "ingress-nginx": (f"{CLIENT} - - {GET} 12 {INGRESS}", CLIENT, "", ""),
    "IPv6": (f"2001:db8::1 - - {GET} 5", "2001:db8::1", "", ""),
    "a user with a space": (f"{CLIENT} - Ada L {GET} 5", CLIENT, "", "Ada L"),
    "Apache's empty user": (f'{CLIENT} - "" {GET} 5', CLIENT, "", ""),
    "identd": (f"{CLIENT} root ada {GET} 5", CLIENT, "", "ada"),
    "docker compose's prefix": (f"web-1  | {CLIENT} - - {GET} 5", CLIENT, "", ""),
    "an ISO time": (f'{CLIENT} - - [2026-06-01T00:00:00+00:00] "GET /a HTTP/2.0" 200 5', CLIENT, "", ""),
    "a forged agent": (f'{CLIENT} - - {GET} 5 "-" "{TIME} \\"PUT /b HTTP/1.1\\" 500 1"', CLIENT, "", ""),
    "absolute form": (combined("GET http://me:pw@lab.test/a?x"), CLIENT, "lab.test", ""),
    "Caddy": (caddy("GET /a?b", at=2, duration=2, user_id="ada"), CLIENT, "lab.test", "ada"),
    "Caddy in milliseconds": (caddy("GET /a", ts=START.timestamp() * 1000), CLIENT, "lab.test", ""),
    "Traefik behind a proxy": (
        traefik("GET /a?b", at=0, client=f"1.1.1.1, {CLIENT}"),
        CLIENT,
        "lab.test",
        "",
    ),
    "a status as text": (traefik("GET /a", "200", at=0), CLIENT, "lab.test", ""),
    "the edge": (own("GET /a", at=2, durationMs=2000, role="user"), CLIENT, "", "usr_user"),
}


@pytest.mark.parametrize(("text", "client", "host", "user"), SHAPES.values(), ids=SHAPES)
def test_each_shape_gives_the_same_request(text, client, host, user):
    assert parse_line(text)[:7] == ("GET", "/a", 200, START.timestamp(), client, host, user)


SKIPPED = {
    "a TLS handshake": (f'{CLIENT} - - {TIME} "\\x16\\x03\\x01\\x02" 400 157 "-" "-"', NOT_A_REQUEST),
    "an idle connection": (f'{CLIENT} - - {TIME} "-" 408 -', NOT_A_REQUEST),
    "a cut line and the next": (combined()[:55] + combined("PUT /b"), NOT_A_REQUEST),
    "nginx's error": ('2026/06/01 [error] 7#7: open() failed, request: "GET /a HTTP/1.1"', NOT_A_REQUEST),
    "Caddy's error": (caddy(status=502, logger="http.log.error.log0"), NOT_A_REQUEST),
    "the edge's first line": ('{"event": "listening"}', NOT_A_REQUEST),
    "a head that the edge could not parse": (own(method=None, path=None), NOT_A_REQUEST),
    "a status that is no number": (traefik(status="OK"), NOT_A_REQUEST),
    "Apache's own check": (combined("OPTIONS *"), NO_PATH),
    "a tunnel": (caddy("CONNECT lab.test:443"), NO_PATH),
}


@pytest.mark.parametrize(("text", "reason"), SKIPPED.values(), ids=SKIPPED)
def test_a_line_that_is_no_request_gives_the_reason(text, reason):
    assert parse_line(text) == reason


@pytest.mark.parametrize(
    ("text", "login"),
    [
        (combined(), "unknown"),
        (combined(user="ada"), "present"),
        (caddy(headers={"User-Agent": "curl"}), "none"),
        (caddy("GET /a?q=token"), "none"),
        (caddy("GET /a?access_token=1"), "unknown"),
        (caddy(headers={"Private-Token": "1"}), "unknown"),
        (caddy(headers={"Cookie": "REDACTED"}), "present"),
        (caddy().replace(', "headers": {}', ""), "unknown"),
        (traefik(request_Accept="*/*"), "unknown"),
        (traefik(request_Authorization="REDACTED"), "present"),
        (own(), "unknown"),
        (own(role="user"), "present"),
    ],
)
def test_no_login_is_claimed_only_where_the_log_would_show_one(text, login):
    assert parse_line(text).login == login


def test_the_edges_verdict_is_what_the_gate_decided_and_not_what_the_client_got():
    assert parse_line(own(status=302, code="unauthenticated")).outcome[:3] == (
        "refuse",
        401,
        "unauthenticated",
    )
    failed = own(status=504, code="upstream_timeout", verdict="forward", route="open")
    assert parse_line(failed).outcome == GateOutcome("forward", route="open")


def as_nginx(data):
    return "".join(chr(b) if 32 < b < 127 and b not in b'"\\' else f"\\x{b:02X}" for b in data)


def as_apache(data):
    named = {34: '\\"', 92: "\\\\", 9: "\\t", 10: "\\n", 13: "\\r", 8: "\\b", 11: "\\v"}
    return "".join(named.get(b) or (chr(b) if 32 < b < 127 else f"\\x{b:02x}") for b in data)


PATHS = st.lists(st.sampled_from([b"\\", b'"', b"x22", b"/", b"]"]) | st.binary(max_size=2)).map(
    lambda parts: b"/" + b"".join(parts).translate(None, b"?%")
)


@settings(max_examples=300)
@given(PATHS, st.binary(), st.binary(), st.integers(100, 599), st.sampled_from([as_nginx, as_apache]))
def test_any_bytes_of_a_path_survive_the_escapes(path, query, agent, status, escape):
    line = parse_line(combined(f"PUT {escape(path)}?{escape(query)}", status, tail=f' "-" "{escape(agent)}"'))
    assert (line.method, unquote_to_bytes(line.path), line.status) == ("PUT", path, status)
    assert line.path.isascii() and line.path.isprintable()


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=2), inner, max_size=2),
    max_leaves=3,
)
FULL_LINES = [
    caddy(headers={"Origin": "http://a", "Content-Length": "1"}, duration=1, bytes_read=1),
    traefik(request_Origin="http://a", RequestContentSize=1),
    own(role="user", durationMs=1, websocket="declined"),
]


def places(fields):
    for name, value in fields.items():
        yield fields, name
        if isinstance(value, dict):
            yield from places(value)


@settings(max_examples=1000)
@given(st.data())
def test_whatever_a_field_holds_the_line_is_a_sound_request_or_is_skipped(data):
    fields = json.loads(data.draw(st.sampled_from(FULL_LINES)))
    holder, name = data.draw(st.sampled_from(list(places(fields))))
    holder[name] = data.draw(VALUES)
    if isinstance(line := parse_line(json.dumps(fields)), LogLine):
        texts = (line.method, line.path, line.client, line.host, line.user, *(line.roles or ()))
        assert {type(text) for text in (*texts, *(value for _, value in line.headers))} == {str}
        assert line.path.startswith("/") and 0 <= line.status < 1000 and line.size >= 0
    else:
        assert line in (NOT_A_REQUEST, NO_PATH)
