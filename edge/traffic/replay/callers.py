"""The callers of a capture, and the words by which a flag names them: an id, a user name or a role."""

from collections.abc import Iterable, Sequence
from typing import Any

from edge.logins.caller import Caller
from edge.traffic import CaptureError
from edge.traffic.formats.inference import SIGN_IN_PATH, caller_in_login_response, issued_credential
from edge.traffic.replay.capture import Capture, RecordedExchange

_MAX_LISTED = 20


def is_sign_in(exchange: RecordedExchange) -> bool:
    return exchange.entry.method == "POST" and exchange.target.partition("?")[0] == SIGN_IN_PATH


def user_name_in(login_response: Any) -> str | None:
    match login_response:
        case {"actor": {"username": str(name)}} if name:
            return name
    return None


class RecordedCallers:
    def __init__(self, capture: Capture) -> None:
        self._capture_name = capture.name
        self._callers: dict[Caller, None] = {}
        self._user_names: dict[str, str] = {}
        # By entry number: who signs in. A sign-in's own `caller` is whoever was signed in before it.
        self._signing_in: dict[int, Caller] = {}
        owners = {each.credential.secret: each.caller for each in capture.exchanges[::-1] if each.credential}
        for exchange in capture.exchanges:
            entry = exchange.entry
            if named := caller_in_login_response(entry, exchange.target):
                self._user_names[named.id] = user_name_in(entry.response.json()) or self.user_name(named)
            if is_sign_in(exchange):
                # A form's sign-in gets a redirect, which names nobody. Its cookie's later use does.
                cookie = issued_credential(entry.response, exchange.names)
                if named := named or (owners.get(cookie.secret) if cookie else None):
                    self._signing_in[entry.number] = named
            self._callers |= {each: None for each in (exchange.caller, named) if each}
        self._roles = {role for caller in self._callers for role in caller.roles}

    def user_name(self, caller: Caller) -> str:
        """Empty if the capture does not show it."""
        return self._user_names.get(caller.id, "")

    def signing_in(self, exchange: RecordedExchange) -> Caller | None:
        return self._signing_in.get(exchange.entry.number)

    def own_labels(self, caller: Caller) -> list[str]:
        """The words that name this caller alone. A word that is also a role always means the role."""
        return [each for each in (caller.id, self.user_name(caller)) if each and each not in self._roles]

    def labels(self, caller: Caller | None) -> list[str]:
        """The words that fit this caller, the most specific first."""
        return [*self.own_labels(caller), *caller.roles] if caller else []

    def check_labels(self, given: Iterable[str]) -> None:
        """Raise `CaptureError` if a word fits no caller."""
        known = {label for caller in self._callers for label in self.labels(caller)}
        if (unknown := next((label for label in given if label not in known), None)) is None:
            return
        own = dict.fromkeys(" or ".join(self.own_labels(caller)) for caller in self._callers)
        has = (
            f"its roles are: {_listed(sorted(self._roles))}; its callers are: {_listed([*filter(None, own)])}"
            if known
            else "it does not show who its callers are, so give the file alone"
        )
        raise CaptureError(f"{self._capture_name} has no caller or role {unknown!r}; {has}")


def _listed(words: Sequence[str]) -> str:
    more = f" and {len(words) - _MAX_LISTED:,} more" if len(words) > _MAX_LISTED else ""
    return (", ".join(words[:_MAX_LISTED]) or "none") + more
