"""The server's settings. Each is also a flag of `hwlab-edge serve`."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from edge.logins.settings import key_path
from edge.pages.settings import PageSettings

DEFAULT_HOST = "127.0.0.1"
DEFAULT_PORT = 8080


def _port(value: object) -> int:
    text = str(value).strip()
    if not (text.isascii() and text.isdigit() and len(text) <= 5 and int(text) <= 65535):
        raise ValueError(f"{text!r} is not a port; give a number from 0 to 65535, where 0 picks a free one")
    return int(text)


Port = Annotated[int, BeforeValidator(_port)]
Seconds = Annotated[float, Field(gt=0, le=3600)]


class ListenSettings(PageSettings):
    """The settings that `serve` and `mitm` share."""

    host: str = Field(default=DEFAULT_HOST, min_length=1)
    port: Port = DEFAULT_PORT


class Settings(ListenSettings):
    direct_port: Port | None = None
    admin_host: str | None = None
    admin_port: Port | None = None
    proxy_protocol: bool = False
    tls_cert: Path | None = None
    tls_key: Path | None = None
    grace: float = Field(default=15, ge=0, le=3600)
    max_connections: int = Field(default=10_000, ge=1)
    head_timeout: Seconds = 15
    stall_timeout: Seconds = 60

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.proxy_protocol and not self.trusted_proxy:
            raise ValueError("--proxy-protocol needs --trusted-proxy, the addresses whose header is believed")
        if self.tls_key and not self.tls_cert:
            raise ValueError("--tls-key needs --tls-cert")
        # Programs read this field, and expect a path. The model is frozen, so it cannot be assigned.
        vars(self)["key_path"] = key_path(self)
        return self
