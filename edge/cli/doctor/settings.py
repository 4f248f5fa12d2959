"""The URLs, paths and credentials that the doctor tests with."""

from pathlib import Path

from pydantic import Field

from edge.gate.applications import Backends, SignInUrl
from edge.gate.settings import GateSettings, Origin, RoutePath
from edge.logins.credentials import Credential, typed_key
from edge.logins.settings import LoginSettings, credential_names
from edge.logins.tokens import is_jwt


class DoctorSettings(LoginSettings):
    public_origin: Origin | None = None
    url: Origin | None = None
    # A key of `PROXIES`, if the edge is `hwlab-edge authz`.
    proxy: str | None = None
    upstream: Origin | None = None
    backend: Backends = Field(default={})
    policy: Path | None = None
    logout_path: RoutePath = GateSettings.model_fields["logout_path"].default
    sign_in_url: SignInUrl | None = None
    pages_prefix: RoutePath | None = None
    protected_path: RoutePath | None = None
    # Longer than the edge's timeout for a login check, so that the doctor receives the edge's 503.
    timeout: float = Field(default=8, gt=0, le=600)
    # The threshold of the alert HwlabEdgeLoginChecksSlow.
    slow_after: float = Field(default=1, gt=0, le=600)
    trace_id: str | None = None
    api_key: str | None = Field(default=None, repr=False)
    cookie: str | None = Field(default=None, repr=False)

    @property
    def verifies_jwts(self) -> bool:
        return bool(self.jwt_secret_file or self.jwks_url)

    def key_credential(self, key: str) -> Credential:
        # The edge verifies a JWT only as a Bearer credential, so it must not get a --key-scheme.
        if self.jwt_bearer and is_jwt(key):
            return Credential("Authorization", key)
        return typed_key(key, credential_names(self))
