"""The login check that sends a credential to the backend, and reads the user from its response."""

from datetime import UTC, datetime

import orjson
from pydantic import TypeAdapter, ValidationError

from edge.logins.caller import Caller, CheckUnavailable, Login, UnreadableCredential
from edge.logins.credentials import Credential
from edge.logins.fetch import Fetcher

_DATETIME = TypeAdapter(datetime)


async def introspect(fetcher: Fetcher, url: str, credential: Credential) -> Login | None:
    try:
        return read_login_response(*await fetcher.get(url, [credential.as_header()]))
    except CheckUnavailable as error:
        raise type(error)(f"the backend's login check failed: {error}") from None


def read_login_response(status: int, body: bytes) -> Login | None:
    if status in (401, 403):
        return None
    if status != 200:
        raise (UnreadableCredential if status in (400, 431) else CheckUnavailable)(
            f"it responded with {status}"
        )
    try:
        document = orjson.loads(body)
    except orjson.JSONDecodeError:
        raise CheckUnavailable("its response is not JSON") from None
    if (
        not isinstance(document, dict)
        or document.get("actor") is None
        or document.get("authenticated") is False
    ):
        return None
    match document["actor"]:
        case {"id": str() | int() as actor_id} as actor if actor_id != "" and not isinstance(actor_id, bool):
            role = actor.get("role")
            return Login(
                Caller(str(actor_id), (role,) if isinstance(role, str) and role else ()), _expiry(document)
            )
    raise CheckUnavailable("the actor in its response has no id")


def _expiry(document: dict[str, object]) -> float | None:
    try:
        expires = _DATETIME.validate_python(document.get("expiresAt"))
    except ValidationError:
        return None
    return expires.replace(tzinfo=expires.tzinfo or UTC).timestamp()
