"""The URLs, paths and credentials that the doctor tests with."""

from pydantic import BaseModel, ConfigDict, Field

from edge.gate.settings import SESSION_PATH, Origin, RoutePath


class DoctorSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    public_origin: Origin | None = None
    url: Origin | None = None
    upstream: Origin | None = None
    session_path: RoutePath = SESSION_PATH
    key_path: RoutePath = SESSION_PATH
    protected_path: RoutePath = "/v1"
    # Longer than the edge's timeout for a login check, so that the doctor receives the edge's 503.
    timeout: float = Field(default=8, gt=0, le=600)
    trace_id: str | None = None
    api_key: str | None = Field(default=None, repr=False)
    cookie: str | None = Field(default=None, repr=False)
