"""The login check that verifies a JWT in the edge, with no request to the backend."""

import json
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import jwt

from edge.log_throttle import LogThrottle
from edge.logins.caller import CheckResult, Invalid, Login, LoginCheck
from edge.logins.credentials import Credential
from edge.logins.expressions import CallerReader, UnreadableCaller
from edge.logins.reasons import Reason
from edge.logins.settings import JWT_ID_FROM, LoginSettings

log = logging.getLogger(__name__)

LEEWAY_SECONDS = 30

# Returns the keys for a token's `kid`. Each fixes its algorithm. With True, it looks for newer keys first.
FindKeys = Callable[[str | None, bool], Awaitable[list[jwt.PyJWK]]]

# Python's built-in errors come from claims of the wrong type, such as `"exp": []`.
_MALFORMED = (jwt.PyJWTError, TypeError, ValueError, OverflowError, RecursionError)

# The reason for the access line, and words for the log. PyJWT's own messages may quote the token.
_REFUSALS: dict[type[Exception], tuple[Reason, str]] = {
    jwt.ExpiredSignatureError: (Reason.EXPIRED, "it has expired"),
    jwt.ImmatureSignatureError: (
        Reason.NOT_YET_VALID,
        "its iat or nbf lies in the future; compare the clocks",
    ),
    jwt.InvalidSignatureError: (Reason.BAD_SIGNATURE, "its signature does not match the key"),
    jwt.InvalidAlgorithmError: (Reason.WRONG_ALGORITHM, "its algorithm is not the key's"),
    jwt.InvalidIssuerError: (Reason.WRONG_ISSUER, "its iss is not the configured issuer"),
    jwt.InvalidAudienceError: (Reason.WRONG_AUDIENCE, "its aud is not the configured audience"),
    jwt.exceptions.InvalidSubjectError: (
        Reason.NO_ID,
        "its sub (subject) must be a string that is not empty",
    ),
    jwt.InvalidKeyError: (Reason.UNKNOWN_KEY, "its kid names no key in the JWKS"),
}
_MISSING_CLAIMS = {
    "sub": Reason.NO_ID,
    "exp": Reason.NO_EXPIRY,
    "iss": Reason.WRONG_ISSUER,
    "aud": Reason.WRONG_AUDIENCE,
}


class _NoId(UnreadableCaller):
    pass


def _why_refused(error: Exception) -> tuple[Reason, str]:
    if isinstance(error, jwt.MissingRequiredClaimError):
        return _MISSING_CLAIMS[error.claim], f"it has no {error.claim} claim"
    if isinstance(error, UnreadableCaller):
        return Reason.NO_ID if isinstance(error, _NoId) else Reason.UNREADABLE_CLAIMS, str(error)
    return _REFUSALS.get(type(error), (Reason.MALFORMED, "it is not a well-formed JWT"))


def shared_secret(secret: bytes) -> FindKeys:
    key = jwt.PyJWK({"kty": "oct", "k": jwt.utils.base64url_encode(secret).decode()}, "HS256")

    async def find(_kid: str | None, _refetch: bool) -> list[jwt.PyJWK]:
        return [key]

    return find


class TokenCheck:
    def __init__(self, find_keys: FindKeys, settings: LoginSettings) -> None:
        self._find_keys = find_keys
        self._settings = settings
        self._read_caller = CallerReader(settings.jwt_id_from, settings.jwt_roles_from)
        self._needs_sub = settings.jwt_id_from == JWT_ID_FROM
        self._log_throttle = LogThrottle()

    async def __call__(self, credential: Credential) -> CheckResult:
        try:
            return await self._verify(credential.secret.strip('"'))
        except _MALFORMED as error:
            reason, words = _why_refused(error)
            what = "login cookie" if credential.header == "Cookie" else "Bearer token"
            if self._log_throttle.allow((what, words)):
                log.warning("refused a %s: %s", what, words)
            return Invalid(reason)

    async def _verify(self, token: str) -> Login:
        header = jwt.get_unverified_header(token)
        if not (keys := await self._find_keys(header.get("kid"), False)):
            raise jwt.InvalidKeyError
        try:
            claims = self._decode(token, header.get("alg"), keys)
        except (jwt.InvalidSignatureError, jwt.InvalidAlgorithmError):
            # The issuer may have published another key under the same `kid`.
            if (newer := await self._find_keys(header.get("kid"), True)) == keys:
                raise
            claims = self._decode(token, header.get("alg"), newer)
        if (caller := self._read_caller(claims)) is None:
            if self._needs_sub:
                raise jwt.exceptions.InvalidSubjectError
            raise _NoId(f"{self._settings.jwt_id_from} finds no id in its claims")
        return Login(caller, float(claims["exp"]) + LEEWAY_SECONDS)

    def _decode(self, token: str, algorithm: object, keys: list[jwt.PyJWK]) -> dict[str, Any]:
        if not (keys := [key for key in keys if key.algorithm_name == algorithm]):
            raise jwt.InvalidAlgorithmError
        for key in keys:
            with suppress(jwt.InvalidSignatureError):
                return jwt.decode(
                    token,
                    key,
                    algorithms=[key.algorithm_name],
                    issuer=self._settings.jwt_issuer,
                    audience=self._settings.jwt_audience,
                    leeway=LEEWAY_SECONDS,
                    options={
                        "require": ["sub", "exp"] if self._needs_sub else ["exp"],
                        "verify_sub": self._needs_sub,
                        "verify_aud": self._settings.jwt_audience is not None,
                    },
                )
        raise jwt.InvalidSignatureError


@dataclass(frozen=True, slots=True)
class ByShape:
    """Verifies a cookie or a Bearer credential in a JWT's shape, and asks the login service about the rest.

    A JWT that is refused is never tried at the service, which may not check its issuer or audience.
    """

    tokens: TokenCheck
    service: LoginCheck

    def choose(self, credential: Credential) -> LoginCheck:
        is_bearer = credential.header == "Authorization" and not credential.name
        may_be_token = is_bearer or credential.header == "Cookie"
        return self.tokens if may_be_token and is_jwt(credential.secret.strip('"')) else self.service

    async def __call__(self, credential: Credential) -> CheckResult:
        return await self.choose(credential)(credential)


def is_jwt(text: str) -> bool:
    """Three parts, of which the first names an algorithm. An API key may have two dots as well."""
    try:
        header = json.loads(jwt.utils.base64url_decode(text.partition(".")[0]))
    except _MALFORMED:
        return False
    return text.count(".") == 2 and isinstance(header, dict) and "alg" in header
