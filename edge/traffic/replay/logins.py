"""Choosing the login that stands in for each recorded caller, and keeping each login's cookie up to date."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from edge.logins.credentials import Credential, CredentialNames, login_cookie, typed_key
from edge.logins.renewal import renewal_lines, renewed_cookie
from edge.traffic.formats.entries import GET_AND_HEAD, Message
from edge.traffic.formats.inference import SIGN_IN_PATH, issued_credential
from edge.traffic.redact.secrets import MASK
from edge.traffic.replay.callers import RecordedCallers, is_sign_in
from edge.traffic.replay.capture import Capture, RecordedExchange

# The label of a file that was given without `WHO=`. It stands in for every caller who has no other.
ANYONE = ""


class CannotSend(Exception):
    """The recorded request cannot be sent. The message is the skip reason in the report."""


@dataclass(frozen=True, slots=True)
class ReplayCredentials:
    """The secrets to send in place of the redacted ones, by *label*: a caller, a role or `ANYONE`."""

    api_keys: Mapping[str, str] = field(default_factory=dict, repr=False)
    cookies: Mapping[str, str] = field(default_factory=dict, repr=False)
    # For the recorded sign-ins. Later requests use the cookie that each sign-in returns.
    passwords: Mapping[str, str] = field(default_factory=dict, repr=False)
    # Send the recorded credentials, if the capture is not redacted and still holds them.
    recorded: bool = False

    @property
    def labels(self) -> list[str]:
        return [*self.api_keys, *self.cookies, *self.passwords]

    def secrets(self, names: CredentialNames) -> list[str]:
        keys = (typed_key(text, names).secret for text in self.api_keys.values())
        cookies = (_typed_cookie(text, names).secret for text in self.cookies.values())
        return [*keys, *cookies, *self.passwords.values()]


@dataclass(slots=True, eq=False)
class LiveLogin:
    """One key, or one cookie through all of its renewals."""

    credential: Credential
    # Who it is said to be. Only the target can confirm that.
    labels: set[str] = field(default_factory=set)
    # It is the very credential that the capture holds.
    is_recorded: bool = False
    # The ids of the recorded callers whose accepted writes it has sent.
    wrote_for: set[str] = field(default_factory=set)

    def follow_renewal(self, method: str, target: str, response: Message) -> None:
        """Follow a renewed cookie, as a browser does. The capture may have renewed it elsewhere."""
        if self.credential.header != "Cookie":
            return
        lines = (value for name, value in response.headers if name.lower() == "set-cookie")
        renewed = renewed_cookie(renewal_lines(lines, self.credential)) or self.credential
        signs_in = target.partition("?")[0] == SIGN_IN_PATH
        # Such a write may have switched to another user.
        if method not in GET_AND_HEAD and (signs_in or renewed != self.credential):
            self.labels.clear()
        if not signs_in:
            self.credential = renewed


class LiveLogins:
    def __init__(self, capture: Capture, callers: RecordedCallers, given: ReplayCredentials) -> None:
        callers.check_labels(label for label in given.labels if label != ANYONE)
        self._callers = callers
        self._given = given
        self._lacks_credentials = capture.lacks_credentials
        # By secret: labels that were given the same cookie must share its renewals.
        self._from_files: dict[str, LiveLogin] = {}
        # By the secret's value in the capture: the logins that the replay was issued, and the recorded ones.
        self._from_capture: dict[str, LiveLogin] = {}
        self._issued_keys: dict[str, str] = {}
        self._latest_cookie: LiveLogin | None = None

    def choose(self, exchange: RecordedExchange) -> LiveLogin | None:
        """Return the login to send, or None for an anonymous request. Raises `CannotSend`."""
        recorded = exchange.credential
        if recorded and (login := self._for_recorded(recorded)):
            return login
        # A sign-in could end a given cookie, or turn it into another user's.
        if is_sign_in(exchange):
            return None
        if recorded is None:
            return (self._latest_cookie or self._from_file(exchange)) if self._lacks_credentials else None
        # The recorded credential was refused. Sending none is the closest match to an invalid one.
        if exchange.caller is None:
            return None
        if login := self._from_file(exchange):
            return login
        who = next(iter(exchange.caller.roles or self._callers.labels(exchange.caller)), None)
        file = f"{who}=FILE" if who else "FILE"
        raise CannotSend(f"it needs a login; give --api-key-file {file} or --cookie-file {file}")

    def _for_recorded(self, recorded: Credential) -> LiveLogin | None:
        if recorded.secret not in self._from_capture:
            if key := self._issued_keys.get(recorded.secret):
                # No label: the key belongs to whichever login created it.
                self._from_capture[recorded.secret] = LiveLogin(recorded._replace(secret=key))
            elif self._given.recorded and MASK not in recorded.secret:
                self._from_capture[recorded.secret] = LiveLogin(recorded, is_recorded=True)
        login = self._from_capture.get(recorded.secret)
        if login and recorded.header != "Cookie":
            login.credential = recorded._replace(secret=login.credential.secret)
        return login

    def _from_file(self, exchange: RecordedExchange) -> LiveLogin | None:
        """The most specific label wins. Within a label, the kind of credential that was recorded does."""
        recorded, given = exchange.credential, self._given
        prefers_key = recorded is not None and recorded.header != "Cookie"
        for label in (*self._callers.labels(exchange.caller), ANYONE):
            if label in given.api_keys and (prefers_key or label not in given.cookies):
                key = typed_key(given.api_keys[label], exchange.names, recorded)
                login = self._shared(key, given.api_keys, label)
                login.credential = key
                return login
            if label in given.cookies:
                return self._shared(_typed_cookie(given.cookies[label], exchange.names), given.cookies, label)
        return None

    def _shared(self, credential: Credential, files: Mapping[str, str], label: str) -> LiveLogin:
        if credential.secret not in self._from_files:
            labels = {each for each, text in files.items() if text == files[label]} - {ANYONE}
            self._from_files[credential.secret] = LiveLogin(credential, labels)
        return self._from_files[credential.secret]

    def password(self, sign_in: RecordedExchange) -> str:
        """Raises `CannotSend` if none was given for the caller who signs in."""
        labels, passwords = self._callers.labels(self._callers.signing_in(sign_in)), self._given.passwords
        for label in (*labels, ANYONE):
            if label in passwords:
                return passwords[label]
        who = f" {labels[0]}=FILE" if labels and passwords else ""
        raise CannotSend(f"its password was removed; give --password-file{who}")

    def learn_cookie(self, exchange: RecordedExchange, sent: LiveLogin | None, response: Message) -> None:
        """After a request that succeeded both in the capture and live, pair the cookies that they got."""
        recorded = issued_credential(exchange.entry.response, exchange.names)
        live = issued_credential(response, exchange.names)
        if sent and sent.credential.header == "Cookie" and not is_sign_in(exchange):
            # A renewal, on one side or both. A given cookie needs no pairing: its label finds it again.
            is_given = sent in self._from_files.values()
            if recorded and not is_given and (live or not sent.is_recorded):
                self._from_capture[recorded.secret] = sent
        elif live:
            # A sign-in sends the recorded user name, so its cookie is that caller's.
            caller = self._callers.signing_in(exchange)
            self._latest_cookie = LiveLogin(live, set(self._callers.labels(caller)))
            if recorded:
                self._from_capture[recorded.secret] = self._latest_cookie

    def learn_key(self, recorded: str, live: str) -> None:
        self._issued_keys[recorded] = live
        self._from_capture.pop(recorded, None)


def _typed_cookie(text: str, names: CredentialNames) -> Credential:
    return login_cookie(text.removeprefix(f"{names.cookie}="), names.cookie)
