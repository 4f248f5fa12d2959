"""The flags that make the edge's settings. Each is also a variable: `--port` is HWLAB_EDGE_PORT."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

import click
from pydantic import BaseModel, ValidationError

Command = TypeVar("Command", bound=Callable[..., Any])
Model = TypeVar("Model", bound=BaseModel)

# name: (what follows the flag, or None for a switch; the help)
FLAGS: dict[str, tuple[str | None, str]] = {
    "upstream": ("URL", "The backend, such as http://cloud-api:6667."),
    "host": ("ADDRESS", "Where to listen. [127.0.0.1]"),
    "port": ("N", "0 picks a free port. [8080]"),
    "policy": ("FILE", "The route policy. [the shipped one]"),
    "shadow_policy": ("FILE", "A candidate policy to judge on live traffic, never enforced."),
    "static": ("DIR", "The bundle to serve. [the workbench]"),
    "csp": ("TEXT", "The bundle's Content-Security-Policy. [its own origin alone, nothing inline]"),
    "public_origin": ("URL", "The address that users type. [each request's own]"),
    "trusted_proxy": ("CIDR", "A proxy whose word on the client's address counts. Repeatable."),
    "proxy_protocol": (None, "Trusted proxies give that address in a PROXY header, not X-Forwarded-For."),
    "direct_port": ("N", "Also serve here, where no PROXY header or X-Forwarded-For is trusted."),
    "tls_cert": ("FILE", "Serve HTTPS with this PEM certificate chain."),
    "tls_key": ("FILE", "Its key, if that is in another file."),
    "session_path": ("PATH", "Where the backend tells whose cookie this is. [/auth/session]"),
    "key_path": ("PATH", "Where it tells whose API key this is. [/auth/session]"),
    "logout_path": ("PATH", "A request here makes the edge forget the login at once. [/auth/logout]"),
    "jwt_secret_file": ("FILE", "Verify cookies here, as HS256 tokens."),
    "jwks_url": ("URL", "Verify cookies here, against these published keys."),
    "jwt_issuer": ("TEXT", "The iss that tokens must have."),
    "jwt_audience": ("TEXT", "The aud that tokens must have."),
    "redis_url": ("URL", "Share rate limits between replicas through this Redis or Valkey."),
    "admin_port": ("N", "Serve probes and metrics here."),
    "admin_host": ("ADDRESS", "Where the admin port listens. [as --host]"),
    "grace": ("SECONDS", "How long requests may go on after SIGTERM. [15]"),
    "max_connections": ("N", "Client connections at once. [10000]"),
    "head_timeout": ("SECONDS", "How long a request's head may take. [15]"),
    "stall_timeout": ("SECONDS", "How long a client may stall an upload or a download. [60]"),
    "revision": ("TEXT", "The revision that /health reports."),
    "environment": ("TEXT", "The environment that /health reports."),
}


def flag(name: str, metavar: str | None, help_text: str, **more: Any) -> Callable[[Command], Command]:
    """Values stay text, so that the settings' model alone judges them."""
    if metavar is None:
        more["is_flag"] = True
    return click.option(
        f"--{name.replace('_', '-')}",
        name,
        envvar=f"HWLAB_EDGE_{name.upper()}",
        metavar=metavar,
        help=help_text,
        **more,
    )


def settings_flags(names: Iterable[str]) -> Callable[[Command], Command]:
    wanted = set(names)

    def decorate(command: Command) -> Command:
        for name in reversed(FLAGS):
            if name in wanted:
                command = flag(name, *FLAGS[name], multiple=name == "trusted_proxy")(command)
        return command

    return decorate


def make_settings(model: type[Model], values: Mapping[str, Any]) -> Model:
    given = {name: value for name, value in values.items() if value is not None}
    if "trusted_proxy" in given:
        given["trusted_proxy"] = " ".join(given["trusted_proxy"]).replace(",", " ").split()
    try:
        return model.model_validate(given)
    except ValidationError as error:
        raise click.ClickException("\n".join(map(_describe, error.errors()))) from None


def _describe(problem: Mapping[str, Any]) -> str:
    message: str = problem["msg"].removeprefix("Value error, ")
    if not problem["loc"]:
        return message
    name = problem["loc"][0]
    if problem["type"] == "missing":
        message = f"is needed; give it, or set HWLAB_EDGE_{name.upper()}"
        return f"--{name.replace('_', '-')} {message}"
    return f"--{name.replace('_', '-')}: {message}"
