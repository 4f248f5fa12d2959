"""The built-in backend's configuration, and the error that is raised when it cannot start."""

from dataclasses import dataclass, field
from typing import Literal


class BackendError(Exception):
    """The backend cannot start. The message names the cause."""


@dataclass(frozen=True, slots=True)
class ModelEndpoint:
    """An OpenAI-compatible service. `url` is the part before `/chat/completions`."""

    url: str
    model: str
    key: str | None = field(default=None, repr=False)


@dataclass(frozen=True, slots=True)
class OidcClient:
    """This backend's registration with an OpenID provider. Without a secret, it is an OAuth public client."""

    issuer: str
    client_id: str
    client_secret: str | None = field(default=None, repr=False)


@dataclass(frozen=True, slots=True)
class ProviderProfile:
    """An agent that a session can use: the scripted agent or a real model."""

    id: str
    label: str
    provider: str
    model: str
    live: bool  # true for a real model


SCRIPTED = ProviderProfile("scripted", "Scripted agent", "fixture", "scripted", live=False)


@dataclass(frozen=True, slots=True)
class Options:
    pace: float = 1.0  # multiplies every simulated delay
    model: ModelEndpoint | None = None
    oidc: OidcClient | None = None
    login_seconds: float = 24 * 3600
    dialect: Literal["june", "july"] | None = None  # imitate the cloud-api recorded in that month of 2026

    @property
    def profiles(self) -> dict[str, ProviderProfile]:
        """The available provider profiles, by id. The first is the default."""
        if self.model is None:
            return {SCRIPTED.id: SCRIPTED}
        real = ProviderProfile("model", self.model.model, "openai-compatible", self.model.model, live=True)
        return {real.id: real, SCRIPTED.id: SCRIPTED}
