import base64
import gzip
import json
import re
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.traffic.redact import secrets
from edge.traffic.redact.file import redact_file
from edge.traffic.redact.redactor import Cleaner
from edge.traffic.replay.capture import read_capture
from tests.traffic.captures import entry, leaks, listed, ruled, save, saved_entries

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
    return entry(answer=body, answer_headers={"Content-Type": media_type})


PLANTED = {
    "login cookie": entry(headers={"Cookie": f"a=b; hwlab_session={SECRET}"}),
    "another app's cookie": entry(headers={"cookie": f'x={{"a":"{SECRET}"}}; y="'}),
    "nameless cookie": entry(headers={"Cookie": f"{SECRET}=="}),
    "Set-Cookie": entry(answer_headers={"Set-Cookie": f"a=1\nb={SECRET}; Path=/"}),
    "Set-Cookie joined by commas": entry(answer_headers={"Set-Cookie": f"a=1; Path=/, b={SECRET}; Secure"}),
    "bearer": entry(headers={"authorization": f"bearer {SECRET}"}),
    "basic": entry(headers={"Proxy-Authorization": f"Basic {b64('user:' + SECRET)}"}),
    "key header": entry(headers={"X_Api_Key": SECRET}),
    "key in any header": entry(headers={"X-Debug": f"using {KEY}"}),
    "key in the path": entry(url=f"/v1/{KEY}/x"),
    "key as a query name": entry(url=f"/v1?{KEY}"),
    "key in the query": entry(url=f"/v1?a=1&q={KEY.replace('_', '%5F')}"),
    "named in the query": entry(url=f"/v1?%61pi_key={SECRET}"),
    "user in the address": entry(url=f"http://me:{SECRET}@lab.test/"),
    "fragment": entry(url=f"/#access_token={SECRET}"),
    "OIDC code": entry(url=f"/auth/oidc/callback?code={SECRET}&iss=a"),
    "OIDC state in Location": entry(answer_headers={"Location": f"https://idp.test/a?x=1&state={SECRET}"}),
    "OIDC code in Referer": entry(headers={"Referer": f"http://lab.test/cb?code={SECRET}"}),
    "OIDC code in a nested address": entry(url="/login?to=" + quote(f"/a?b={quote(f'/cb?code={SECRET}')}")),
    "OIDC state in a page's link": typed("text/html", f'<a href="/a?b=1&amp;state={SECRET}">go</a>'),
    "OIDC code in a page's form": typed("text/html", f'<input value="{SECRET}" type=hidden name=code>'),
    "OIDC code in JSON": entry("POST", sent={"code": SECRET}),
    "form password": entry("POST", headers=FORM, sent=f"username=a&password={quote(PASSWORD)}"),
    "JSON password": entry("POST", sent={"user": {"newPassword": PASSWORD}}),
    "JSON sent as a form": entry("POST", headers=FORM, sent=json.dumps({"password": SECRET})),
    "JSON with escaped names": entry("POST", sent=f'{{"pa\\u0073sword": "{SECRET}"}}'),
    "JSON with a repeated name": entry("POST", sent=f'{{"password": "{SECRET}", "password": ""}}'),
    "JSON that is cut": entry("POST", sent=f'{{"a": 1, "password": "{SECRET}'),
    "JSON inside JSON": entry(answer={"stdout": "got " + json.dumps({"client_secret": SECRET})}),
    "JSON that is too deep": entry(answer="[" * 5000 + f'"{KEY}"' + "]" * 5000),
    "a name and a value": entry(answer={"env": [{"name": "DB_PASSWORD", "value": SECRET}]}),
    "multipart password": entry(
        "POST",
        headers={"Content-Type": "multipart/form-data; boundary=b"},
        sent=f'--b\r\nContent-Disposition: form-data; name="password"\r\n\r\n{SECRET}\r\n--b--\r\n',
    ),
    "XML password": typed("text/xml", f"<a><password>{SECRET}</password></a>"),
    "API-key answer": entry(url="/v1/api-keys", answer={"keys": [{"id": "key_1", "plaintext": SECRET}]}),
    "API-key answer as text": entry(url="/v1/api-keys/default", answer=SECRET),
    "agent prints its key": entry(answer={"stdoutSummary": f"HOME=/w\nKEY={KEY}\n"}),
    "agent prints a token": entry(answer={"stdoutSummary": f"export GH_TOKEN={SECRET}\n"}),
    "agent prints a command": entry(answer={"command": f"curl -H 'Authorization: Bearer {SECRET}' x"}),
    "agent prints an address": entry(answer={"command": f"git clone https://me:{SECRET}@git.test/a"}),
    "agent prints a private key": entry(
        answer=f"-----BEGIN PRIVATE KEY-----\n{SECRET}\n-----END PRIVATE KEY-----"
    ),
    "a prompt in Chinese": entry("POST", sent={"message": f"板子的密码：{SECRET}，请登录"}),
    "JWT": entry(answer=f"token is {JWT}."),
    "stream": typed("text/event-stream", f'id: 1\ndata: {{"a": "\\u0068{KEY[1:]}"}}\n\n'),
    **{
        f"a record of {kind}": typed(kind, f'{start}{{"credentials": {{"v": "{SECRET}"}}}}\n' * 2)
        for kind, start in [
            ("application/x-ndjson", ""),
            ("application/stream+json", ""),
            ("application/json-seq", "\x1e"),
        ]
    },
    "base64 body": entry(answer=KEY.encode()),
    "gzip body": entry(answer=gzip.compress(KEY.encode()), answer_headers={"Content-Encoding": "gzip"}),
    "gzip file": typed("application/gzip", gzip.compress(KEY.encode())),
    "gzip that claims to be a picture": typed("image/png", gzip.compress(KEY.encode())),
    "UTF-16": typed("text/plain; charset=utf-16", KEY.encode("utf-16")),
    "UTF-16 unannounced": entry(answer=KEY.encode("utf-16-le")),
    "picture": typed("image/png", b"\x89PNG\0" + KEY.encode()),
    "base64 in JSON": entry(answer={"file": b64(f"x={KEY}")}),
    "base64 after a word": entry(answer={"file": "/tmp/" + b64(f"x={KEY}")}),
    "base64 of binary": entry(answer={"file": b64(b"\xff\x00" + KEY.encode())}),
    "base64 in lines": entry(answer=base64.encodebytes(b"x" * 50 + KEY.encode()).decode()),
    "gzip in base64 in JSON": entry(answer={"file": b64(gzip.compress(KEY.encode()))}),
    "hex": entry(answer=KEY.encode().hex()),
    "echoed cookie": entry(headers={"Cookie": f"hwlab_session={SECRET}"}, answer=f"bad login{SECRET}!"),
    "echoed password": entry("POST", sent={"password": PASSWORD}, answer={"error": f"not {PASSWORD}"}),
    "echoed in base64": entry(headers={"X-Api-Key": SECRET}, answer=b64(f"k:{SECRET}")),
    "named only later": entry(url=f"/a/{SECRET}", answer={"a": SECRET, "token": SECRET}),
    "HAR cookies": with_fields("request", cookies=listed({"a": SECRET})),
    "HAR answer cookies": with_fields("response", cookies=listed({"a": SECRET})),
    "HAR queryString": with_fields("request", queryString=listed({"code": SECRET})),
    "HAR params": with_fields("request", postData={"params": listed({"password": PASSWORD})}),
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
    bare = entry(answer={"note": f"a{SECRET}z and {PASSWORD}"})
    named = entry(
        "POST", sent={"password": PASSWORD}, answer_headers={"Set-Cookie": f"hwlab_session={SECRET}"}
    )
    path = save(tmp_path, bare, named, bare, pages=[{"title": f"/?code={SECRET}"}])
    redact_file(path, path)
    assert not leaks(path, [SECRET, PASSWORD])


ORDINARY = [
    entry(
        url="/?session=ses_0123456789abcdef01234567&q=a%2Fb+c",
        headers={"Referer": "/?session=ses_0123456789ab"},
    ),
    entry(answer={"error": {"code": "workspace_revision_conflict"}, "freshness": {"state": "fresh"}}),
    entry(answer={"usage": {"inputTokens": 12, "tokenCount": 3}, "passwordLogin": True, "secret": None}),
    entry(answer='{\n  "text": "Basic configuration: token = next(tokens); 100% done",\n  "n": 1.50\n}'),
    entry(
        answer={"traceId": "trc_0123456789abcdef01234567", "path": "/work/src/drivers/uart/stm32f1xx_hal.c"}
    ),
    entry(
        headers={"Cookie": "last=/v1/agent/sessions; lang=completed"},
        url="/v1/agent/sessions",
        answer="completed",
    ),
    typed("image/png", b"\x89PNG\r\n\x1a\n\0\0"),
]


@pytest.mark.parametrize("raw", ORDINARY)
def test_ordinary_traffic_keeps_its_bytes(tmp_path, raw):
    (before,) = read_capture(path := save(tmp_path, raw), bodies=True).calls
    redact_file(path, path)
    (after,) = read_capture(path, bodies=True).calls
    assert (after.target, after.entry.answer) == (before.target, before.entry.answer)
    assert after.entry.request.header("referer") == before.entry.request.header("referer")


def test_masks_tell_callers_apart_but_not_passwords(tmp_path):
    logins = [
        entry("POST", headers={"Cookie": f"hwlab_session={x}"}, sent={"password": x * 2}) for x in "aba"
    ]
    redact_file(path := save(tmp_path, *logins), path)
    first, second, third = (each["request"] for each in saved_entries(path))
    assert first["cookies"] == third["cookies"] != second["cookies"]
    assert first["postData"]["text"] == second["postData"]["text"] == '{"password":"REDACTED"}'


def test_a_stranger_cannot_blot_words_out_of_other_entries(tmp_path):
    stranger = entry("POST", "/auth/login", 401, sent={"password": "completed"}, **ruled())
    redact_file(path := save(tmp_path, stranger, entry(answer="completed")), path)
    assert saved_entries(path)[1]["response"]["content"]["text"] == "completed"


def test_cleaning_twice_changes_nothing(tmp_path):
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
    cleaned = Cleaner().text(text)
    assert "REDACTED" in cleaned
    (path := tmp_path_factory.getbasetemp() / "cleaned.txt").write_text(cleaned, "utf-8")
    assert not leaks(path, [SECRET])


def test_an_entry_unpacks_only_so_much_however_many_pieces_it_has():
    pieces = [b64(gzip.compress(f"{number}. ".encode() * 200_000)) for number in range(3)]
    cleaner = Cleaner()
    assert cleaner.text(" ".join(pieces)) == f"{pieces[0]} REDACTED REDACTED"
    assert cleaner.text(pieces[1]) == pieces[1]


def test_past_the_limit_the_oldest_secret_is_forgotten(monkeypatch):
    monkeypatch.setattr(secrets, "MAX_TOKENS", 3)
    tokens = [f"{number}{SECRET}" for number in range(4)]
    cleaner = Cleaner(known=tokens)
    assert [cleaner.text(token) == token for token in tokens] == [True, False, False, False]
