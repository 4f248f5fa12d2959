"""Keeping a write that was refused in the capture from running in the replay.

Such a write is sent only if what refused it still holds. A file's label may be wrong, and the replay's own
writes may change who a login is, so the target is asked about the login just before each one.
"""

from collections.abc import Callable
from typing import NamedTuple

from edge.gate.responses import SERVICE_ID
from edge.logins.caller import Caller, CheckUnavailable
from edge.logins.introspection import read_login_response
from edge.logins.settings import SESSION_PATH
from edge.traffic.formats.entries import Message
from edge.traffic.replay.callers import RecordedCallers, is_sign_in, user_name_in
from edge.traffic.replay.capture import UNKNOWN_CALLER, RecordedExchange
from edge.traffic.replay.logins import CannotSend, LiveLogin, LiveLogins
from edge.traffic.replay.refusals import Refusal, is_signing_in_or_out
from edge.traffic.replay.target import NoResponse, TargetUnreachable

_HELP_PATH = "/help"
_OFFLINE = "--policy checks it offline"


class _Identity(NamedTuple):
    caller: Caller
    user_name: str | None


class _NotKnown(Exception):
    """The login is not known to be like the recorded one. The message says why."""


class WriteGuard:
    def __init__(
        self,
        callers: RecordedCallers,
        logins: LiveLogins,
        get: Callable[[str, LiveLogin], tuple[int, Message]],
    ) -> None:
        self._callers = callers
        self._logins = logins
        self._get = get
        self._missed_a_write = False
        # Whether a write was sent on the word of a label alone.
        self.trusted_a_label = False

    def note_accepted(self, write: RecordedExchange, login: LiveLogin | None, *, ran: bool) -> None:
        """Call it for each write that may have run in the capture, whether or not it was sent."""
        if is_signing_in_or_out(write):
            return
        self._missed_a_write |= not ran
        if login and write.caller:
            login.wrote_for.add(write.caller.id)

    def login_for(self, write: RecordedExchange, refusal: Refusal) -> LiveLogin | None:
        """Return the login with which a refused write may be sent. Raises `CannotSend`."""
        if refusal is Refusal.CIRCUMSTANCE:
            cause = write.outcome.code or f"status {write.entry.status}"
            raise CannotSend(
                f"a write that was refused for a reason that a replay cannot repeat ({cause}); {_OFFLINE}"
            )
        if refusal is Refusal.ANONYMOUS:
            return None
        if refusal is Refusal.LOGIN and is_sign_in(write):
            raise CannotSend("a failed sign-in, which could succeed now or lock the account")
        if refusal is Refusal.LOGIN and (write.credential or self._logins.choose(write)):
            raise CannotSend(f"a write whose login the backend did not accept; {_OFFLINE}")
        if refusal is Refusal.USER and self._missed_a_write:
            raise CannotSend(
                "a write that the backend refused, perhaps because of an earlier write that did not run in "
                "this replay"
            )
        if (login := self._logins.choose(write)) is None:
            return None
        what = "a possibly refused (redirected) write" if refusal is Refusal.REDIRECT else "a refused write"
        caller = write.caller or UNKNOWN_CALLER
        if caller is UNKNOWN_CALLER:
            if login.is_recorded:
                return login
            raise CannotSend(
                f"{what} by a caller whose role the capture does not show; only "
                "--recorded-credentials can send it, from an unredacted capture"
            )
        try:
            self._check(write, caller, login, same_user=refusal is Refusal.USER)
        except _NotKnown as why:
            own = self._callers.own_labels(caller)
            who = [*own, *caller.roles] if refusal is Refusal.USER else [*caller.roles, *own]
            flag = "--cookie-file" if _is_cookie(write) else "--api-key-file"
            remedy = f"give {flag} {who[0]}=FILE" if who else _OFFLINE
            raise CannotSend(f"{what}, and {why}; {remedy}") from None
        return login

    def _check(self, write: RecordedExchange, caller: Caller, login: LiveLogin, *, same_user: bool) -> None:
        if live := self._identify(login):
            if set(live.caller.roles) != set(caller.roles):
                raise _NotKnown(f"the login has {_roles(live.caller)} where the caller had {_roles(caller)}")
            if same_user and not self._is_same_user(caller, live):
                raise _NotKnown("the login is another user's, who may be allowed to make it")
        elif not login.is_recorded:
            self._check_labels(caller, login, same_user=same_user)
        if same_user and login.wrote_for - {caller.id}:
            raise _NotKnown("the login has made other callers' writes, so it may own what they created")
        # A backend checks the origin of a cookie but not of a key, and may limit what a key can do.
        if same_user and _is_cookie(write) != (login.credential.header == "Cookie"):
            raise _NotKnown("the backend may treat a key and a cookie differently")
        self.trusted_a_label |= not (live or login.is_recorded)

    def _is_same_user(self, caller: Caller, live: _Identity) -> bool:
        # Names come first, because another deployment gives the same user another id.
        if live.user_name and (name := self._callers.user_name(caller)):
            return name == live.user_name
        return caller.id == live.caller.id

    def _check_labels(self, caller: Caller, login: LiveLogin, *, same_user: bool) -> None:
        needed = self._callers.own_labels(caller) if same_user else self._callers.labels(caller)
        if login.labels.isdisjoint(needed) or not login.labels.issubset(self._callers.labels(caller)):
            raise _NotKnown("the target does not say whose the login is")
        # An edge's help page lists those of the visitor's roles that a route names.
        match self._ask(_HELP_PATH, login)[1].json():
            case {"serviceId": name, "routes": list(routes)} if name == SERVICE_ID:
                shown = (each.get("roles") for each in routes if isinstance(each, dict))
                roles = [role for each in shown if isinstance(each, list) for role in each]
                if any(role not in caller.roles for role in roles):
                    raise _NotKnown("the login has a role that the caller did not have")

    def _identify(self, login: LiveLogin) -> _Identity | None:
        """Return who the target says the login is, or None if the target has no such route."""
        status, response = self._ask(SESSION_PATH, login)
        body = response.json()
        if status not in (200, 401) or (status == 200 and body is None):
            return None
        try:
            found = read_login_response(status, response.body or b"")
        except CheckUnavailable:
            found = None
        if not found:
            raise _NotKnown("the target does not recognise the login")
        return _Identity(found.caller, user_name_in(body))

    def _ask(self, path: str, login: LiveLogin) -> tuple[int, Message]:
        try:
            status, response = self._get(path, login)
        except TargetUnreachable:
            raise
        except NoResponse:
            raise _NotKnown("the target did not respond when asked whose the login is") from None
        if status >= 500 or status in (408, 429):
            raise _NotKnown(f"the target responded with {status} when asked whose the login is")
        return status, response


def _is_cookie(exchange: RecordedExchange) -> bool:
    return exchange.credential is not None and exchange.credential.header == "Cookie"


def _roles(caller: Caller) -> str:
    return f"the role {', '.join(caller.roles)[:80]}" if caller.roles else "no role"
