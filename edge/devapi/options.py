"""What the built-in backend can be told at its start."""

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
    """Our registration with an OpenID provider. Without a secret it is a public client."""

    issuer: str
    client_id: str
    client_secret: str | None = field(default=None, repr=False)


@dataclass(frozen=True, slots=True)
class ProviderProfile:
    id: str
    label: str
    provider: str
    model: str
    live: bool


SCRIPTED = ProviderProfile("scripted", "Scripted agent", "fixture", "scripted", live=False)


@dataclass(frozen=True, slots=True)
class Options:
    pace: float = 1.0  # multiplies every simulated delay
    model: ModelEndpoint | None = None
    oidc: OidcClient | None = None
    login_seconds: float = 24 * 3600
    dialect: Literal["june", "july"] | None = None  # answer as a recorded cloud-api does

    @property
    def profiles(self) -> dict[str, ProviderProfile]:
        """The provider profiles on offer, the default first."""
        if self.model is None:
            return {SCRIPTED.id: SCRIPTED}
        real = ProviderProfile("model", self.model.model, "openai-compatible", self.model.model, live=True)
        return {real.id: real, SCRIPTED.id: SCRIPTED}
