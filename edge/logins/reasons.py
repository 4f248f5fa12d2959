"""Why a request was refused, where its error code does not tell. A fixed list, so it holds no secret."""

from enum import StrEnum


class Reason(StrEnum):
    # With 401 `unauthenticated`: the request's credentials.
    NO_CREDENTIAL = "no_credential"
    UNKNOWN_SCHEME = "unknown_scheme"
    MALFORMED = "malformed"
    TWO_USERS = "two_users"
    # The same: the login service's response, or a JWT's claims.
    TURNED_DOWN = "turned_down"
    NO_ID = "no_id"
    UNREADABLE_CLAIMS = "unreadable_claims"
    # The same: a JWT that the edge verifies.
    EXPIRED = "expired"
    NOT_YET_VALID = "not_yet_valid"
    NO_EXPIRY = "no_expiry"
    BAD_SIGNATURE = "bad_signature"
    WRONG_ALGORITHM = "wrong_algorithm"
    UNKNOWN_KEY = "unknown_key"
    WRONG_ISSUER = "wrong_issuer"
    WRONG_AUDIENCE = "wrong_audience"
    # With 403 `role_required`.
    WRONG_ROLE = "wrong_role"
    NO_ROLE = "no_role"
    # With 429 `rate_limited`.
    TOO_MANY_FAILURES = "too_many_failures"
    # With 503 `auth_unavailable`.
    CHECK_TIMEOUT = "check_timeout"
    CHECK_UNREACHABLE = "check_unreachable"
    CHECK_BAD_RESPONSE = "check_bad_response"
    # With 400 `bad_request`, from `authz`.
    BAD_QUESTION = "bad_question"
    UNREMOVABLE_HEADER = "unremovable_header"
    UPGRADE_DENIED = "upgrade_denied"
