"""The login check that verifies a JWT cookie in the edge, with no request to the backend."""

import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

import jwt

from edge.log_throttle import LogThrottle
from edge.logins.caller import Caller, Login
from edge.logins.credentials import Credential

log = logging.getLogger(__name__)

LEEWAY_SECONDS = 30

# Returns the key for a token's `kid`, or None. The key also fixes the algorithm.
FindKey = Callable[[str | None], Awaitable[jwt.PyJWK | None]]

# Messages for the log. PyJWT's own messages may quote the token.
_REASONS: dict[type[Exception], str] = {
    jwt.ExpiredSignatureError: "it has expired",
    jwt.ImmatureSignatureError: "its iat or nbf lies in the future; compare the clocks",
    jwt.InvalidSignatureError: "its signature does not match the key",
    jwt.InvalidAlgorithmError: "its algorithm is not the key's",
    jwt.InvalidIssuerError: "its iss is not the configured issuer",
    jwt.InvalidAudienceError: "its aud is not the configured audience",
    jwt.exceptions.InvalidSubjectError: "its sub (subject) must be a string that is not empty",
    jwt.InvalidKeyError: "its kid names no key in the JWKS",
}


def shared_secret(secret: bytes) -> FindKey:
    key = jwt.PyJWK({"kty": "oct", "k": jwt.utils.base64url_encode(secret).decode()}, "HS256")

    async def find(_kid: str | None) -> jwt.PyJWK:
        return key

    return find


@dataclass
class TokenCheck:
    find_key: FindKey
    issuer: str | None = None
    audience: str | None = None

    def __post_init__(self) -> None:
        self._log_throttle = LogThrottle()

    async def __call__(self, credential: Credential) -> Login | None:
        try:
            return await self._verify(credential.secret.strip('"'))
        # Python's built-in errors come from claims of the wrong type, such as `"exp": []`.
        except (jwt.PyJWTError, TypeError, ValueError, OverflowError, RecursionError) as error:
            self._log_refusal(error)
            return None

    async def _verify(self, token: str) -> Login:
        key = await self.find_key(jwt.get_unverified_header(token).get("kid"))
        if key is None:
            raise jwt.InvalidKeyError
        claims = jwt.decode(
            token,
            key,
            algorithms=[key.algorithm_name],
            issuer=self.issuer,
            audience=self.audience,
            leeway=LEEWAY_SECONDS,
            options={"require": ["sub", "exp"], "verify_aud": self.audience is not None},
        )
        if not claims["sub"]:
            raise jwt.exceptions.InvalidSubjectError
        role = claims.get("role")
        caller = Caller(claims["sub"], (role,) if isinstance(role, str) and role else ())
        return Login(caller, float(claims["exp"]) + LEEWAY_SECONDS)

    def _log_refusal(self, error: Exception) -> None:
        if isinstance(error, jwt.MissingRequiredClaimError):
            reason = f"it has no {error.claim} claim"
        else:
            reason = _REASONS.get(type(error), "it is not a well-formed JWT")
        if self._log_throttle.allow(reason):
            log.warning("refused a login cookie: %s", reason)
