import base64
import gzip
import json
import re
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.traffic.redact import masker
from edge.traffic.redact.file import redact_file
from edge.traffic.redact.redactor import Redactor
from edge.traffic.replay.capture import read_capture
from tests.traffic.captures import entry, gate_info, leaks, name_value_list, save, saved_entries

SECRET = "Zq8Xw3Kp7Lm2Vn9Rt4Yb6Hd1"
KEY = f"hwl_live_{SECRET}"
JWT = f"eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJhIn0.{SECRET}"
PASSWORD = 'corr3ct "horse" & 电池 staple'
FORM = {"Content-Type": "application/x-www-form-urlencoded"}


def b64(data):
    return base64.b64encode(data if isinstance(data, bytes) else data.encode()).decode()


def with_fields(side, **fields):
    raw = entry("POST")
    raw[side] |= fields
    return raw


def typed(media_type, body):
    return entry(response_body=body, response_headers={"Content-Type": media_type})


PLANTED = {
    "login cookie": entry(headers={"Cookie": f"a=b; hwlab_session={SECRET}"}),
    "another app's cookie": entry(headers={"cookie": f'x={{"a":"{SECRET}"}}; y="'}),
    "nameless cookie": entry(headers={"Cookie": f"{SECRET}=="}),
    "Set-Cookie": entry(response_headers={"Set-Cookie": f"a=1\nb={SECRET}; Path=/"}),
    "Set-Cookie joined by commas": entry(response_headers={"Set-Cookie": f"a=1; Path=/, b={SECRET}; Secure"}),
    "bearer": entry(headers={"authorization": f"bearer {SECRET}"}),
    "basic": entry(headers={"Proxy-Authorization": f"Basic {b64('user:' + SECRET)}"}),
    "key header": entry(headers={"X_Api_Key": SECRET}),
    "key in any header": entry(headers={"X-Debug": f"using {KEY}"}),
    "key in the path": entry(url=f"/v1/{KEY}/x"),
    "key as a query name": entry(url=f"/v1?{KEY}"),
    "key in the query": entry(url=f"/v1?a=1&q={KEY.replace('_', '%5F')}"),
    "named in the query": entry(url=f"/v1?%61pi_key={SECRET}"),
    "user in the URL": entry(url=f"http://me:{SECRET}@lab.test/"),
    "fragment": entry(url=f"/#access_token={SECRET}"),
    "OIDC code": entry(url=f"/auth/oidc/callback?code={SECRET}&iss=a"),
    "OIDC state in Location": entry(response_headers={"Location": f"https://idp.test/a?x=1&state={SECRET}"}),
    "OIDC code in Referer": entry(headers={"Referer": f"http://lab.test/cb?code={SECRET}"}),
    "OIDC code in a nested URL": entry(url="/login?to=" + quote(f"/a?b={quote(f'/cb?code={SECRET}')}")),
    "OIDC state in a page's link": typed("text/html", f'<a href="/a?b=1&amp;state={SECRET}">go</a>'),
    "OIDC code in a page's form": typed("text/html", f'<input value="{SECRET}" type=hidden name=code>'),
    "OIDC code in JSON": entry("POST", request_body={"code": SECRET}),
    "form password": entry("POST", headers=FORM, request_body=f"username=a&password={quote(PASSWORD)}"),
    "JSON password": entry("POST", request_body={"user": {"newPassword": PASSWORD}}),
    "JSON sent as a form": entry("POST", headers=FORM, request_body=json.dumps({"password": SECRET})),
    "JSON with escaped names": entry("POST", request_body=f'{{"pa\\u0073sword": "{SECRET}"}}'),
    "JSON with a repeated name": entry("POST", request_body=f'{{"password": "{SECRET}", "password": ""}}'),
    "JSON that is truncated": entry("POST", request_body=f'{{"a": 1, "password": "{SECRET}'),
    "JSON inside JSON": entry(response_body={"stdout": "got " + json.dumps({"client_secret": SECRET})}),
    "JSON that is too deep": entry(response_body="[" * 5000 + f'"{KEY}"' + "]" * 5000),
    "a name and a value": entry(response_body={"env": [{"name": "DB_PASSWORD", "value": SECRET}]}),
    "multipart password": entry(
        "POST",
        headers={"Content-Type": "multipart/form-data; boundary=b"},
        request_body=f'--b\r\nContent-Disposition: form-data; name="password"\r\n\r\n{SECRET}\r\n--b--\r\n',
    ),
    "XML password": typed("text/xml", f"<a><password>{SECRET}</password></a>"),
    "API-key response": entry(
        url="/v1/api-keys", response_body={"keys": [{"id": "key_1", "plaintext": SECRET}]}
    ),
    "API-key response as text": entry(url="/v1/api-keys/default", response_body=SECRET),
    "agent prints its key": entry(response_body={"stdoutSummary": f"HOME=/w\nKEY={KEY}\n"}),
    "agent prints a token": entry(response_body={"stdoutSummary": f"export GH_TOKEN={SECRET}\n"}),
    "agent prints a command": entry(response_body={"command": f"curl -H 'Authorization: Bearer {SECRET}' x"}),
    "agent prints a URL": entry(response_body={"command": f"git clone https://me:{SECRET}@git.test/a"}),
    "agent prints a private key": entry(
        response_body=f"-----BEGIN PRIVATE KEY-----\n{SECRET}\n-----END PRIVATE KEY-----"
    ),
    "a prompt in Chinese": entry("POST", request_body={"message": f"板子的密码：{SECRET}，请登录"}),
    "JWT": entry(response_body=f"token is {JWT}."),
    "stream": typed("text/event-stream", f'id: 1\ndata: {{"a": "\\u0068{KEY[1:]}"}}\n\n'),
    **{
        f"a record of {kind}": typed(kind, f'{start}{{"credentials": {{"v": "{SECRET}"}}}}\n' * 2)
        for kind, start in [
            ("application/x-ndjson", ""),
            ("application/stream+json", ""),
            ("application/json-seq", "\x1e"),
        ]
    },
    "base64 body": entry(response_body=KEY.encode()),
    "gzip body": entry(
        response_body=gzip.compress(KEY.encode()), response_headers={"Content-Encoding": "gzip"}
    ),
    "gzip file": typed("application/gzip", gzip.compress(KEY.encode())),
    "gzip that claims to be a picture": typed("image/png", gzip.compress(KEY.encode())),
    "UTF-16": typed("text/plain; charset=utf-16", KEY.encode("utf-16")),
    "UTF-16 unannounced": entry(response_body=KEY.encode("utf-16-le")),
    "picture": typed("image/png", b"\x89PNG\0" + KEY.encode()),
    "base64 in JSON": entry(response_body={"file": b64(f"x={KEY}")}),
    "base64 after a word": entry(response_body={"file": "/tmp/" + b64(f"x={KEY}")}),
    "base64 of binary": entry(response_body={"file": b64(b"\xff\x00" + KEY.encode())}),
    "base64 in lines": entry(response_body=base64.encodebytes(b"x" * 50 + KEY.encode()).decode()),
    "gzip in base64 in JSON": entry(response_body={"file": b64(gzip.compress(KEY.encode()))}),
    "hex": entry(response_body=KEY.encode().hex()),
    "echoed cookie": entry(
        headers={"Cookie": f"hwlab_session={SECRET}"}, response_body=f"bad login{SECRET}!"
    ),
    "echoed password": entry(
        "POST", request_body={"password": PASSWORD}, response_body={"error": f"not {PASSWORD}"}
    ),
    "echoed in base64": entry(headers={"X-Api-Key": SECRET}, response_body=b64(f"k:{SECRET}")),
    "named only later": entry(url=f"/a/{SECRET}", response_body={"a": SECRET, "token": SECRET}),
    "HAR cookies": with_fields("request", cookies=name_value_list({"a": SECRET})),
    "HAR response cookies": with_fields("response", cookies=name_value_list({"a": SECRET})),
    "HAR queryString": with_fields("request", queryString=name_value_list({"code": SECRET})),
    "HAR params": with_fields("request", postData={"params": name_value_list({"password": PASSWORD})}),
    "HAR redirectURL": with_fields("response", redirectURL=f"/?code={SECRET}", statusText=KEY),
    "HAR comment": entry(comment=SECRET),
    "pseudo-header": entry(headers={":path": f"/cb?code={SECRET}"}),
    "vendor fields": entry(_initiator={"url": f"/?x={SECRET}"}, _webSocketMessages=[{"data": SECRET}]),
}


@pytest.mark.parametrize("raw", PLANTED.values(), ids=PLANTED)
def test_a_planted_secret_is_removed(tmp_path, raw):
    path = save(tmp_path, raw, pages=[{"title": "A page"}])
    assert leaks(path, [SECRET, PASSWORD]), "the search must be able to find it"
    assert redact_file(path, path).entries == 1
    assert not leaks(path, [SECRET, PASSWORD])


def test_a_secret_is_removed_from_entries_before_and_after_the_one_that_names_it(tmp_path):
    bare = entry(response_body={"note": f"a{SECRET}z and {PASSWORD}"})
    named = entry(
        "POST",
        request_body={"password": PASSWORD},
        response_headers={"Set-Cookie": f"hwlab_session={SECRET}"},
    )
    path = save(tmp_path, bare, named, bare, pages=[{"title": f"/?code={SECRET}"}])
    redact_file(path, path)
    assert not leaks(path, [SECRET, PASSWORD])


ORDINARY = [
    entry(
        url="/?session=ses_0123456789abcdef01234567&q=a%2Fb+c",
        headers={"Referer": "/?session=ses_0123456789ab"},
    ),
    entry(response_body={"error": {"code": "workspace_revision_conflict"}, "freshness": {"state": "fresh"}}),
    entry(
        response_body={"usage": {"inputTokens": 12, "tokenCount": 3}, "passwordLogin": True, "secret": None}
    ),
    entry(
        response_body='{\n  "text": "Basic configuration: token = next(tokens); 100% done",\n  "n": 1.50\n}'
    ),
    entry(
        response_body={
            "traceId": "trc_0123456789abcdef01234567",
            "path": "/work/src/drivers/uart/stm32f1xx_hal.c",
        }
    ),
    entry(
        headers={"Cookie": "last=/v1/agent/sessions; lang=completed"},
        url="/v1/agent/sessions",
        response_body="completed",
    ),
    typed("image/png", b"\x89PNG\r\n\x1a\n\0\0"),
]


@pytest.mark.parametrize("raw", ORDINARY)
def test_ordinary_traffic_keeps_its_bytes(tmp_path, raw):
    (before,) = read_capture(path := save(tmp_path, raw), bodies=True).exchanges
    redact_file(path, path)
    (after,) = read_capture(path, bodies=True).exchanges
    assert (after.target, after.entry.response) == (before.target, before.entry.response)
    assert after.entry.request.header("referer") == before.entry.request.header("referer")


def test_masks_tell_callers_apart_but_not_passwords(tmp_path):
    credentials = [
        entry("POST", headers={"Cookie": f"hwlab_session={x}"}, request_body={"password": x * 2})
        for x in "aba"
    ]
    redact_file(path := save(tmp_path, *credentials), path)
    first, second, third = (each["request"] for each in saved_entries(path))
    assert first["cookies"] == third["cookies"] != second["cookies"]
    assert first["postData"]["text"] == second["postData"]["text"] == '{"password":"REDACTED"}'


def test_an_anonymous_client_cannot_get_words_masked_in_other_entries(tmp_path):
    anonymous = entry("POST", "/auth/login", 401, request_body={"password": "completed"}, **gate_info())
    redact_file(path := save(tmp_path, anonymous, entry(response_body="completed")), path)
    assert saved_entries(path)[1]["response"]["content"]["text"] == "completed"


def test_redacting_twice_changes_nothing(tmp_path):
    redact_file(path := save(tmp_path, *PLANTED.values()), path)
    once = path.read_text("utf-8")
    assert redact_file(path, path).secrets == 0
    assert re.findall(r"REDACTED[\w-]*", path.read_text("utf-8")) == re.findall(r"REDACTED[\w-]*", once)


LAYERS = [
    lambda text: json.dumps({"a": [text]}),
    lambda text: json.dumps(text),
    lambda text: "to=" + quote(text, safe=""),
    lambda text: f"before {text} after",
    lambda text: b64(gzip.compress(text.encode(), mtime=0)),
    b64,
]


@given(st.text(max_size=20), st.text(max_size=20), st.lists(st.sampled_from(LAYERS), max_size=5))
def test_a_key_is_found_under_any_layers(tmp_path_factory, before, after, layers):
    text = before + KEY + after
    for wrap in layers:
        text = wrap(text)
    redacted = Redactor().redact_text(text)
    assert "REDACTED" in redacted
    (path := tmp_path_factory.getbasetemp() / "cleaned.txt").write_text(redacted, "utf-8")
    assert not leaks(path, [SECRET])


def test_the_decompression_limit_covers_all_gzip_data_in_an_entry():
    pieces = [b64(gzip.compress(f"{number}. ".encode() * 200_000)) for number in range(3)]
    redactor = Redactor()
    assert redactor.redact_text(" ".join(pieces)) == f"{pieces[0]} REDACTED REDACTED"
    assert redactor.redact_text(pieces[1]) == pieces[1]


def test_past_the_limit_the_oldest_secret_is_forgotten(monkeypatch):
    monkeypatch.setattr(masker, "MAX_TOKENS", 3)
    tokens = [f"{number}{SECRET}" for number in range(4)]
    redactor = Redactor(known=tokens)
    assert [redactor.redact_text(token) == token for token in tokens] == [True, False, False, False]
