"""The built-in backend's flags, for every command that starts it."""

from __future__ import annotations

import functools
import math
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import click

from edge.http.origins import InvalidUrl, parse_base_url

if TYPE_CHECKING:
    from edge.devapi import ModelEndpoint, OidcClient

KEY_VARIABLE = "HWLAB_EDGE_MODEL_KEY"
MAX_SECRET = 16 * 1024


def _base_url(context: click.Context, parameter: click.Parameter, value: str | None) -> str | None:
    if not value:
        return None
    try:
        parse_base_url(value)
    except InvalidUrl:
        raise click.BadParameter(
            "give an http:// or https:// URL, with no credentials and no query"
        ) from None
    # Do not normalise the URL any further: an OpenID issuer is compared as an exact string.
    return urlsplit(value.strip()).geturl().rstrip("/").removesuffix("/chat/completions")


def _number(context: click.Context, parameter: click.Parameter, value: float | None) -> float | None:
    if value is not None and math.isnan(value):  # click's range check lets NaN through
        raise click.BadParameter("give a number")
    return value


def _one_secret(text: str, hint: str | None = None) -> str:
    if len(text) > MAX_SECRET or not re.fullmatch(r"[ -~]+", text.strip()):
        raise click.BadParameter("it must hold the secret alone, as one line of ASCII", param_hint=hint)
    return text.strip()


def _secret_file(context: click.Context, parameter: click.Parameter, path: Path | None) -> str | None:
    if path is None:
        return None
    try:
        with path.open(encoding="utf-8-sig") as file:
            return _one_secret(file.read(MAX_SECRET + 1))
    except UnicodeDecodeError:
        raise click.BadParameter(f"{path} is not UTF-8; save it as UTF-8") from None
    except OSError as error:
        raise click.BadParameter(f"cannot read {path}: {error.strerror}") from None


def _flag(name: str, help: str, **settings: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    variable = f"HWLAB_EDGE_{name.upper().replace('-', '_')}"
    return click.option(f"--{name}", envvar=variable, show_envvar=True, help=help, **settings)


_FILE: dict[str, Any] = {"type": click.Path(path_type=Path), "metavar": "FILE", "callback": _secret_file}
_FLAGS = (
    _flag(
        "pace",
        "Multiply the delays of the scripted agent and the simulated pods by this factor.",
        type=click.FloatRange(0, 1000),
        metavar="FACTOR",
        callback=_number,
    ),
    _flag(
        "dialect",
        "Imitate the real cloud-api as recorded in that month of 2026, with fewer routes and fields.",
        type=click.Choice(["june", "july"], case_sensitive=False),
    ),
    _flag(
        "model-url",
        "Run turns on the OpenAI-compatible service at this URL.",
        metavar="URL",
        callback=_base_url,
    ),
    _flag("model", "The name of the model to use at --model-url.", metavar="NAME"),
    _flag(
        "model-key-file",
        f"A file with the model service's API key; or put the key in {KEY_VARIABLE}.",
        **_FILE,
    ),
    _flag("oidc-issuer", "An OpenID provider to sign in with.", metavar="URL", callback=_base_url),
    _flag("oidc-client-id", "The client id that is registered with the OpenID provider.", metavar="ID"),
    _flag("oidc-client-secret-file", "A file with the OIDC client secret, if the client has one.", **_FILE),
    _flag(
        "login-seconds",
        "How long a sign-in lasts; by default, 24 hours.",
        type=click.FloatRange(0, 365 * 86400, min_open=True),
        metavar="N",
        callback=_number,
    ),
)


def _model(url: str | None, name: str | None, key: str | None) -> ModelEndpoint | None:
    from edge.devapi import ModelEndpoint

    if not (url or name or key):
        return None
    if not (url and name):
        raise click.UsageError("A model needs both --model-url and --model.")
    if not key and (text := os.environ.get(KEY_VARIABLE)):
        key = _one_secret(text, KEY_VARIABLE)
    return ModelEndpoint(url, name, key)


def _oidc(issuer: str | None, client_id: str | None, secret: str | None) -> OidcClient | None:
    from edge.devapi import OidcClient

    if not (issuer or client_id or secret):
        return None
    if not (issuer and client_id):
        raise click.UsageError("OIDC needs both --oidc-issuer and --oidc-client-id.")
    return OidcClient(issuer, client_id, secret)


def backend_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the flags to a command, and pass their values to it as one argument, `options: Options`."""

    @functools.wraps(command)
    def with_backend(*arguments: Any, **flags: Any) -> Any:
        from edge.devapi import Options  # imported here, so that these flags' `--help` needs no backend

        take = flags.pop
        values = {
            "pace": take("pace"),
            "model": _model(take("model_url"), take("model"), take("model_key_file")),
            "oidc": _oidc(take("oidc_issuer"), take("oidc_client_id"), take("oidc_client_secret_file")),
            "login_seconds": take("login_seconds"),
            "dialect": take("dialect"),
        }
        # A flag that was not given is None. Leave it out, so that the default in `Options` applies.
        options = Options(**{name: value for name, value in values.items() if value is not None})
        return command(*arguments, options=options, **flags)

    decorated: Callable[..., Any] = with_backend
    for flag in reversed(_FLAGS):
        decorated = flag(decorated)
    return decorated
