"""Removing the secrets from an entry. What cannot be searched is left out."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any
from urllib.parse import quote_plus, unquote_plus

from edge.http.media import is_stream
from edge.logins.credentials import COOKIE
from edge.traffic.formats.entries import Entry, Message, compact_json
from edge.traffic.formats.har import FORM, charset, encode_text
from edge.traffic.redact.secrets import MASK, Secrets, is_secret_parameter

_SECRET_HEADER = re.compile(r"key|token|secret|auth|session|signature|credential|passw|jwt|csrf|xsrf|cookie")
_HARMLESS_HEADER = re.compile(r"access-control-.*|.*-authenticate|idempotency-key|.*-session-id")
_SCHEME = re.compile(r"(?:bearer|basic|digest|token|negotiate) +", re.IGNORECASE)
_USER = re.compile(r"(?<=://)[^/?#]*@")
_PART = re.compile(
    r'(\bname="([^"\r\n]{0,256}+)"[^\r\n]{0,1024}+(?:\r?\n[^\r\n]++){0,8}+\r?\n\r?\n)([^\r\n]++)'
)
_LOOKS_LIKE_A_FORM = re.compile(r"[\w.%\[\]-]++=[^\s&]*+(?:&[\w.%\[\]-]++=[^\s&]*+)*+")
_KEY_ROUTE = re.compile(r"/api[-_]?keys?\b", re.IGNORECASE)
# All that is kept of an answer about API keys, whatever a backend may call the key itself.
_ABOUT_A_KEY = re.compile(r"id|name|status|code|message|\w+(?:At|Id)")
# By their first bytes: PNG, JPEG, GIF, WebP, icons and web fonts.
_PICTURES = (b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"RIFF", b"\0\0\1\0", b"wOF")
_LONG_COOKIE = 16


class Cleaner:
    def __init__(self, known: Iterable[str] = ()) -> None:
        self._secrets = Secrets()
        for secret in known:
            self._secrets.mask(secret)
        self._secrets.next_entry(remember=True)
        # How many values have been masked.
        self.removed = 0

    def clean(self, entry: Entry) -> Entry:
        secrets = self._secrets
        try:
            before = secrets.masked
            url, request = self._url(entry.url), self._message(entry.request)
            answer = replace(entry.answer, headers=self._headers(entry.answer))
            early = secrets.found
            answer = self._message(answer, about_keys=bool(_KEY_ROUTE.search(entry.url)))
            self.removed += secrets.masked - before
            # A secret that came to light late may also stand, unnamed, in what was cleaned before it.
            if secrets.found:
                url, request = self._url(url), self._message(request)
                if secrets.found > early:
                    answer = self._message(answer)
                else:
                    answer.headers = self._headers(answer)
            return replace(entry, url=url, request=request, answer=answer)
        finally:
            secrets.next_entry(remember=_was_accepted(entry))

    def text(self, text: str) -> str:
        cleaned = self._secrets.in_text(text)
        self._secrets.next_entry(remember=False)
        return cleaned

    def _url(self, url: str) -> str:
        address, mark, query = _USER.sub("", url, count=1).partition("?")
        return self._secrets.in_text(address) + mark + self._form(query)

    def _form(self, form: str) -> str:
        """Fields without a secret keep their very bytes."""
        fields = []
        for field in form.split("&"):
            name, equals, raw = field.partition("=")
            value = unquote_plus(raw)
            if (cleaned := self._secrets.in_field(unquote_plus(name), value)) != value:
                raw = quote_plus(cleaned, errors="replace")
            elif "+" in raw:
                raw = self._secrets.in_text(raw)
            fields.append(self._secrets.in_text(name) + equals + raw)
        return "&".join(fields)

    def _headers(self, message: Message) -> list[tuple[str, str]]:
        return [(name, self._header(name.lower(), value)) for name, value in message.headers]

    def _header(self, name: str, value: str) -> str:
        if name == "cookie":
            return ";".join(map(self._cookie, value.split(";")))
        if name == "set-cookie":
            cookie, semicolon, attributes = value.partition(";")
            # Some tools join several cookies with commas.
            first, *others = re.split(r",(?= ?[^\s;,=]++=)", attributes)
            rest = [self._header(name, other.replace(",", " ")) for other in others]
            return ",".join([self._cookie(cookie) + semicolon + self._secrets.in_text(first), *rest])
        if _SECRET_HEADER.search(name) and not _HARMLESS_HEADER.fullmatch(name):
            scheme = found[0] if (found := _SCHEME.match(value)) else ""
            secret = value.removeprefix(scheme)
            return scheme + self._secrets.mask(secret, look_for=len(secret) >= _LONG_COOKIE or "key" in name)
        if name in ("location", "referer", "content-location"):
            return self._secrets.in_text(self._url(value))
        return self._secrets.in_text(value)

    def _cookie(self, pair: str) -> str:
        name, equals, value = pair.partition("=")
        if not value.strip("="):
            # Either a cookie being cleared, or a value with no name.
            return pair if equals and not value and len(name) < 32 else self._secrets.mask(pair.strip())
        value = value.strip().strip('"')
        # Other cookies also hold settings, such as a language or a path, which must survive elsewhere.
        look_for = name.strip() == COOKIE or (
            len(value) >= _LONG_COOKIE and not value.startswith(("/", "http"))
        )
        return f"{name}={self._secrets.mask(value, look_for=look_for)}"

    def _message(self, message: Message, *, about_keys: bool = False) -> Message:
        cleaned = replace(message, headers=self._headers(message))
        if not message.body:
            return cleaned
        try:
            text = message.body.decode(charset(message))
        except (LookupError, ValueError):
            text = None
        if text is None or "\0" in text:
            raw = message.body.decode("latin-1")
            if message.body.startswith(_PICTURES) and self._secrets.in_text(raw) == raw:
                return cleaned
            return replace(cleaned, body=None, gap="it is not text, so it could not be searched for secrets")
        if about_keys:
            if (value := message.json()) is None:
                return replace(cleaned, body=None, gap="it may hold an API key")
            text = compact_json(self._without_keys(value))
        cleaned.body = encode_text(self._body(text, message.media_type), message)
        return cleaned

    def _body(self, text: str, media_type: str) -> str:
        # curl calls JSON a form unless it is told otherwise.
        if _LOOKS_LIKE_A_FORM.fullmatch(text) or (media_type == FORM and not text.lstrip().startswith("{")):
            return self._form(text)
        if media_type.startswith("multipart/"):
            text = _PART.sub(self._part, text)
        elif is_stream(media_type):
            text = re.sub(r"(?m)^(data: ?|\x1e|)([{\[][^\r\n]*)", self._event, text)
        return self._secrets.in_text(text)

    def _part(self, part: re.Match[str]) -> str:
        return part[1] + self._secrets.in_field(part[2], part[3]) if is_secret_parameter(part[2]) else part[0]

    def _event(self, line: re.Match[str]) -> str:
        return line[1] + self._secrets.in_text(line[2])

    def _without_keys(self, value: Any, name: str = "") -> Any:
        if isinstance(value, dict):
            return {key: self._without_keys(item, key) for key, item in value.items()}
        if isinstance(value, list):
            return [self._without_keys(item, name) for item in value]
        if not isinstance(value, str) or _ABOUT_A_KEY.fullmatch(name):
            return value
        return MASK if name == "prefix" else self._secrets.mask(value, look_for=len(value) >= _LONG_COOKIE)


def _was_accepted(entry: Entry) -> bool:
    """On a public route anybody can send anything, so there only an answer that signs someone in counts."""
    if entry.ruling is None or entry.ruling.caller is not None:
        return True
    return entry.status < 400 and bool(entry.answer.header("set-cookie"))
