"""Removing the secrets from an entry's URL, headers and bodies. A body that cannot be searched is dropped."""

import re
from base64 import b64decode
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any
from urllib.parse import quote_plus, unquote_plus

from edge.http.media import is_stream
from edge.logins.credentials import COOKIE, DEFAULT_NAMES, CredentialNames
from edge.traffic.formats.entries import Entry, Message, compact_json
from edge.traffic.formats.har import FORM, charset, encode_text
from edge.traffic.redact.masker import SecretMasker
from edge.traffic.redact.scripts import EMBEDDED_CODE, holds_code, is_code
from edge.traffic.redact.secrets import MASK

_SECRET_HEADER = re.compile(r"key|token|secret|auth|session|signature|credential|passw|jwt|csrf|xsrf|cookie")
_HARMLESS_HEADER = re.compile(r"access-control-.*|.*-authenticate|idempotency-key|.*-session-id")
_SCHEMES = ("bearer", "basic", "digest", "token", "negotiate")
_USERINFO = re.compile(r"(?<=://)[^/?#]*@")
_MULTIPART_FIELD = re.compile(
    r'(\bname="([^"\r\n]{0,256}+)"[^\r\n]{0,1024}+(?:\r?\n[^\r\n]++){0,8}+\r?\n\r?\n)([^\r\n]++)'
)
_LOOKS_LIKE_A_FORM = re.compile(r"[\w.%\[\]-]++=[^\s&]*+(?:&[\w.%\[\]-]++=[^\s&]*+)*+")
_KEY_ROUTE = re.compile(r"/api[-_]?keys?\b", re.IGNORECASE)
# The only text fields that are kept in a response of an API-key route. All others are masked, because a
# backend may put the key in a field of any name.
_KEY_METADATA_FIELD = re.compile(r"id|name|status|code|message|\w+(?:At|Id)")
# By their first bytes: PNG, JPEG, GIF, WebP, icons and web fonts.
_IMAGE_AND_FONT_MAGIC = (b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"RIFF", b"\0\0\1\0", b"wOF")
_MIN_SEARCHED_CHARS = 16
_PAGE_TYPES = ("text/html", "application/xhtml+xml", "image/svg+xml")
_END_OF_SCRIPT = re.compile(r"</(?=script)", re.IGNORECASE)


class Redactor:
    """Redacts entries in sequence, and remembers their secrets. `known` are secrets given in advance."""

    def __init__(self, known: Iterable[str] = (), names: CredentialNames = DEFAULT_NAMES) -> None:
        self._names = names
        schemes = "|".join(map(re.escape, (*_SCHEMES, *names.extra_schemes)))
        # The second form is the scheme of a capture that was redacted before, with other names.
        self._scheme = re.compile(
            rf"(?:{schemes})[ \t]+|\S{{1,128}} (?={MASK}-[0-9a-f]{{8}}$)", re.IGNORECASE
        )
        self._masker = SecretMasker(names)
        for secret in known:
            self._masker.mask(secret)
        self._masker.next_entry(remember=True)
        # How many values have been masked.
        self.masked_count = 0

    def redact(self, entry: Entry) -> Entry:
        masker = self._masker
        try:
            before = masker.masked
            url, request = self._url(entry.url), self._message(entry.request)
            response = replace(entry.response, headers=self._headers(entry.response))
            found_before_body = masker.found
            response = self._message(response, entry.url, is_key_route=bool(_KEY_ROUTE.search(entry.url)))
            self.masked_count += masker.masked - before
            # Second pass. A secret that was found late in the entry may also appear, without a name that
            # marks it as secret, in a part that was redacted earlier.
            if masker.found:
                url, request = self._url(url), self._message(request)
                if masker.found > found_before_body:
                    response = self._message(response, entry.url)
                else:
                    response.headers = self._headers(response)
            return replace(entry, url=url, request=request, response=response)
        finally:
            masker.next_entry(remember=_was_accepted(entry))

    def redact_text(self, text: str) -> str:
        redacted = self._masker.in_text(text)
        self._masker.next_entry(remember=False)
        return redacted

    def _url(self, url: str) -> str:
        base, mark, query = _USERINFO.sub("", url, count=1).partition("?")
        return self._masker.in_text(base) + mark + self._form(query)

    def _form(self, form: str) -> str:
        """Redact a query or a URL-encoded form. A field without a secret stays unchanged, byte for byte."""
        fields = []
        for field in form.split("&"):
            name, equals, raw = field.partition("=")
            value = unquote_plus(raw)
            if (redacted := self._masker.in_field(unquote_plus(name), value)) != value:
                raw = quote_plus(redacted, errors="replace")
            elif "+" in raw:
                raw = self._masker.in_text(raw)
            fields.append(self._masker.in_text(name) + equals + raw)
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
            return ",".join([self._cookie(cookie) + semicolon + self._masker.in_text(first), *rest])
        if _SECRET_HEADER.search(name) and not _HARMLESS_HEADER.fullmatch(name):
            scheme = found[0] if (found := self._scheme.match(value)) else ""
            secret = value.removeprefix(scheme)
            word = scheme.strip().lower()
            if word == "basic":
                self._note_password(secret)
            is_key = "key" in name or (word != "bearer" and word in self._names.key_schemes)
            return scheme + self._masker.mask(
                secret, search_elsewhere=len(secret) >= _MIN_SEARCHED_CHARS or is_key
            )
        if name in ("location", "referer", "content-location"):
            return self._masker.in_text(self._url(value))
        return self._masker.in_text(value)

    def _note_password(self, basic: str) -> None:
        """Search for what `Basic` encodes. git may send a token as the user, with no real password."""
        with suppress(ValueError):
            user, _, password = b64decode(basic).decode().partition(":")
            self._masker.note(user if password in ("", "x-oauth-basic") else password)

    def _cookie(self, pair: str) -> str:
        name, equals, value = pair.partition("=")
        if not value.strip("="):
            # Either a cookie being cleared, or a value with no name.
            return pair if equals and not value and len(name) < 32 else self._masker.mask(pair.strip())
        value = value.strip().strip('"')
        # Other cookies may hold settings, such as a language or a path. Such values must not be masked in the
        # rest of the traffic.
        search_elsewhere = name.strip() in (COOKIE, self._names.cookie) or (
            len(value) >= _MIN_SEARCHED_CHARS and not value.startswith(("/", "http"))
        )
        return f"{name}={self._masker.mask(value, search_elsewhere=search_elsewhere)}"

    def _message(self, message: Message, url: str = "", *, is_key_route: bool = False) -> Message:
        """`url` is given for a response, whose file name may show that it is a script."""
        redacted = replace(message, headers=self._headers(message))
        if not message.body:
            return redacted
        try:
            text = message.body.decode(charset(message))
        except (LookupError, ValueError):
            text = None
        if text is None or "\0" in text:
            raw = message.body.decode("latin-1")
            if message.body.startswith(_IMAGE_AND_FONT_MAGIC) and self._masker.in_text(raw) == raw:
                return redacted
            return replace(
                redacted, body=None, missing_reason="it is not text, so it could not be searched for secrets"
            )
        if is_key_route:
            if (value := message.json()) is None:
                return replace(redacted, body=None, missing_reason="it may hold an API key")
            text = compact_json(self._without_keys(value))
        redacted.body = encode_text(self._body(text, message.media_type, url), message)
        return redacted

    def _body(self, text: str, media_type: str, url: str) -> str:
        if is_code(media_type, url):
            return self._masker.in_text(text, code=True)
        # curl labels a JSON body as a form unless it is given a `Content-Type`.
        if _LOOKS_LIKE_A_FORM.fullmatch(text) or (media_type == FORM and not text.lstrip().startswith("{")):
            return self._form(text)
        if media_type in _PAGE_TYPES and text.lstrip("\ufeff \t\r\n").startswith("<"):
            return self._page(text)
        if media_type.startswith("multipart/"):
            text = _MULTIPART_FIELD.sub(self._part, text)
        elif is_stream(media_type):
            text = re.sub(r"(?m)^(data: ?|\x1e|)([{\[][^\r\n]*)", self._event, text)
        return self._masker.in_text(text)

    def _page(self, html: str) -> str:
        """Redact a page's scripts and styles as code, and all else as text."""
        pieces, done = [], 0
        for found in EMBEDDED_CODE.finditer(html):
            if holds_code(found[1]):
                pieces.append(self._masker.in_text(html[done : found.start(3)]))
                code = self._masker.in_text(found[3], code=True)
                # A literal that was decoded and encoded again must not end the element.
                pieces.append(_END_OF_SCRIPT.sub(r"<\\/", code) if code != found[3] else code)
                done = found.end()
        return "".join([*pieces, self._masker.in_text(html[done:])])

    def _part(self, part: re.Match[str]) -> str:
        return (
            part[1] + self._masker.in_field(part[2], part[3])
            if self._masker.is_secret_field(part[2])
            else part[0]
        )

    def _event(self, line: re.Match[str]) -> str:
        return line[1] + self._masker.in_text(line[2])

    def _without_keys(self, value: Any, name: str = "") -> Any:
        if isinstance(value, dict):
            return {key: self._without_keys(item, key) for key, item in value.items()}
        if isinstance(value, list):
            return [self._without_keys(item, name) for item in value]
        if not isinstance(value, str) or _KEY_METADATA_FIELD.fullmatch(name):
            return value
        return (
            MASK
            if name == "prefix"
            else self._masker.mask(value, search_elsewhere=len(value) >= _MIN_SEARCHED_CHARS)
        )


def _was_accepted(entry: Entry) -> bool:
    """Whether the entry is trusted enough for its secrets to be remembered for later entries.

    An anonymous client can send any word as a "password". So an anonymous request that the edge recorded
    counts only if its response is successful and sets a cookie, as a sign-in does.
    """
    if entry.gate_info is None or entry.gate_info.caller is not None:
        return True
    return entry.status < 400 and bool(entry.response.header("set-cookie"))
