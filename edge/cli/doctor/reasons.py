"""What to do about each reason for which a login check refuses a credential, or fails."""

from edge.cli.doctor.attempts import Checker
from edge.cli.doctor.settings import DoctorSettings
from edge.logins.credentials import Credential
from edge.logins.identify import CHECK_SECONDS
from edge.logins.reasons import Reason
from edge.logins.tokens import is_jwt

_ADVICE = {
    Reason.MALFORMED: "It is not a well-formed JWT. Check that it was copied whole.",
    Reason.TURNED_DOWN: "It has expired or was never valid, or {flag} must name a route that knows it.",
    Reason.NO_ID: "There is no id at {id_from}.",
    Reason.UNREADABLE_CLAIMS: "--jwt-id-from or --jwt-roles-from cannot read its claims.",
    Reason.EXPIRED: "Its exp has passed. Sign in again or, if the token is new, compare the clocks.",
    Reason.NOT_YET_VALID: "Its iat or nbf lies in the future. Compare the clocks.",
    Reason.NO_EXPIRY: "It has no exp claim, which the edge requires.",
    Reason.BAD_SIGNATURE: "It was not signed with the key of {flag}.",
    Reason.WRONG_ALGORITHM: "Its algorithm is not that of the key of {flag}.",
    Reason.UNKNOWN_KEY: "Its kid names no key of {flag}.",
    Reason.WRONG_ISSUER: "Its iss is missing, or is not --jwt-issuer.",
    Reason.WRONG_AUDIENCE: "Its aud is missing, or is not a --jwt-audience.",
    Reason.CHECK_TIMEOUT: f"It is too slow: after {CHECK_SECONDS:g} s, the edge responds with 503.",
    Reason.CHECK_UNREACHABLE: "Check that it runs, and {flag}.",
    Reason.CHECK_BAD_RESPONSE: "The edge needs {needed}. Check {flag}.",
}


def advice_for(reason: Reason, checker: Checker, credential: Credential, settings: DoctorSettings) -> str:
    if checker.path:
        id_from = f"--id-from {settings.id_from}"
        needed = f"200 with {settings.id_from}, or else 401, 403 or JSON with no id"
    else:
        id_from, needed = f"--jwt-id-from {settings.jwt_id_from}", "200 with a JWKS that has a signing key"
    advice = _ADVICE.get(reason, "").format(flag=checker.flag, id_from=id_from, needed=needed)
    if checker.path and is_jwt(credential.secret):
        flag = "--jwt-bearer" if settings.verifies_jwts else "--jwks-url or --jwt-secret-file"
        advice += f" It is a JWT: if the edge should verify it itself, give {flag}."
    return advice
