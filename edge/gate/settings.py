"""The settings that every carrier shares. Each is also a flag of the same name."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from edge.gate.applications import Backends, IdentityHeaders, SignInUrl
from edge.http.networks import Network, parse_network
from edge.http.origins import checked_url, parse_origin
from edge.logins.settings import LoginSettings
from edge.policies import SHIPPED_POLICY
from edge.policies.core.forwarding import UPSTREAM

# Stands for `--upstream` where none is needed. It is never contacted.
NO_UPSTREAM = "http://upstream.invalid"
_STORE_SCHEMES = ("redis", "rediss", "valkey", "valkeys")


class StartError(Exception):
    """The edge cannot start. The message names the cause and quotes no secret."""


def _origin(text: str, example: str) -> str:
    return parse_origin(checked_url(text, f"an address such as {example}")).origin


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
    AfterValidator(lambda text: checked_url(text, "an address such as redis://host:6379", _STORE_SCHEMES)),
]


class GateSettings(LoginSettings):
    upstream: Origin
    backend: Backends = Field(default={})
    policy: Path = SHIPPED_POLICY
    policy_tests: Path | None = None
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
