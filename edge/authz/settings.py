"""The settings of `hwlab-edge authz`: those of `serve`, and the proxy that asks."""

from typing import Any

from pydantic import model_validator

from edge.gate.settings import NO_UPSTREAM
from edge.logins.settings import is_url
from edge.server import Settings

# The settings of `serve` that have no meaning here.
NOT_APPLICABLE = ("backend", "static", "immutable", "csp", "proxy_protocol", "direct_port")


class AuthzSettings(Settings):
    # A key of `PROXIES`.
    proxy: str

    @model_validator(mode="before")
    @classmethod
    def _upstream_only_checks_logins(cls, values: dict[str, Any]) -> dict[str, Any]:
        session_path = values.get("session_path", "/")
        if is_url(session_path) and is_url(values.get("key_path") or session_path):
            return {"upstream": NO_UPSTREAM} | values
        return values
