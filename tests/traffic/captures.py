"""Building small captures for tests, and searching files for leaked secrets."""

import base64
import json
import re
import zlib
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import quote, quote_plus

from tests.edges import POLICY

SITE = "http://lab.test:19666"
START = datetime(2026, 6, 1, tzinfo=UTC)


def name_value_list(pairs):
    return [{"name": name, "value": value} for name, value in dict(pairs).items()]


def entry(
    method="GET",
    url="/open/a",
    status=200,
    *,
    headers=(),
    request_body=None,
    response_body="ok",
    response_headers=(),
    **more,
):
    """Build a HAR entry. A body is text, bytes or a value to write as JSON. `more` holds extra fields."""
    request = {
        "method": method,
        "url": SITE + url if url.startswith("/") else url,
        "headers": name_value_list(headers),
    }
    if request_body is not None:
        request["postData"] = _content(request_body)
    response = {
        "status": status,
        "headers": name_value_list(response_headers),
        "content": _content(response_body),
    }
    return {"request": request, "response": response, **more}


def _content(body):
    if isinstance(body, bytes):
        return {"encoding": "base64", "text": base64.b64encode(body).decode()}
    if isinstance(body, str):
        return {"text": body}
    return {"mimeType": "application/json", "text": json.dumps(body, ensure_ascii=False)}


def gate_info(verdict="forward", status=None, code=None, *, role=None, **more):
    """Return the `_hwlab` field that the edge's recorder adds to an entry."""
    caller = {"role": role, "actorId": role and f"usr_{role}", "checked": role is not None}
    return {"_hwlab": {"verdict": verdict, "status": status, "code": code, **caller, **more}}


def at(seconds):
    return {"startedDateTime": (START + timedelta(seconds=seconds)).isoformat()}


def har(*entries, creator="test", **log):
    return {
        "log": {"version": "1.2", "creator": {"name": creator, "version": "1"}, **log, "entries": entries}
    }


def save(folder, *entries, **more):
    path = Path(folder) / "capture.har"
    path.write_text(
        json.dumps(har(*entries, **more), indent=1, ensure_ascii=False), "utf-8", "backslashreplace"
    )
    return path


def save_policy(folder, *replacements):
    text = POLICY
    for old, new in replacements:
        assert old in text
        text = text.replace(old, new)
    (path := Path(folder) / "candidate.yaml").write_text(text)
    return path


def saved_entries(path):
    return json.loads(path.read_bytes())["log"]["entries"]


def leaks(path, secrets):
    """Return the secrets that leaked: 12 consecutive characters are in the file, in any common encoding."""
    data = path.read_bytes()
    haystack = b"\n".join(_layers(data, 4))
    return [secret for secret in secrets if any(piece in haystack for piece in _spellings(secret))]


def _spellings(secret):
    secret = secret.removeprefix("hwl_live_")
    for part in {secret[at : at + 12] for at in range(max(1, len(secret) - 11))}:
        raw = part.encode()
        texts = (part, quote(part, safe=""), quote_plus(part), json.dumps(part)[1:-1], raw.hex())
        yield from (text.encode() for text in texts)
        yield part.encode("utf-16-le")
        for shift in range(3):
            yield base64.b64encode(b"\0" * shift + raw)[4 if shift else 0 : -4]


def _layers(data, depth):
    yield data
    if not depth:
        return
    if b"\\" in data:
        yield re.sub(rb"\\+u00([0-7][0-9a-f])", lambda found: bytes.fromhex(found[1].decode()), data)
    for run in set(re.findall(rb"[A-Za-z0-9+/]{16,}", data)):
        yield from _layers(base64.b64decode(run[: len(run) // 4 * 4]), depth - 1)
    if data.startswith(b"\x1f\x8b"):
        yield from _layers(zlib.decompressobj(31).decompress(data), depth - 1)


def truncated_stream():
    """A body of which the recorder kept only the first event."""
    return {"mimeType": "text/event-stream", "text": "data: 1\n\n", "_hwlabGap": "it is larger than 9 bytes"}
