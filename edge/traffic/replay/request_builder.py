"""Making today's request out of a recorded one: today's ids, today's login, and the target's origin."""

import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from urllib.parse import quote_plus

from multidict import CIMultiDict

from edge.gate.headers import filter_request_headers
from edge.logins.credentials import Credential
from edge.traffic.formats.entries import READS, Entry, Message, compact_json, split_url, to_bytes
from edge.traffic.formats.inference import SIGN_IN_PATH, issued_credential
from edge.traffic.redact.secrets import KEY_PREFIX, MASK, is_password_name
from edge.traffic.replay.capture import Call
from edge.traffic.replay.ids import RANDOM_PART, Renames, fresh_id, ids_made_by, paired_ids

_CONDITIONS = ("if-none-match", "if-modified-since")
_FORM_PASSWORD = re.compile(rf"(?<=password=){MASK}(?![^&])", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Logins:
    """What stands in for the credentials that a capture no longer holds."""

    api_key: str | None = field(default=None, repr=False)
    cookie: str | None = field(default=None, repr=False)
    # For the recorded sign-in, whose cookie then serves the requests after it.
    password: str | None = field(default=None, repr=False)
    # Send those that an uncleaned capture does hold.
    recorded: bool = False


class Resent(NamedTuple):
    method: str
    target: str
    headers: list[tuple[str, str]]
    body: bytes


class CannotSend(Exception):
    """The message is the reason for the skip."""


class Resender:
    def __init__(self, origin: str, logins: Logins, *, hides_logins: bool) -> None:
        self._origin = origin
        self._logins = logins
        self._hides_logins = hides_logins
        self.renames = Renames()
        # Today's secrets, by what the capture has in their place.
        self._issued: dict[str, str] = {}
        self._latest_cookie: Credential | None = None
        self._has_written = False
        self._revision_shift = 0

    def request(self, call: Call) -> Resent:
        if MASK in call.target:
            raise CannotSend("its address held a secret, which was removed")
        credentials = self._credentials(call)
        # The body comes first, for it may make ids.
        body = self._body(call)
        return Resent(
            call.entry.method, self.renames.in_target(call.target), self._headers(call) + credentials, body
        )

    def _credentials(self, call: Call) -> list[tuple[str, str]]:
        logins, recorded = self._logins, call.credential
        cookie = Credential("Cookie", logins.cookie) if logins.cookie else None
        key = Credential("Authorization", logins.api_key) if logins.api_key else None
        if recorded is None:
            chosen = (self._latest_cookie or cookie or key) if self._hides_logins else None
        elif recorded.secret in self._issued:
            chosen = Credential(recorded.header, self._issued[recorded.secret])
        elif logins.recorded and MASK not in recorded.secret:
            chosen = recorded
        elif call.caller is None:
            # It was refused then, and no login is the nearest thing to a bad one.
            chosen = None
        elif not (chosen := (cookie or key) if recorded.header == "Cookie" else (key or cookie)):
            raise CannotSend("it needs a login; give --api-key-file or --cookie-file")
        return [chosen.as_header()] if chosen else []

    def _headers(self, call: Call) -> list[tuple[str, str]]:
        # As at the gate: this also drops the headers that would turn a GET into another method.
        ordinary, _ = filter_request_headers(CIMultiDict(call.entry.request.headers_for_decoded_body()))
        headers = [("Accept-Encoding", "gzip")]
        for name, value in ordinary:
            lower = name.lower()
            if lower in ("origin", "referer") and (parts := split_url(value)) and parts[0] == call.origin:
                value = self._origin + (self.renames.in_target(parts[1]) if lower == "referer" else "")
            stale = lower in _CONDITIONS and call.entry.status != 304
            if not (stale or lower == "accept-encoding" or MASK in value):
                headers.append((name, value))
        return headers

    def _body(self, call: Call) -> bytes:
        request = call.entry.request
        if request.body is None or request.gap:
            raise CannotSend(f"the request's body was not captured: {request.gap}")
        if isinstance(value := request.json(), dict | list):
            for made in ids_made_by(call.target.partition("?")[0], value):
                # The backend may know the recorded one, and would take this for a repeat.
                if made not in self.renames:
                    self.renames.add(made, fresh_id(made))
            today = self._fill(call, self.renames.in_json(value))
            return request.body if today == value else to_bytes(compact_json(today))
        text = self.renames.in_text(request.body.decode("latin-1"))
        if MASK in _FORM_PASSWORD.sub("", text):
            raise CannotSend("its body held a secret, which was removed")
        return _FORM_PASSWORD.sub(lambda _: quote_plus(self._password(call)), text).encode(
            "latin-1", "replace"
        )

    def _fill(self, call: Call, value: Any, name: str = "") -> Any:
        if isinstance(value, dict):
            return {key: self._fill(call, item, key) for key, item in value.items()}
        if isinstance(value, list):
            return [self._fill(call, item, name) for item in value]
        if type(value) is int and name.startswith("expected") and name.endswith("Revision"):
            return value + self._revision_shift
        if value == MASK and is_password_name(name):
            return self._password(call)
        if isinstance(value, str) and MASK in value:
            raise CannotSend("its body held a secret, which was removed")
        return value

    def _password(self, call: Call) -> str:
        """For a sign-in alone. Any other request might store it, or hand it to an agent or a board."""
        if call.target.partition("?")[0] != SIGN_IN_PATH:
            raise CannotSend("its body held a secret, which was removed")
        if call.entry.status >= 400:
            raise CannotSend("a failed sign-in, whose password was removed")
        if self._logins.password is None:
            raise CannotSend("its password was removed; give --password-file")
        return self._logins.password

    def learn(self, call: Call, old: Any, answer: Message, new: Any) -> None:
        """From the recorded answer and today's, as JSON, of a request that succeeded both times."""
        wrote = call.entry.method not in READS
        self._has_written |= wrote
        for recorded, live in paired_ids(old, new):
            if wrote:
                self.renames.add(recorded, live)
            elif recorded not in self.renames and RANDOM_PART.search(str(recorded)):
                # What was there before the first write was not issued by this replay, and keeps its id.
                self.renames.add(recorded, live if self._has_written else recorded)
        places = (message.header("location").partition("?")[0] for message in (call.entry.answer, answer))
        recorded, live = (place.rpartition("/")[2] for place in places)
        if wrote and call.entry.status in (201, 202) and recorded and live:
            self.renames.add(recorded, live)
        self._learn_secrets(call.entry, answer, old, new)
        for name in ("revision", "workspaceRevision"):
            then, now = _find(old, name), _find(new, name)
            if type(then) is int and type(now) is int:
                self._revision_shift = now - then

    def _learn_secrets(self, entry: Entry, answer: Message, old: Any, new: Any) -> None:
        if cookie := issued_credential(answer):
            self._latest_cookie = cookie
            if recorded := issued_credential(entry.answer):
                self._issued[recorded.secret] = cookie.secret
        then, now = _find(old, "secret"), _find(new, "secret")
        if isinstance(then, str) and isinstance(now, str) and re.fullmatch(rf"{KEY_PREFIX}[\w-]+", now):
            self._issued[then] = now


def _find(value: Any, name: str) -> Any:
    """A field of an answer, or of an object directly in it."""
    holders = [value, *value.values()] if isinstance(value, dict) else []
    return next((holder[name] for holder in holders if isinstance(holder, dict) and name in holder), None)
