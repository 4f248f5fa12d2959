"""The flags for the edge's settings. Each is also an environment variable: `--port` is HWLAB_EDGE_PORT."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import click
from pydantic import BaseModel, ValidationError

from edge.repeatable import is_repeatable

Command = TypeVar("Command", bound=Callable[..., Any])
Model = TypeVar("Model", bound=BaseModel)

# name: (the value's placeholder, or None for a switch; the help text).
# `settings_flags` adds a default from the settings' model. A default that needs words is written here, in [].
# `GROUPS` in help_groups.py says where `--help` shows each flag.
FLAGS: dict[str, tuple[str | None, str]] = {
    "upstream": ("URL", "The backend, such as http://cloud-api:6667."),
    "backend": ("NAME=URL", "Another backend, for the routes that name it. Repeatable."),
    "host": ("ADDRESS", "The IP address or host name to listen on."),
    "port": ("N", "The port to listen on. 0 picks a free port."),
    "policy": ("FILE", "The route policy. [the shipped policy]"),
    "policy_tests": ("FILE", "Tests and invariants. A policy that fails them is not served."),
    "shadow_policy": ("FILE", "A candidate policy. It is compared on live traffic, and never enforced."),
    "static": ("DIR", "The static files (the bundle) to serve. [the workbench]"),
    "immutable": ("GLOB", "Files of --static that never change, such as 'assets/*'. Repeatable."),
    "csp": ("TEXT", "The bundle's Content-Security-Policy header. [same origin only, nothing inline]"),
    "public_origin": ("URL", "The origin that users type into the browser. [each request's Host]"),
    "trusted_proxy": ("CIDR", "Proxies whose X-Forwarded-For or PROXY header is trusted. Repeatable."),
    "proxy_protocol": (None, "Read the client's address from a PROXY header, not from X-Forwarded-For."),
    "direct_port": ("N", "Also listen on this port, where no PROXY header or X-Forwarded-For is trusted."),
    "tls_cert": ("FILE", "Serve HTTPS with this PEM certificate chain."),
    "tls_key": ("FILE", "The certificate's private key, if it is in another file."),
    "cookie_name": ("NAME", "The name of the login cookie."),
    "key_scheme": ("NAME", "An Authorization scheme that holds a key, as Bearer does. Repeatable."),
    "session_path": ("PATH|URL", "The backend's path, or any URL, that returns the user of a login cookie."),
    "key_path": ("PATH|URL", "The same for an API key. [--session-path if it is a URL, else /auth/session]"),
    "id_from": ("EXPR", "JMESPath to the user's id in that response."),
    "roles_from": ("EXPR", "JMESPath to the user's role, or list of roles, in that response."),
    "logout_path": ("PATH", "A request to this path removes its login from the edge's cache."),
    "jwt_secret_file": ("FILE", "Verify login cookies in the edge, as HS256 JWTs with this secret."),
    "jwks_url": ("URL", "Verify login cookies in the edge, as JWTs signed by a key of this JWKS."),
    "jwt_issuer": ("TEXT", "The iss claim that a JWT must have."),
    "jwt_audience": ("TEXT", "An aud claim that a JWT must have. Repeatable: any one counts."),
    "jwt_id_from": ("EXPR", "JMESPath to the user's id in a JWT's claims."),
    "jwt_roles_from": ("EXPR", "JMESPath to the user's role, or list of roles, in a JWT's claims."),
    "jwt_bearer": (None, "Also verify a Bearer credential in the edge, if it has the shape of a JWT."),
    "identity_header": ("NAME=id|roles", "Tell the backend the checked caller in this header. Repeatable."),
    "sign_in_url": (
        "URL",
        "Send a browser with no login here. {return} is the path and query to come back to.",
    ),
    "redis_url": ("URL", "Share rate limits between replicas through this Redis or Valkey."),
    "admin_port": ("N", "Serve the health probes and the metrics on this port."),
    "admin_host": ("ADDRESS", "The address that the admin port listens on. [the same as --host]"),
    "grace": ("SECONDS", "The grace period: how long open requests may run after SIGTERM."),
    "max_connections": ("N", "The most client connections that may be open at once."),
    "head_timeout": ("SECONDS", "The timeout for receiving a request's line and headers."),
    "stall_timeout": ("SECONDS", "The timeout for a client that stops sending or reading a body."),
    "revision": ("TEXT", "The revision that /health reports."),
    "environment": ("TEXT", "The environment that /health reports."),
}

# The variable of a repeatable flag separates its values with white space. These also split at commas.
_COMMA_SEPARATED = ("trusted_proxy", "key_scheme")
# A value of these may hold spaces and commas, so their variables have one value on each line.
_LINE_SEPARATED = ("jwt_audience",)


class _Lines(click.types.StringParamType):
    def split_envvar_value(self, rv: str) -> list[str]:
        return [line for line in rv.split("\n") if line] or [rv]


def flag(
    name: str, metavar: str | None, help_text: str, *, setting: str | None = None, **more: Any
) -> Callable[[Command], Command]:
    """Values stay strings, so that only the settings' model validates them. `setting` defaults to `name`."""
    if metavar is None:
        more["is_flag"] = True
    return click.option(
        f"--{name.replace('_', '-')}",
        setting or name,
        envvar=f"HWLAB_EDGE_{name.upper()}",
        metavar=metavar,
        help=help_text,
        **more,
    )


def with_default(help_text: str, model: type[BaseModel], name: str) -> str:
    """`help_text`, followed by the default that `model` gives to the setting `name`."""
    default = model.model_fields[name].default
    if help_text.endswith("]") or type(default) not in (str, int, float):
        return help_text
    return f"{help_text} [{default}]"


def settings_flags(
    model: type[BaseModel], *names: str, reworded: Mapping[str, str] | None = None
) -> Callable[[Command], Command]:
    """Add a flag for each of `names`, or else for every field of `model`. `reworded` replaces help texts."""

    def decorate(command: Command) -> Command:
        for name, (metavar, help_text) in reversed(FLAGS.items()):
            if name in (names or model.model_fields):
                help_text = with_default((reworded or {}).get(name, help_text), model, name)
                kind = _Lines() if name in _LINE_SEPARATED else None
                command = flag(name, metavar, help_text, multiple=is_repeatable(model, name), type=kind)(
                    command
                )
        return command

    return decorate


def make_settings(model: type[Model], values: Mapping[str, Any]) -> Model:
    given = {name: value for name, value in values.items() if value not in (None, ())}
    for name, value in given.items():
        if isinstance(value, tuple):
            given[name] = (
                " ".join(value).replace(",", " ").split() if name in _COMMA_SEPARATED else list(value)
            )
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
