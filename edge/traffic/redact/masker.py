"""Masking the secrets in text, code and JSON, through any encoding, and remembering them.

Every pattern here runs on untrusted text, so each must take linear time (no catastrophic backtracking).
"""

import hmac
import json
import os
import re
from collections import OrderedDict
from collections.abc import Callable
from functools import partial
from typing import Any
from urllib.parse import unquote

from cachetools import LRUCache

from edge.logins.credentials import DEFAULT_NAMES, CredentialNames
from edge.traffic.formats.entries import compact_json, is_shallow, to_bytes
from edge.traffic.redact import scripts
from edge.traffic.redact.encodings import (
    BASE64,
    PERCENT_ENCODED,
    QUOTED,
    BinaryDecoder,
    percent_encode,
    unescape,
)
from edge.traffic.redact.literals import Literals
from edge.traffic.redact.providers import AWS_KEY_ID, AWS_SECRET_KEY, PROVIDER_TOKEN
from edge.traffic.redact.secrets import (
    FORMAT_KEYWORDS,
    INPUT,
    INPUT_VALUE,
    KEY_PREFIX,
    KNOWN_FORMATS,
    MASK,
    MASKED,
    MIN_PHRASE_CHARS,
    NAME_KEYWORDS,
    PARAMETER_NAME,
    PATTERNS,
    PROVIDER_PATTERNS,
    RANDOM,
    SECRET_INPUT,
    SecretPattern,
    is_password_name,
    is_secret_name,
    is_secret_parameter,
    login_patterns,
)

# How many secrets are remembered. A *token* looks random. A *phrase* is any other secret, such as a password.
MAX_TOKENS = 200_000
MAX_PHRASES = 64
# How many encodings may be nested. Text that is nested more deeply is masked.
MAX_LAYERS = 6
_MAX_PHRASE_CHARS = 1024
_TOKEN_CHARS = 16

_TOKEN = re.compile(rf"[\w-]{{{_TOKEN_CHARS},}}", re.ASCII)
_AWS_SECRET_KEY = re.compile(AWS_SECRET_KEY)


class SecretMasker:
    """Masks secrets, and remembers them in order to mask them also where no name marks them as secret."""

    def __init__(self, names: CredentialNames = DEFAULT_NAMES) -> None:
        self._cookie_name = names.cookie
        self._patterns = PATTERNS + login_patterns(names) + PROVIDER_PATTERNS
        self._salt = os.urandom(16)
        # The first characters of each remembered token, oldest first. An `LRUCache` is too slow to search.
        self._token_prefixes = OrderedDict[str, None]()
        self._phrases = LRUCache[str, bool](MAX_PHRASES)
        # Secrets in base64, kept whole: `/` and `+` split them into pieces too short to be tokens.
        self._split_secrets = LRUCache[str, bool](MAX_PHRASES)
        # State for the current entry: the secrets found, redacted texts by their original, and bytes
        # decompressed.
        self._found: dict[str, None] = {}
        self._partly_masked: list[str] = []
        self._cache: dict[tuple[str, bool], str] = {}
        self._binary = BinaryDecoder()
        # An AWS secret key has no prefix, so it is recognised only in an entry that has a key id.
        self._has_aws_key_id = False
        self.masked = 0

    @property
    def found(self) -> int:
        """How much is known about the current entry. When it grows, earlier parts need another pass."""
        return len(self._found) + self._has_aws_key_id

    def next_entry(self, *, remember: bool) -> None:
        """Finish the current entry. With `remember`, its secrets are also searched for in later entries.

        Remember only the secrets of requests that the backend accepted. Otherwise any client could get an
        ordinary word masked in all later entries, by sending it as a password.
        """
        for secret in self._found if remember else ():
            if tokens := [token for token in _TOKEN.findall(secret) if RANDOM.fullmatch(token)]:
                for token in tokens[:8]:
                    start = token.removeprefix(KEY_PREFIX)[:_TOKEN_CHARS]
                    self._token_prefixes[start] = None
                    self._token_prefixes.move_to_end(start)
                if "/" in secret or "+" in secret:
                    self._split_secrets[secret] = True
            else:
                self._phrases[secret] = True
        while len(self._token_prefixes) > MAX_TOKENS:
            self._token_prefixes.popitem(last=False)
        self._found, self._cache, self._binary = {}, {}, BinaryDecoder()
        self._partly_masked, self._has_aws_key_id = [], False

    def mask(self, secret: str, *, password: bool = False, search_elsewhere: bool = True) -> str:
        """Return the mask for `secret`. With `search_elsewhere`, also search other text for the secret.

        Equal secrets get equal masks and different secrets get different ones, so that a replay can tell
        callers apart. All passwords get the same mask.
        """
        if not secret or MASKED.fullmatch(secret):
            return secret
        self.masked += 1
        if not self._has_aws_key_id and AWS_KEY_ID.search(secret):
            self._has_aws_key_id = True
            self._cache.clear()
        if search_elsewhere:
            self.note(secret)
        return MASK if password else self._mask_with_suffix(secret)

    def _mask_with_suffix(self, secret: str) -> str:
        prefix = KEY_PREFIX if secret.startswith(KEY_PREFIX) else ""
        return f"{prefix}{MASK}-{hmac.digest(self._salt, to_bytes(secret), 'sha256').hex()[:8]}"

    def note(self, secret: str) -> None:
        """Search other text for `secret`."""
        wanted = secret not in self._found and len(self._found) < MAX_PHRASES
        if wanted and MIN_PHRASE_CHARS <= len(secret) <= _MAX_PHRASE_CHARS and MASK not in secret:
            self._found[secret] = None
            # An earlier part of the entry may hold this secret with only the token inside it masked.
            partly_masked = PROVIDER_TOKEN.sub(lambda found: self._mask_with_suffix(found[0]), secret)
            if partly_masked != secret and not MASKED.fullmatch(partly_masked):
                self._partly_masked.append(partly_masked)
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
        return self.mask(value, password=password, search_elsewhere=password or bool(RANDOM.fullmatch(value)))

    def in_json(self, value: Any, name: str = "", layer: int = 0, *, secret: bool = False) -> Any:
        secret = secret or is_secret_name(name)
        if isinstance(value, str):
            is_login = name == self._cookie_name and len(value) >= MIN_PHRASE_CHARS
            if secret or is_login or (PARAMETER_NAME.fullmatch(name) and RANDOM.fullmatch(value)):
                return self._mask_named(name, value)
            return self.in_text(value, layer)
        if isinstance(value, list):
            return [self.in_json(item, name, layer, secret=secret) for item in value]
        if isinstance(value, dict):
            # HAR, Kubernetes and many forms write a field as {"name": ..., "value": ...}.
            label = value.get("name") if "value" in value else None
            names: dict[str, str] = {"value": label} if isinstance(label, str) else {}
            return {
                self.in_text(key, layer): self._in_sources(item, layer)
                if key == "sourcesContent" and "mappings" in value and not secret
                else self.in_json(item, names.get(key) or key, layer, secret=secret)
                for key, item in value.items()
            }
        is_number = value is not None and not isinstance(value, bool)
        return self.mask(str(value), password=True) if secret and is_number else value

    def _in_sources(self, sources: Any, layer: int) -> Any:
        """Redact the files that a source map holds."""
        if isinstance(sources, list) and all(isinstance(each, str | None) for each in sources):
            return [each and self.in_text(each, layer, code=True) for each in sources]
        return self.in_json(sources, layer=layer)

    def in_text(self, text: str, layer: int = 0, *, code: bool = False) -> str:
        """With `code`, the text is a script or a style sheet, which must still work afterwards."""
        if len(text) < 6:
            return text
        if layer > MAX_LAYERS:
            return MASK
        if (redacted := self._cache.get((text, code))) is None:
            # JSON may be served as a script. Inside a script it is a literal, or else an inline source map.
            may_be_json = not (code and layer) or '"mappings"' in text
            as_json = self._as_json(text, layer) if may_be_json else None
            redacted = self._cache[text, code] = as_json or self._as_plain_text(text, layer, code)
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

    def _as_plain_text(self, text: str, layer: int, code: bool) -> str:
        mask_token = partial(self._mask_token, code)
        if any(map(text.__contains__, FORMAT_KEYWORDS)):
            text = KNOWN_FORMATS.sub(mask_token, text)
        text = PROVIDER_TOKEN.sub(mask_token, self._mask_by_patterns(self._mask_known(text, code), code))
        if self._has_aws_key_id:
            text = _AWS_SECRET_KEY.sub(partial(self._mask_aws_secret_key, code), text)
        if "%" in text:
            text = PERCENT_ENCODED.sub(partial(self._in_encoded, unquote, percent_encode, layer, code), text)
        if "\\" in text:
            text = QUOTED.sub(partial(self._in_encoded, unescape, json.dumps, layer, code), text)
        decoder = self._binary.decode_run
        return BASE64.sub(partial(self._in_encoded, decoder, lambda _: MASK, layer, code), text)

    def _mask_by_patterns(self, text: str, code: bool) -> str:
        lower, literals = text.lower(), Literals(text)
        if code and any(map(lower.__contains__, NAME_KEYWORDS)):
            text = scripts.mask_literals(literals, self._mask_in_code)
        for pattern in self._patterns:
            if any(map(lower.__contains__, pattern.keywords)):
                if text != literals.code:
                    literals = Literals(text)
                mask = partial(self._mask_secret_part, pattern, literals) if code else self._mask_second_group
                text = pattern.regex.sub(mask, text)
        if "<input" in lower or "<meta" in lower:
            text = INPUT.sub(partial(self._in_input, code), text)
        return text

    def _mask_in_code(self, secret: str) -> str:
        """A mask with no suffix is a valid identifier, so the code parses even if it held no secret."""
        return self.mask(secret, password=True, search_elsewhere=bool(RANDOM.fullmatch(secret)))

    def _mask_token(self, code: bool, found: re.Match[str]) -> str:
        return found[0] if code and not scripts.is_token(found[0]) else self.mask(found[0], password=code)

    def _mask_aws_secret_key(self, code: bool, found: re.Match[str]) -> str:
        return found[0] if code and not scripts.looks_random(found[0]) else self._mask_token(code, found)

    def _mask_second_group(self, found: re.Match[str]) -> str:
        password = is_password_name(found[1])
        return found[1] + self.mask(
            found[2], password=password, search_elsewhere=bool(RANDOM.fullmatch(found[2]))
        )

    def _mask_secret_part(self, pattern: SecretPattern, literals: Literals, found: re.Match[str]) -> str:
        secret = scripts.secret_part(found, pattern, literals, self._cookie_name)
        return found[1] + self._mask_in_code(secret) + found[2][len(secret) :]

    def _in_input(self, code: bool, tag: re.Match[str]) -> str:
        if not SECRET_INPUT.search(tag[0]):
            return tag[0]
        if code:
            return scripts.mask_random_words(tag[0], self._mask_in_code)
        return INPUT_VALUE.sub(rf'\1"{MASK}"', tag[0])

    def _mask_known(self, text: str, code: bool) -> str:
        known = (*self._found, *self._partly_masked, *self._phrases, *self._split_secrets)
        for secret in sorted(filter(text.__contains__, known), key=len, reverse=True):
            # A translation file's `"password": "Password"` must not rename things in every script.
            if not (code and scripts.is_label(secret)):
                text = text.replace(secret, self.mask(secret, password=code or not RANDOM.fullmatch(secret)))
        return _TOKEN.sub(self._mask_known_token, text) if self._token_prefixes else text

    def _mask_known_token(self, found: re.Match[str]) -> str:
        run = found[0]
        windows = (run[at : at + _TOKEN_CHARS] for at in range(len(run) - _TOKEN_CHARS + 1))
        return (
            run if self._token_prefixes.keys().isdisjoint(windows) else self.mask(run, search_elsewhere=False)
        )

    def _in_encoded(
        self,
        decoder: Callable[[str], str],
        encoder: Callable[[str], str],
        layer: int,
        code: bool,
        found: re.Match[str],
    ) -> str:
        """Decode one layer and redact the result. Return it re-encoded, or unchanged if it has no secret."""
        if (plain := decoder(text := found[0])) == text:
            return text
        redacted = self.in_text(plain, layer + 1, code=code)
        return text if redacted == plain else encoder(redacted)


def _reject_duplicate_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Raise `ValueError` on a duplicate key, whose first value would be lost and so never be searched."""
    if len(fields := dict(pairs)) < len(pairs):
        raise ValueError
    return fields
