"""The URLs, paths and credentials that the doctor tests with."""

from pydantic import Field

from edge.gate.settings import Origin, RoutePath
from edge.logins.credentials import Credential, typed_key
from edge.logins.settings import LoginServiceSettings, credential_names


class DoctorSettings(LoginServiceSettings):
    public_origin: Origin | None = None
    url: Origin | None = None
    upstream: Origin | None = None
    pages_prefix: RoutePath = "/"
    protected_path: RoutePath = "/v1"
    # Longer than the edge's timeout for a login check, so that the doctor receives the edge's 503.
    timeout: float = Field(default=8, gt=0, le=600)
    trace_id: str | None = None
    api_key: str | None = Field(default=None, repr=False)
    cookie: str | None = Field(default=None, repr=False)

    def health_url(self, origin: str) -> str:
        return f"{origin}{self.pages_prefix.rstrip('/')}/health"

    def key_credential(self, key: str) -> Credential:
        return typed_key(key, credential_names(self))
