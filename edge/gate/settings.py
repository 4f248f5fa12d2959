"""The settings that every carrier shares. Each is also a flag of the same name."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from edge.gate.applications import Backends, IdentityHeaders, SignInUrl
from edge.http.networks import Network, parse_network
from edge.http.origins import HTTP_SCHEMES, InvalidUrl, parse_origin, parse_url
from edge.logins.settings import LoginSettings
from edge.policies import SHIPPED_POLICY
from edge.policies.core.forwarding import UPSTREAM


class StartError(Exception):
    """The edge cannot start. The message names the cause and quotes no secret."""


def _url(text: str, schemes: tuple[str, ...], example: str) -> str:
    try:
        parse_url(text, schemes)
    except InvalidUrl as problem:
        raise ValueError(f"must be an address such as {example}; it {problem}") from None
    return text.strip()


def _origin(text: str, example: str) -> str:
    return parse_origin(_url(text, HTTP_SCHEMES, example)).origin


def _path(text: str) -> str:
    if not (text.startswith("/") and text.isascii() and text.isprintable()) or " " in text:
        raise ValueError("must be a path such as /auth/session")
    return text


def _network(value: object) -> Network:
    if (network := parse_network(str(value))) is None:
        raise ValueError(f"{value!r} is not an address or a network such as 10.0.0.0/8")
    return network


Origin = Annotated[str, AfterValidator(lambda text: _origin(text, "http://host:6667"))]
PublicOrigin = Annotated[str, AfterValidator(lambda text: _origin(text, "https://lab.example"))]
RoutePath = Annotated[str, AfterValidator(_path)]
ProxyNetwork = Annotated[Network, BeforeValidator(_network)]
StoreUrl = Annotated[
    str,
    AfterValidator(lambda text: _url(text, ("redis", "rediss", "valkey", "valkeys"), "redis://host:6379")),
]


class GateSettings(LoginSettings):
    upstream: Origin
    backend: Backends = Field(default={})
    policy: Path = SHIPPED_POLICY
    shadow_policy: Path | None = None
    public_origin: PublicOrigin | None = None
    trusted_proxy: tuple[ProxyNetwork, ...] = ()
    logout_path: RoutePath = "/auth/logout"
    identity_header: IdentityHeaders = Field(default={})
    sign_in_url: SignInUrl | None = None
    redis_url: StoreUrl | None = Field(default=None, repr=False)

    @property
    def backends(self) -> dict[str, str]:
        """The origin of every backend that a route can name."""
        return {UPSTREAM: self.upstream, **self.backend}
