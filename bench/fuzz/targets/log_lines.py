"""A request's target, user name and user agent, one on each line, logged as each server logs them.

Every format reads back as that request: no text that a client chooses hides its line or changes a field.
"""

import json
import re
from urllib.parse import unquote_to_bytes

from bench.fuzz.inputs import saved
from edge.traffic.formats.access_log import read_log
from edge.traffic.formats.log_lines import LogLine
from edge.traffic.formats.source import Kind, Source

SEEDS = [b"/v1/a?key=b\nalice\ncurl/8.5", '/文件/a"b\\c%20\nAda L\nMozilla/5.0 (X11; "a")'.encode(), b"/\n\n"]
WORDS = [
    *('"', "\\", "\\x22", "\\n", " - ", " [", "] ", '] "', " [a] ", "%", "?", "#", "\t", "\x7f", "\x85"),
    *("\u2028", "\ufeff", "\udcff", '"GET /x HTTP/1.1" 404 0', "ustar ", "ms", "{", "}", '"request_'),
    "a" * 50,
]
_CLIENT, _HOST, _STARTED = "192.0.2.7", "lab.example", 1780300800


def check(data: bytes) -> bool:
    target, user, agent = [*data.split(b"\n"), b"", b""][:3]
    if not re.fullmatch(rb"/[^\x00-\x20]*", target):
        return False
    for name, text in lines_of(target, user, agent).items():
        source = Source(saved(text.encode() + b"\n"))
        [(_, line)] = read_log(source)
        assert source.kind is Kind.LOG and isinstance(line, LogLine), (
            f"{name}: {text} is {source.kind}, {line}"
        )
        assert (line.method, line.status, line.client, line.started) == ("PUT", 201, _CLIENT, _STARTED), line
        assert line.host == (_HOST if name in ("apache", "caddy", "traefik") else ""), f"{name}: {line}"
        path = target.partition(b"?")[0]
        path = path if name in ("nginx", "apache") else path.decode(errors="replace").encode()
        assert unquote_to_bytes(line.path) == unquote_to_bytes(path), f"{name}: {text} gives {line}"
        assert user == b"-" or bool(line.user) == bool(user), f"{name}: {text} gives {line}"
    return True


def lines_of(target: bytes, user: bytes, agent: bytes) -> dict[str, str]:
    layout = '{} - {} [01/Jun/2026:10:00:00 +0200] "PUT {} HTTP/1.1" 201 5 "-" "{}"'
    uri, name, program = (each.decode(errors="replace") for each in (target, user, agent))
    time = "2026-06-01T08:00:00Z"
    request = {"client_ip": _CLIENT, "method": "PUT", "host": _HOST, "uri": uri}
    headers = {"User-Agent": [program], "Origin": ["https://a.example"], "Content-Length": ["5"]}
    records = {
        "edge": {"time": time, "method": "PUT", "path": uri.partition("?")[0], "status": 201, "route": "a"}
        | {"verdict": "forward", "code": None, "actorId": name or None, "roles": ["user"], "client": _CLIENT},
        "caddy": {"ts": _STARTED + 1, "logger": "http.log.access", "request": request | {"headers": headers}}
        | {"user_id": name, "duration": 1, "bytes_read": 5, "status": 201},
        "traefik": {"ClientHost": _CLIENT, "ClientUsername": name or "-", "DownstreamStatus": 201}
        | {"RequestAddr": _HOST, "RequestMethod": "PUT", "RequestPath": uri, "RequestContentSize": 5}
        | {"StartUTC": time, "request_User-Agent": program},
    }
    return {
        "nginx": layout.format(_CLIENT, *map(_nginx, (user or b"-", target, agent))),
        "apache": layout.format(f"{_HOST} {_CLIENT}", *map(_apache, (user or b"-", target, agent))),
        **{key: json.dumps(record, ensure_ascii=False) for key, record in records.items()},
    }


def _nginx(value: bytes) -> str:
    return "".join(chr(b) if 0x20 <= b < 0x7F and b not in b'"\\' else f"\\x{b:02X}" for b in value)


def _apache(value: bytes) -> str:
    named = dict(zip(b'"\\\b\r\t\v', '"\\brtv', strict=True))
    return "".join(
        f"\\{named[b]}" if b in named else chr(b) if 0x20 <= b < 0x7F else f"\\x{b:02x}" for b in value
    )
