"""Finding secrets in text: by their name, by their format, or because they were seen before.

Every pattern here runs on untrusted text, so each must take linear time (no catastrophic backtracking).
"""

import hmac
import json
import os
import re
from base64 import b64decode
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from urllib.parse import quote, unquote

from cachetools import LRUCache

from edge.logins.credentials import COOKIE, DEFAULT_NAMES, CredentialNames
from edge.traffic.formats.codings import GZIP_MAGIC, Undecodable, decode
from edge.traffic.formats.entries import compact_json, is_shallow, to_bytes

MASK = "REDACTED"
KEY_PREFIX = "hwl_live_"
# How many secrets are remembered. A *token* looks random. A *phrase* is any other secret, such as a password.
MAX_TOKENS = 200_000
MAX_PHRASES = 64
# How many encodings may be nested. Text that is nested more deeply is masked.
MAX_LAYERS = 6
# A shorter secret is masked where its name identifies it, but is not searched for elsewhere, because it may
# be an ordinary word.
MIN_PHRASE_CHARS = 8
_MAX_PHRASE_CHARS = 1024
_TOKEN_CHARS = 16
# The limit on the decompressed size of all gzip data embedded in one entry's text. Data beyond it is masked.
MAX_DECOMPRESSED_BYTES = 2**20

_PASSWORD = r"pass(?:word|wd|phrase|code)|密码|口令"
_SECRET = (
    rf"(?:{_PASSWORD})[\w-]{{0,16}}+|secret|token|(?:api|access|private|secret|signing)[_-]?key|authorization"
    r"|cookie|credentials?|hwlab_session|code[_-]?verifier|assertion|jwt"
)
_PASSWORD_NAME = re.compile(rf"{_PASSWORD}|^(?:pass|pwd|pin|otp)$", re.IGNORECASE)
_SECRET_NAME = re.compile(rf"(?:{_SECRET})s?(?<!tokens)\]?$|^(?:pass|pwd|otp)$", re.IGNORECASE)
# Names that mark a secret in a query or a form. In JSON they are ordinary field names, and mark a secret only
# if the value looks random.
_PARAMETER = (
    r"code|state|session_state|nonce|code_challenge|key|sig|signature|ticket|auth|sid|session(?!=ses_)|pass|pwd|otp"
    r"|id_token_hint|samlresponse|relaystate|_?csrf|_?xsrf"
)
_PARAMETER_NAME = re.compile(rf"{_PARAMETER}|x-\w+-signature", re.IGNORECASE)
_RANDOM = re.compile(r"(?=.*[0-9A-Z])(?![A-Z_]+$)[\w.~+/=-]{16,}", re.ASCII)
_MASKED = re.compile(rf"(?:{KEY_PREFIX})?{MASK}(?:-[0-9a-f]{{8}})?")

# In each of `_PATTERNS`, group 1 is kept and group 2 is the secret. For speed, a pattern is tried only on
# text that contains one of its keywords.
_NAME_KEYWORDS = (
    "pass",
    "secret",
    "token",
    "key",
    "auth",
    "cookie",
    "credential",
    "hwlab_s",
    "verifier",
    "assertion",
    "jwt",
    "密码",
    "口令",
)
_AFTER_SCHEME = r"((?![a-z-]{1,19}\b)[\w.~+/=-]{8,}+)"
_PATTERNS = [
    (keywords, re.compile(pattern, re.IGNORECASE))
    for keywords, pattern in [
        (("private key",), r"(-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----\s*+)([\w+/=\s\\]++)"),
        (("bearer ", "basic "), rf"(\b(?:Bearer|Basic) ++){_AFTER_SCHEME}"),
        (("@",), r"(://[^\s/:@]{0,256}+:)([^\s/@]{1,256}+)(?=@)"),
        (("=",), rf"((?:[?&#]|&amp;)(?:{_PARAMETER}|x-\w{{1,8}}-signature)=)([^\s&#\"'<>\\]++)"),
        (("cookie:",), r"((?m:^)[<> \t]{0,8}+(?:set-)?cookie: *+)([^\r\n]++)"),
        (_NAME_KEYWORDS, rf"""((?:{_SECRET})["']?\s?[:=]\s?")((?:[^"\\\r\n]|\\.)++)"""),
        (_NAME_KEYWORDS, rf"""((?:{_SECRET})["']?\s?[:=]\s?')((?:[^'\\\r\n]|\\.)++)"""),
        (_NAME_KEYWORDS, rf"""((?:{_SECRET})\\++"\s?:\s?\\++")([^"\\\r\n]++)"""),
        (_NAME_KEYWORDS, rf"""((?:{_SECRET})=)([^\s&;"'<>=\\(){{]++=*+)"""),
        (_NAME_KEYWORDS, rf"""((?:{_PASSWORD}|api[_ -]?key|secret)(?:: |：)\s?)([^\s"'\\，。]++)"""),
        (_NAME_KEYWORDS, rf"(<[\w:-]{{0,32}}?(?:{_SECRET})>)([^<]++)"),
    ]
]
_KNOWN_FORMATS = re.compile(
    rf"{KEY_PREFIX}[\w-]++|(?<![\w-])eyJ[\w-]{{8,}}+\.[\w-]{{4,}}+\.[\w-]*+|\b(?:sk-|gh[pousr]_)[\w-]{{20,}}+",
    re.ASCII,
)
_INPUT = re.compile(r"<(?:input|meta)\b[^<>]*+>", re.IGNORECASE)
_SECRET_INPUT = re.compile(rf"""type=["']?hidden|{_SECRET}|name=["']?(?:{_PARAMETER})\b""", re.IGNORECASE)
_INPUT_VALUE = re.compile(r"""(\b(?:value|content)=)("[^"]*+"|'[^']*+'|[^\s>]++)""", re.IGNORECASE)
_TOKEN = re.compile(rf"[\w-]{{{_TOKEN_CHARS},}}", re.ASCII)
_BASE64 = re.compile(r"[\w+/-]{12,}+(?:(?<=[\w+/-]{60})\r?\n[\w+/-]++)*+={0,2}", re.ASCII)
_HEX = re.compile(r"(?:[0-9a-fA-F]{2})++")
_PRINTABLE = re.compile(rb"[ -~]{12,}")
_ESCAPED = re.compile(r"""(?<![^\s"'<>&?=/])[^\s"'<>&?=/%]*+%[^\s"'<>&?=/]++""")
_BACKSLASHED = re.compile(r'"(?:[^"\\\r\n]|\\.)*+"?')


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name[-64:]))


def is_secret_parameter(name: str) -> bool:
    return is_secret_name(name) or bool(_PARAMETER_NAME.fullmatch(name))


def is_password_name(name: str) -> bool:
    return bool(_PASSWORD_NAME.search(name))


def _login_patterns(names: CredentialNames) -> list[tuple[tuple[str, ...], re.Pattern[str]]]:
    """More `_PATTERNS`, for a login that has other names than the lab's."""
    patterns = {f"{each} ": rf"(\b{re.escape(each)} ++){_AFTER_SCHEME}" for each in names.extra_schemes}
    if names.cookie != COOKIE:
        # The name may be an ordinary word, so a short value, or an agent session's id, is left alone.
        start = rf"""(?<![\w.-]){re.escape(names.cookie)}(?:=|\\?["']\s?:\s?)\\?["']?"""
        patterns[names.cookie] = rf"({start})(?!ses_)([\w.~+/=%|:-]{{{MIN_PHRASE_CHARS},}}+)"
    return [((word.lower(),), re.compile(pattern, re.IGNORECASE)) for word, pattern in patterns.items()]


class SecretMasker:
    """Masks secrets, and remembers them in order to mask them also where no name marks them as secret."""

    def __init__(self, names: CredentialNames = DEFAULT_NAMES) -> None:
        self._cookie_name = names.cookie
        self._patterns = _PATTERNS + _login_patterns(names)
        self._salt = os.urandom(16)
        # The first characters of each remembered token, oldest first. An `LRUCache` is too slow to search.
        self._token_prefixes = OrderedDict[str, None]()
        self._phrases = LRUCache[str, bool](MAX_PHRASES)
        # State for the current entry: the secrets found, redacted texts by their original, and bytes
        # decompressed.
        self._found: dict[str, None] = {}
        self._cache: dict[str, str] = {}
        self._decompressed_bytes = 0
        self.masked = 0

    @property
    def found(self) -> int:
        return len(self._found)

    def next_entry(self, *, remember: bool) -> None:
        """Finish the current entry. With `remember`, its secrets are also searched for in later entries.

        Remember only the secrets of requests that the backend accepted. Otherwise any client could get an
        ordinary word masked in all later entries, by sending it as a password.
        """
        for secret in self._found if remember else ():
            if tokens := [token for token in _TOKEN.findall(secret) if _RANDOM.fullmatch(token)]:
                for token in tokens[:8]:
                    start = token.removeprefix(KEY_PREFIX)[:_TOKEN_CHARS]
                    self._token_prefixes[start] = None
                    self._token_prefixes.move_to_end(start)
            else:
                self._phrases[secret] = True
        while len(self._token_prefixes) > MAX_TOKENS:
            self._token_prefixes.popitem(last=False)
        self._found, self._cache, self._decompressed_bytes = {}, {}, 0

    def mask(self, secret: str, *, password: bool = False, search_elsewhere: bool = True) -> str:
        """Return the mask for `secret`. With `search_elsewhere`, also search other text for the secret.

        Equal secrets get equal masks and different secrets get different ones, so that a replay can tell
        callers apart. All passwords get the same mask.
        """
        if not secret or _MASKED.fullmatch(secret):
            return secret
        self.masked += 1
        if search_elsewhere:
            self.note(secret)
        if password:
            return MASK
        prefix = KEY_PREFIX if secret.startswith(KEY_PREFIX) else ""
        return f"{prefix}{MASK}-{hmac.digest(self._salt, to_bytes(secret), 'sha256').hex()[:8]}"

    def note(self, secret: str) -> None:
        """Search other text for `secret`."""
        wanted = secret not in self._found and len(self._found) < MAX_PHRASES
        if wanted and MIN_PHRASE_CHARS <= len(secret) <= _MAX_PHRASE_CHARS and MASK not in secret:
            self._found[secret] = None
            self._cache.clear()

    def is_secret_field(self, name: str) -> bool:
        return is_secret_parameter(name) or name == self._cookie_name

    def in_field(self, name: str, value: str) -> str:
        """Redact the value of a field in a query or a form."""
        if self.is_secret_field(name):
            return self._mask_named(name, value)
        return self.in_text(value)

    def _mask_named(self, name: str, value: str) -> str:
        # In the workbench's URLs, `session` is the id of an agent session. It is not a login, and not secret.
        if name == "session" and value.startswith("ses_"):
            return self.in_text(value)
        password = is_password_name(name)
        return self.mask(
            value, password=password, search_elsewhere=password or bool(_RANDOM.fullmatch(value))
        )

    def in_json(self, value: Any, name: str = "", layer: int = 0, *, secret: bool = False) -> Any:
        secret = secret or is_secret_name(name)
        if isinstance(value, str):
            is_login = name == self._cookie_name and len(value) >= MIN_PHRASE_CHARS
            if secret or is_login or (_PARAMETER_NAME.fullmatch(name) and _RANDOM.fullmatch(value)):
                return self._mask_named(name, value)
            return self.in_text(value, layer)
        if isinstance(value, list):
            return [self.in_json(item, name, layer, secret=secret) for item in value]
        if isinstance(value, dict):
            # HAR, Kubernetes and many forms write a field as {"name": ..., "value": ...}.
            label = value.get("name") if "value" in value else None
            names: dict[str, str] = {"value": label} if isinstance(label, str) else {}
            return {
                self.in_text(key, layer): self.in_json(item, names.get(key) or key, layer, secret=secret)
                for key, item in value.items()
            }
        is_number = value is not None and not isinstance(value, bool)
        return self.mask(str(value), password=True) if secret and is_number else value

    def in_text(self, text: str, layer: int = 0) -> str:
        if len(text) < 6:
            return text
        if layer > MAX_LAYERS:
            return MASK
        if (redacted := self._cache.get(text)) is None:
            redacted = self._as_json(text, layer) or self._as_plain_text(text, layer)
            self._cache[text] = redacted
        return redacted

    def _as_json(self, text: str, layer: int) -> str | None:
        if not text.lstrip("\ufeff \t\r\n").startswith(("{", "[", '"')):
            return None
        try:
            value = json.loads(text.removeprefix("\ufeff"), object_pairs_hook=_reject_duplicate_keys)
            redacted = self.in_json(value, layer=layer + 1) if is_shallow(value) else MASK
        except ValueError:
            return None
        except RecursionError:
            return MASK
        return text if redacted == value else compact_json(redacted)

    def _as_plain_text(self, text: str, layer: int) -> str:
        text = self._mask_known_secrets(_KNOWN_FORMATS.sub(lambda found: self.mask(found[0]), text))
        lower = text.lower()
        for keywords, pattern in self._patterns:
            if any(map(lower.__contains__, keywords)):
                text = pattern.sub(self._mask_second_group, text)
        if "<input" in lower or "<meta" in lower:
            text = _INPUT.sub(self._in_input, text)
        if "%" in text:
            text = _ESCAPED.sub(lambda found: self._in_encoded(found[0], unquote, _quote, layer), text)
        if "\\" in text:
            text = _BACKSLASHED.sub(
                lambda found: self._in_encoded(found[0], _unescape, json.dumps, layer), text
            )
        return _BASE64.sub(
            lambda found: self._in_encoded(found[0], self._decode_hex_or_base64, lambda _: MASK, layer), text
        )

    def _mask_second_group(self, found: re.Match[str]) -> str:
        password = is_password_name(found[1])
        return found[1] + self.mask(
            found[2], password=password, search_elsewhere=bool(_RANDOM.fullmatch(found[2]))
        )

    def _in_input(self, tag: re.Match[str]) -> str:
        return _INPUT_VALUE.sub(rf'\1"{MASK}"', tag[0]) if _SECRET_INPUT.search(tag[0]) else tag[0]

    def _mask_known_secrets(self, text: str) -> str:
        for secret in sorted(
            filter(text.__contains__, (*self._found, *self._phrases)), key=len, reverse=True
        ):
            text = text.replace(secret, self.mask(secret, password=not _RANDOM.fullmatch(secret)))
        return _TOKEN.sub(self._mask_known_token, text) if self._token_prefixes else text

    def _mask_known_token(self, found: re.Match[str]) -> str:
        run = found[0]
        windows = (run[at : at + _TOKEN_CHARS] for at in range(len(run) - _TOKEN_CHARS + 1))
        return (
            run if self._token_prefixes.keys().isdisjoint(windows) else self.mask(run, search_elsewhere=False)
        )

    def _in_encoded(
        self, text: str, decoder: Callable[[str], str], encoder: Callable[[str], str], layer: int
    ) -> str:
        """Decode one layer and redact the result. Return it re-encoded, or `text` if it holds no secret."""
        if (plain := decoder(text)) == text:
            return text
        redacted = self.in_text(plain, layer + 1)
        return text if redacted == plain else encoder(redacted)

    def _decode_hex_or_base64(self, run: str) -> str:
        """Return the text that a hex or base64 string encodes, or the string itself if it encodes no text."""
        return "\n".join(filter(None, map(self._text_in, _possible_decodings(run)))) or run

    def _text_in(self, data: bytes) -> str:
        try:
            if data.startswith(GZIP_MAGIC):
                data, whole = decode(data, "gzip", MAX_DECOMPRESSED_BYTES - self._decompressed_bytes)
                self._decompressed_bytes += len(data)
                if not whole:
                    raise Undecodable
            return data.decode()
        except UnicodeDecodeError:
            return b"\n".join(_PRINTABLE.findall(data)).decode()
        except Undecodable:
            # Treat data that cannot be searched as a secret: return text that looks like an API key, so that
            # the data is masked.
            return f"{KEY_PREFIX}unreadable"


def _reject_duplicate_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Raise `ValueError` on a duplicate key, whose first value would be lost and so never be searched."""
    if len(fields := dict(pairs)) < len(pairs):
        raise ValueError
    return fields


def _quote(text: str) -> str:
    return quote(text, safe="", errors="replace")


def _unescape(quoted: str) -> str:
    with suppress(ValueError):
        return str(json.loads(quoted)) if "\\" in quoted else quoted
    return quoted


def _possible_decodings(run: str) -> list[bytes]:
    letters = "".join(run.rstrip("=").split())
    if _HEX.fullmatch(letters):
        return [bytes.fromhex(letters)]
    # Other characters may precede the base64 data, so try all four alignments.
    starts = (letters[at:] for at in range(4))
    return [b64decode(each[: -1 if len(each) % 4 == 1 else None] + "==", altchars=b"-_") for each in starts]
