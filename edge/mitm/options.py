"""mitmproxy's options: those that the addon adds, and the built-in ones that it must control."""

import logging
from collections.abc import Sequence

from mitmproxy.addonmanager import Loader
from mitmproxy.exceptions import OptionsError
from mitmproxy.options import Options
from mitmproxy.proxy.mode_specs import ProxyMode, ReverseMode
from pydantic import ValidationError

from edge.http.origins import bracketed
from edge.pages.settings import PageSettings
from edge.repeatable import is_repeatable

log = logging.getLogger(__name__)

PREFIX = "hwlab_"
# `upstream` is not an option: it comes from `--mode reverse:URL`.
NAMES = tuple(name for name in PageSettings.model_fields if name != "upstream")

# name: (the required value, what would go wrong with any other)
_REQUIRED: dict[str, tuple[object, str]] = {
    "connection_strategy": ("lazy", "no request gets a response while the upstream is down"),
    "keep_host_header": (True, "the gate cannot see which origin the client used"),
    "stream_large_bodies": (None, "a large request is forwarded before the gate checks it"),
    "ignore_hosts": ([], "a connection passes unread"),
    "allow_hosts": ([], "a connection passes unread"),
    "rawtcp": (False, "an upgraded connection passes unread"),
    "validate_inbound_headers": (True, "one request can hide another"),
}
# Safer defaults. mitmproxy would listen on all interfaces, and keep bodies of any size in memory.
_DEFAULTS = {"listen_host": "127.0.0.1", "body_size_limit": "256m"}


def add_options(loader: Loader) -> None:
    for name in NAMES:
        help_text = f"As --{name.replace('_', '-')} of hwlab-edge serve."
        if is_repeatable(PageSettings, name):
            # mitmproxy refuses a string for a list, but config.yaml may give one value without brackets.
            waiting = loader.master.options.deferred
            if isinstance(value := waiting.get(PREFIX + name), str):
                waiting[PREFIX + name] = [value] if value else []
            loader.add_option(PREFIX + name, Sequence[str], [], help_text)
        elif PageSettings.model_fields[name].annotation is bool:
            loader.add_option(PREFIX + name, bool, False, help_text)
        else:
            loader.add_option(PREFIX + name, str, "", help_text)


def as_options(settings: PageSettings) -> list[str]:
    """The settings as values of `--set`."""
    given = settings.model_dump(mode="json", include=set(NAMES), exclude_defaults=True)
    return [f"{PREFIX}{name}={item}" for name, value in given.items() for item in _as_strings(value)]


def _as_strings(value: object) -> list[str]:
    """A setting as its flag takes it. An item of a dict, or a pair, becomes NAME=VALUE."""
    if isinstance(value, dict):
        return [f"{name}={item}" for name, item in value.items()]
    if isinstance(value, list):
        return ["=".join(map(str, item)) if isinstance(item, list) else str(item) for item in value]
    return [str(value).lower() if isinstance(value, bool) else str(value)]


def make_safe(options: Options) -> None:
    for name, (value, harm) in _REQUIRED.items():
        if getattr(options, name) != value and options.has_changed(name):
            log.warning("hwlab-edge resets the option %s, since with it %s", name, harm)
    unset = {name: value for name, value in _DEFAULTS.items() if not getattr(options, name)}
    options.update(**unset, **{name: value for name, (value, _) in _REQUIRED.items()})


def read_settings(options: Options) -> PageSettings:
    """Raises `OptionsError`, which makes mitmproxy roll the change of options back."""
    for name, (value, harm) in _REQUIRED.items():
        if getattr(options, name) != value:
            raise OptionsError(f"hwlab-edge does not allow this value of {name}, since with it {harm}")
    given = {name: value for name in NAMES if (value := _value(options, name))}
    try:
        return PageSettings.model_validate(given | {"upstream": _upstream(options.mode)})
    except ValidationError as error:
        problems = [
            "".join(f"{PREFIX}{name}: " for name in each["loc"][:1])
            + each["msg"].removeprefix("Value error, ")
            for each in error.errors()
        ]
        raise OptionsError("; ".join(problems)) from None


def _value(options: Options, name: str) -> object:
    """`--set NAME=` leaves an option unset, but for a list mitmproxy makes it one empty item."""
    value = getattr(options, PREFIX + name)
    return [item for item in value if item] if isinstance(value, list) else value


def _upstream(specs: Sequence[str]) -> str:
    """The backend's URL. Only reverse mode is allowed: in others, requests for any site would go to it."""
    targets = {
        (mode.scheme, mode.address) if isinstance(mode, ReverseMode) else None
        for mode in map(ProxyMode.parse, specs)
    }
    match list(targets):
        case [("http" | "https" as scheme, (str(host), port))]:
            return f"{scheme}://{bracketed(host)}:{port}"
    raise OptionsError("hwlab-edge stands in front of one backend: give --mode reverse:http://HOST:PORT")
