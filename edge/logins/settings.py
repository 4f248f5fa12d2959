"""The settings that say who is calling. Each is also a flag of the same name."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, model_validator

from edge.http.origins import checked_url, parse_url
from edge.logins.credentials import COOKIE, CredentialNames
from edge.logins.expressions import Expression, UnreadableCaller, read_id

# The route of cloud-api that returns the user of a cookie or an API key, and where its response names them.
SESSION_PATH = "/auth/session"
ID_FROM, ROLES_FROM = "actor.id", "actor.role"
JWT_ID_FROM, JWT_ROLES_FROM = "sub", "role"

# RFC 9110, section 5.6.2.
_TOKEN = re.compile(r"[\w!#$%&'*+.^`|~-]{1,128}", re.ASCII)


def is_url(path_or_url: str) -> bool:
    return not path_or_url.startswith("/")


def is_token(text: str) -> bool:
    return _TOKEN.fullmatch(text) is not None


def _path_or_url(text: str) -> str:
    wanted = "a path such as /auth/session, or a URL such as https://host/userinfo"
    if is_url(text):
        text = checked_url(text, wanted) if "://" in text else ""
        # The service would check that password, and not the caller's credential.
        if re.match(r"[^/]*//[^/?#]*@", text):
            raise ValueError("must not hold a user name or a password")
    if not (text and text.isascii() and text.isprintable()) or " " in text:
        raise ValueError(f"must be {wanted}")
    return text


def _token(text: str, wanted: str) -> str:
    if not is_token(text):
        raise ValueError(f"must be {wanted}: one word, with no space, =, : or ;")
    return text


def _id_expression(text: str) -> str:
    with suppress(UnreadableCaller):
        # `to_string(id)` gives "null" for a visitor, which would be an id.
        if read_id(Expression(text), {}) is not None:
            raise ValueError("gives an id even for the empty document {}, so it would sign everyone in")
    return text


def _several(value: object) -> object:
    return () if value is None else (value,) if isinstance(value, str) else value


def _none_one_or_several(value: object) -> object:
    """One value reads back as a string, as it did before the setting took several."""
    return (value[0] if len(value) == 1 else value or None) if isinstance(value, list | tuple) else value


PathOrUrl = Annotated[str, AfterValidator(_path_or_url)]
JwksUrl = Annotated[
    str, AfterValidator(lambda text: checked_url(text, "an address such as https://host/jwks.json"))
]
CookieName = Annotated[str, AfterValidator(lambda text: _token(text, "a cookie's name, such as session"))]
Scheme = Annotated[str, AfterValidator(lambda text: _token(text, "a scheme, such as token or Basic"))]
IdFrom = Annotated[str, AfterValidator(_id_expression)]
RolesFrom = Annotated[str, AfterValidator(lambda text: Expression(text).text)]


class CredentialSettings(BaseModel):
    """What a login is called in a request."""

    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    cookie_name: CookieName = COOKIE
    key_scheme: Annotated[tuple[Scheme, ...], BeforeValidator(_several)] = ()


def credential_names(settings: CredentialSettings) -> CredentialNames:
    return CredentialNames(settings.cookie_name, settings.key_scheme)


class LoginServiceSettings(CredentialSettings):
    """Where a credential is checked, and how the response is read."""

    session_path: PathOrUrl = SESSION_PATH
    key_path: PathOrUrl | None = None
    id_from: IdFrom = ID_FROM
    roles_from: RolesFrom = ROLES_FROM


def key_path(settings: LoginServiceSettings) -> str:
    """Unless set, a login service that is not the backend checks the keys too."""
    return settings.key_path or (settings.session_path if is_url(settings.session_path) else SESSION_PATH)


def login_origin(settings: LoginServiceSettings, upstream: str) -> str:
    """The origin of the service that checks the login cookie."""
    return parse_url(settings.session_path).origin if is_url(settings.session_path) else upstream


class LoginSettings(LoginServiceSettings):
    jwt_secret_file: Path | None = None
    jwks_url: JwksUrl | None = None
    jwt_issuer: str | None = None
    jwt_audience: Annotated[str | tuple[str, ...] | None, BeforeValidator(_none_one_or_several)] = None
    jwt_id_from: IdFrom = JWT_ID_FROM
    jwt_roles_from: RolesFrom = JWT_ROLES_FROM
    jwt_bearer: bool = False

    @model_validator(mode="after")
    def _one_way_to_verify(self) -> Self:
        if self.jwt_secret_file and self.jwks_url:
            raise ValueError("give --jwt-secret-file or --jwks-url, not both")
        if self.jwt_secret_file or self.jwks_url:
            return self
        if self.jwt_issuer or self.jwt_audience:
            raise ValueError("--jwt-issuer and --jwt-audience need --jwt-secret-file or --jwks-url")
        if self.jwt_bearer or (self.jwt_id_from, self.jwt_roles_from) != (JWT_ID_FROM, JWT_ROLES_FROM):
            raise ValueError(
                "--jwt-bearer, --jwt-id-from and --jwt-roles-from need --jwt-secret-file or --jwks-url"
            )
        return self
