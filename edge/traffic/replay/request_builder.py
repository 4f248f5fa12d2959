"""Building a live request from a recorded one, with live ids, live credentials and the target's origin."""

import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from urllib.parse import quote_plus

from multidict import CIMultiDict

from edge.gate.headers import filter_request_headers
from edge.logins.credentials import Credential, login_cookie, typed_key
from edge.logins.renewal import renewal_lines, renewed_cookie
from edge.traffic.formats.entries import GET_AND_HEAD, Message, compact_json, split_url, to_bytes
from edge.traffic.formats.inference import SIGN_IN_PATH, issued_credential
from edge.traffic.redact.secrets import KEY_PREFIX, MASK, is_password_name
from edge.traffic.replay.capture import RecordedExchange
from edge.traffic.replay.ids import RANDOM_PART, IdMap, client_generated_ids, fresh_id, paired_ids

_CONDITIONAL_HEADERS = ("if-none-match", "if-modified-since")
_FORM_PASSWORD = re.compile(rf"(?<=password=){MASK}(?![^&])", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class ReplayCredentials:
    """The credentials to send in place of those that were redacted from the capture."""

    api_key: str | None = field(default=None, repr=False)
    cookie: str | None = field(default=None, repr=False)
    # The password for the recorded sign-in. Later requests use the cookie that this sign-in returns.
    password: str | None = field(default=None, repr=False)
    # Send the recorded credentials, if the capture is not redacted and still holds them.
    recorded: bool = False


class LiveRequest(NamedTuple):
    method: str
    target: str
    headers: list[tuple[str, str]]
    body: bytes
    # Not in `headers`: see `RequestBuilder.credential_headers`.
    credential: Credential | None


class CannotSend(Exception):
    """The recorded request cannot be sent. The message is the skip reason in the report."""


class RequestBuilder:
    """Builds each live request, using the ids, secrets and revisions that `learn` found in responses."""

    def __init__(self, origin: str, credentials: ReplayCredentials, *, lacks_credentials: bool) -> None:
        self._origin = origin
        self._credentials = credentials
        self._lacks_credentials = lacks_credentials
        self.id_map = IdMap()
        # The cookies and API keys that were issued during the replay, keyed by their value in the capture.
        self._issued: dict[str, str] = {}
        # The newest value of each cookie that the target has renewed.
        self._renewed: dict[Credential, Credential] = {}
        self._latest_cookie: Credential | None = None
        self._has_written = False
        self._revision_shift = 0

    def request(self, exchange: RecordedExchange) -> LiveRequest:
        if MASK in exchange.target:
            raise CannotSend("its address held a secret, which was removed")
        credential = self._credential(exchange)
        # Build the body first: it may add ids to `id_map` that the target and headers also use.
        body = self._body(exchange)
        return LiveRequest(
            exchange.entry.method,
            self.id_map.in_target(exchange.target),
            self._headers(exchange),
            body,
            credential,
        )

    def _credential(self, exchange: RecordedExchange) -> Credential | None:
        credentials, recorded = self._credentials, exchange.credential
        name, cookie = exchange.names.cookie, None
        if credentials.cookie:
            cookie = login_cookie(credentials.cookie.removeprefix(f"{name}="), name)
        key = typed_key(credentials.api_key, exchange.names, recorded) if credentials.api_key else None
        if recorded is None:
            chosen = (self._latest_cookie or cookie or key) if self._lacks_credentials else None
        elif recorded.secret in self._issued:
            chosen = recorded._replace(secret=self._issued[recorded.secret])
        elif credentials.recorded and MASK not in recorded.secret:
            chosen = recorded
        elif exchange.caller is None:
            # The recorded credential was refused. Sending none is the closest match to an invalid one.
            chosen = None
        elif not (chosen := (cookie or key) if recorded.header == "Cookie" else (key or cookie)):
            raise CannotSend("it needs a login; give --api-key-file or --cookie-file")
        return chosen

    def credential_headers(self, request: LiveRequest) -> list[tuple[str, str]]:
        """Call it for each send: the response to an earlier poll may have renewed the cookie."""
        credential = request.credential and self._renewed.get(request.credential, request.credential)
        return [credential.as_header()] if credential else []

    def note_renewal(self, request: LiveRequest, response: Message) -> None:
        """Follow a renewed cookie, as a browser does. The capture may have renewed it elsewhere."""
        sent = request.credential
        if sent is None or sent.header != "Cookie" or request.target.partition("?")[0] == SIGN_IN_PATH:
            return
        lines = (value for name, value in response.headers if name.lower() == "set-cookie")
        if renewed := renewed_cookie(renewal_lines(lines, sent)):
            old = self._renewed.get(sent, sent)
            self._renewed = {first: renewed if last == old else last for first, last in self._renewed.items()}
            self._renewed[sent] = self._renewed[old] = renewed

    def _headers(self, exchange: RecordedExchange) -> list[tuple[str, str]]:
        # Use the gate's filter. It also drops the method-override headers, which could turn a GET into a
        # write.
        ordinary, _ = filter_request_headers(CIMultiDict(exchange.entry.request.headers_for_decoded_body()))
        headers = [("Accept-Encoding", "gzip")]
        for name, value in ordinary:
            lower = name.lower()
            if lower in ("origin", "referer") and (parts := split_url(value)) and parts[0] == exchange.origin:
                value = self._origin + (self.id_map.in_target(parts[1]) if lower == "referer" else "")
            stale = lower in _CONDITIONAL_HEADERS and exchange.entry.status != 304
            if not (stale or lower == "accept-encoding" or MASK in value):
                headers.append((name, value))
        return headers

    def _body(self, exchange: RecordedExchange) -> bytes:
        request = exchange.entry.request
        if request.body is None or request.missing_reason:
            raise CannotSend(f"the request's body was not captured: {request.missing_reason}")
        if isinstance(value := request.json(), dict | list):
            for generated in client_generated_ids(exchange.target.partition("?")[0], value):
                # Generate a new id. The backend may know the recorded id, and would treat the request as a
                # duplicate.
                if generated not in self.id_map:
                    self.id_map.add(generated, fresh_id(generated))
            updated = self._fill_in(exchange, self.id_map.in_json(value))
            return request.body if updated == value else to_bytes(compact_json(updated))
        text = self.id_map.in_text(request.body.decode("latin-1"))
        if MASK in _FORM_PASSWORD.sub("", text):
            raise CannotSend("its body held a secret, which was removed")
        return _FORM_PASSWORD.sub(lambda _: quote_plus(self._password(exchange)), text).encode(
            "latin-1", "replace"
        )

    def _fill_in(self, exchange: RecordedExchange, value: Any, name: str = "") -> Any:
        if isinstance(value, dict):
            return {key: self._fill_in(exchange, item, key) for key, item in value.items()}
        if isinstance(value, list):
            return [self._fill_in(exchange, item, name) for item in value]
        if type(value) is int and name.startswith("expected") and name.endswith("Revision"):
            return value + self._revision_shift
        if value == MASK and is_password_name(name):
            return self._password(exchange)
        if isinstance(value, str) and MASK in value:
            raise CannotSend("its body held a secret, which was removed")
        return value

    def _password(self, exchange: RecordedExchange) -> str:
        """Return the password, but only for a sign-in. Raises `CannotSend` otherwise.

        Any other request might store the password, or pass it to an agent or a board.
        """
        if exchange.target.partition("?")[0] != SIGN_IN_PATH:
            raise CannotSend("its body held a secret, which was removed")
        if exchange.entry.status >= 400:
            raise CannotSend("a failed sign-in, whose password was removed")
        if self._credentials.password is None:
            raise CannotSend("its password was removed; give --password-file")
        return self._credentials.password

    def learn(self, exchange: RecordedExchange, old: Any, response: Message, new: Any) -> None:
        """Learn ids, secrets and revisions from a request that succeeded both in the capture and live.

        `old` and `new` are the JSON bodies of the recorded and the live response.
        """
        wrote = exchange.entry.method not in GET_AND_HEAD
        self._has_written |= wrote
        for recorded, live in paired_ids(old, new):
            if wrote:
                self.id_map.add(recorded, live)
            elif recorded not in self.id_map and RANDOM_PART.search(str(recorded)):
                # An id that is seen before the first write was not issued by this replay, so it is not
                # replaced.
                self.id_map.add(recorded, live if self._has_written else recorded)
        locations = (
            message.header("location").partition("?")[0] for message in (exchange.entry.response, response)
        )
        recorded, live = (location.rpartition("/")[2] for location in locations)
        if wrote and exchange.entry.status in (201, 202) and recorded and live:
            self.id_map.add(recorded, live)
        self._learn_secrets(exchange, response, old, new)
        for name in ("revision", "workspaceRevision"):
            before, after = _find(old, name), _find(new, name)
            if type(before) is int and type(after) is int:
                self._revision_shift = after - before

    def _learn_secrets(self, exchange: RecordedExchange, response: Message, old: Any, new: Any) -> None:
        recorded, sent = issued_credential(exchange.entry.response, exchange.names), exchange.credential
        if cookie := issued_credential(response, exchange.names):
            self._latest_cookie = cookie
            if recorded:
                self._issued[recorded.secret] = cookie.secret
        elif recorded and sent and sent.header == "Cookie" and sent.secret in self._issued:
            # The cookie was renewed in the capture only, so the live one stands for its new value too.
            self._issued[recorded.secret] = self._issued[sent.secret]
        before, after = _find(old, "secret"), _find(new, "secret")
        if isinstance(before, str) and isinstance(after, str) and re.fullmatch(rf"{KEY_PREFIX}[\w-]+", after):
            self._issued[before] = after


def _find(value: Any, name: str) -> Any:
    """Return the field `name` of a JSON object, or of an object directly inside it."""
    objects = [value, *value.values()] if isinstance(value, dict) else []
    return next((each[name] for each in objects if isinstance(each, dict) and name in each), None)
