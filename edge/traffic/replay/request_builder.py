"""Building a live request from a recorded one, with live ids, a live login and the target's origin."""

import re
from typing import Any, NamedTuple
from urllib.parse import quote_plus

from multidict import CIMultiDict

from edge.gate.headers import filter_request_headers
from edge.traffic.formats.entries import GET_AND_HEAD, Message, compact_json, split_url, to_bytes
from edge.traffic.redact.secrets import KEY_PREFIX, MASK, is_password_name
from edge.traffic.replay.callers import is_sign_in
from edge.traffic.replay.capture import RecordedExchange
from edge.traffic.replay.ids import RANDOM_PART, IdMap, client_generated_ids, fresh_id, paired_ids
from edge.traffic.replay.logins import CannotSend, LiveLogin, LiveLogins

_CONDITIONAL_HEADERS = ("if-none-match", "if-modified-since")
_FORM_PASSWORD = re.compile(rf"(?<=password=){MASK}(?![^&])", re.IGNORECASE)


class LiveRequest(NamedTuple):
    method: str
    target: str
    headers: list[tuple[str, str]]
    body: bytes
    # Not in `headers`, because the response to an earlier poll may have renewed the cookie.
    login: LiveLogin | None


class RequestBuilder:
    """Builds each live request, using the ids, secrets and revisions that `learn` found in responses."""

    def __init__(self, origin: str, logins: LiveLogins) -> None:
        self._origin = origin
        self._logins = logins
        self.id_map = IdMap()
        self._has_written = False
        self._revision_shift = 0

    def request(self, exchange: RecordedExchange, login: LiveLogin | None) -> LiveRequest:
        if MASK in exchange.target:
            raise CannotSend("its address held a secret, which was removed")
        # Build the body first: it may add ids to `id_map` that the target and headers also use.
        body = self._body(exchange)
        return LiveRequest(
            exchange.entry.method,
            self.id_map.in_target(exchange.target),
            self._headers(exchange),
            body,
            login,
        )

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
        if not is_sign_in(exchange):
            raise CannotSend("its body held a secret, which was removed")
        return self._logins.password(exchange)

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
        self._learn_key(old, new)
        for name in ("revision", "workspaceRevision"):
            before, after = _find(old, name), _find(new, name)
            if type(before) is int and type(after) is int:
                self._revision_shift = after - before

    def _learn_key(self, old: Any, new: Any) -> None:
        before, after = _find(old, "secret"), _find(new, "secret")
        if isinstance(before, str) and isinstance(after, str) and re.fullmatch(rf"{KEY_PREFIX}[\w-]+", after):
            self._logins.learn_key(before, after)


def _find(value: Any, name: str) -> Any:
    """Return the field `name` of a JSON object, or of an object directly inside it."""
    objects = [value, *value.values()] if isinstance(value, dict) else []
    return next((each[name] for each in objects if isinstance(each, dict) and name in each), None)
