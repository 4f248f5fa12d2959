"""The login check that sends a credential to a login service, and reads the caller from its response."""

import logging
from dataclasses import replace
from datetime import UTC, datetime
from urllib.parse import urljoin, urlsplit

import orjson
from pydantic import TypeAdapter, ValidationError

from edge.escaping import printable
from edge.log_throttle import LogThrottle
from edge.logins.caller import CheckResult, CheckUnavailable, Invalid, Login, UnreadableCredential
from edge.logins.credentials import Credential
from edge.logins.expressions import CallerReader, UnreadableCaller
from edge.logins.fetch import Fetcher
from edge.logins.reasons import Reason
from edge.logins.renewal import renewal_lines
from edge.logins.settings import ID_FROM, ROLES_FROM, LoginServiceSettings, is_url

log = logging.getLogger(__name__)

_MAX_KEYS_CHARS = 300
_DATETIME = TypeAdapter(datetime)
_CLOUD_API = CallerReader(ID_FROM, ROLES_FROM)
_TURNED_DOWN = Invalid(Reason.TURNED_DOWN)


class LoginService:
    """One URL that checks credentials. `path` is a URL, or a path on `backend`, and comes from `flag`."""

    def __init__(
        self, settings: LoginServiceSettings, backend: str, path: str, flag: str = "--session-path"
    ) -> None:
        self.url = path if is_url(path) else backend + path
        self._name = "the login service's check" if is_url(path) else "the backend's login check"
        # A query may hold a secret.
        self._setting = f"{flag} {path.partition('?')[0]}"
        self._has_named_a_caller = False
        self._log_throttle = LogThrottle()
        self._read_caller = CallerReader(settings.id_from, settings.roles_from)
        # cloud-api never redirects a check, so there a redirect is a fault and must sign nobody out.
        self._may_redirect = is_url(path) or settings.id_from != ID_FROM

    async def check(self, fetcher: Fetcher, credential: Credential) -> CheckResult:
        try:
            response, body, *_ = await fetcher.fetch(self.url, [credential.as_header()])
            login = self.read(response.status, body, response.headers.get("Location"))
        except CheckUnavailable as error:
            raise type(error)(f"{self._name} failed: {error} ({self._setting})", error.reason) from None
        if response.status == 200 and not self._has_named_a_caller:
            self._report_setup(body, login)
        # A cookie that is set for a key would outlive the key, as a second login that nobody asked for.
        if not login or credential.header != "Cookie":
            return login
        lines = renewal_lines(response.headers.getall("Set-Cookie", ()), credential)
        return replace(login, set_cookies=lines) if lines else login

    def _report_setup(self, body: bytes, login: CheckResult) -> None:
        """A wrong expression refuses every caller with no error, so say what the first responses held."""
        reader = self._read_caller
        if login:
            self._has_named_a_caller = True
            missing = None if login.caller.roles else f"no role at --roles-from {reader.roles_from.text}"
        else:
            missing = f"no id at --id-from {reader.id_from.text}" if login.reason is Reason.NO_ID else None
        if missing and self._log_throttle.allow(missing):
            keys = printable(", ".join(_fields(orjson.loads(body)))[:_MAX_KEYS_CHARS])
            log.info("the response of %s has %s; its keys are %s", self._setting, missing, keys)

    def read(self, status: int, body: bytes, location: str | None) -> CheckResult:
        if self._may_redirect and status in (302, 303, 307) and location and self._is_another_page(location):
            return _TURNED_DOWN
        return read_login_response(status, body, self._read_caller)

    def _is_another_page(self, location: str) -> bool:
        """True for a sign-in page. A redirect to HTTPS, or to add a slash, means that our URL is wrong."""
        try:
            return urlsplit(urljoin(self.url, location)).path.rstrip("/") != urlsplit(self.url).path.rstrip(
                "/"
            )
        except ValueError:
            return False


def read_login_response(status: int, body: bytes, read_caller: CallerReader = _CLOUD_API) -> CheckResult:
    if status in (401, 403):
        return _TURNED_DOWN
    if status != 200:
        raise (UnreadableCredential if status in (400, 431) else CheckUnavailable)(
            f"it responded with {status}"
        )
    try:
        document = orjson.loads(body)
    except orjson.JSONDecodeError:
        raise CheckUnavailable("its response is not JSON") from None
    fields = _fields(document)
    if fields.get("authenticated") is False:
        return _TURNED_DOWN
    try:
        caller = read_caller(document)
    except UnreadableCaller as error:
        raise CheckUnavailable(f"in its response, {error}") from None
    if caller is None and read_caller.id_from.text == ID_FROM and fields.get("actor") is not None:
        raise CheckUnavailable("the actor in its response has no id")
    if caller:
        return Login(caller, _expiry(fields))
    # Some services say "nobody" with 200 and an empty document, such as `{"user": null}`.
    return Invalid(Reason.NO_ID) if any(fields.values()) else _TURNED_DOWN


def _fields(document: object) -> dict[str, object]:
    return document if isinstance(document, dict) else {}


def _expiry(document: dict[str, object]) -> float | None:
    try:
        expires = _DATETIME.validate_python(document.get("expiresAt"))
    except ValidationError:
        return None
    return expires.replace(tzinfo=expires.tzinfo or UTC).timestamp()
