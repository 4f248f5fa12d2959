"""Origins (scheme, host and port; RFC 6454): reading them from settings, and comparing them."""

import re
from functools import lru_cache
from ipaddress import IPv6Address
from typing import NamedTuple
from urllib.parse import urlsplit

HTTP_SCHEMES = ("http", "https")

_DEFAULT_PORTS = {"http": 80, "https": 443}
_HOST = re.compile(r"(?:[A-Za-z0-9._~-]{1,253}|\[[0-9A-Fa-f:.]{2,45}\])(?::[0-9]{0,5})?")


class InvalidUrl(ValueError):
    """The message completes "The URL ...". It never quotes the URL, which may hold a password."""


class Url(NamedTuple):
    scheme: str
    # In lower case and ASCII (IDNA). An IPv6 address has no brackets.
    host: str
    # None if the URL names no port.
    given_port: int | None
    path: str
    # The URL has a user name, a password, a query or a fragment.
    has_extras: bool

    @property
    def port(self) -> int:
        return self.given_port or _DEFAULT_PORTS[self.scheme]

    @property
    def authority(self) -> str:
        """The value of a `Host` header. A default port is left out."""
        port = "" if self.port == _DEFAULT_PORTS[self.scheme] else f":{self.port}"
        return bracketed(self.host) + port

    @property
    def origin(self) -> str:
        return f"{self.scheme}://{self.authority}"


def parse_url(text: str, schemes: tuple[str, ...] = HTTP_SCHEMES, *, any_host: bool = False) -> Url:
    """A URL with one of `schemes` and a usable host and port. Raises `InvalidUrl`.

    The host must be valid in a `Host` header, which catches slips such as an unexpanded `${HOST}`. `any_host`
    also allows what only a client can use, such as a name in Chinese or an IPv6 zone.
    """
    try:
        parts = urlsplit(text.strip())
        port = parts.port
        host = (parts.hostname or "").encode("idna").decode()
        # Browsers send the shortest form, so another would never equal a request's `Origin`.
        if "[" in parts.netloc.rpartition("@")[2]:
            host = IPv6Address(host).compressed
    except ValueError:
        raise InvalidUrl("has a malformed host or port") from None
    if parts.scheme not in schemes or not host:
        raise InvalidUrl(f"must start with {' or '.join(f'{each}://' for each in schemes)} and name a host")
    if " " in host or not host.isprintable():
        raise InvalidUrl("has a space or a control character in its host")
    if port == 0 or not (any_host or is_host(parts.netloc.rpartition("@")[2])):
        raise InvalidUrl("has a malformed host or port")
    return Url(
        parts.scheme, host, port, parts.path, bool("@" in parts.netloc or parts.query or parts.fragment)
    )


def checked_url(text: str, wanted: str, schemes: tuple[str, ...] = HTTP_SCHEMES) -> str:
    """A setting's URL, without surrounding white space. Raises a `ValueError` that says what is `wanted`."""
    try:
        parse_url(text, schemes)
    except InvalidUrl as problem:
        raise ValueError(f"must be {wanted}; it {problem}") from None
    return text.strip()


def parse_base_url(text: str) -> Url:
    """An HTTP origin, which may be followed by a path. Raises `InvalidUrl`."""
    url = parse_url(text, any_host=True)
    if url.has_extras:
        raise InvalidUrl("must not hold a user name, a password, a query or a fragment")
    return url


def parse_origin(text: str) -> Url:
    """An HTTP origin, which may be followed only by slashes. Raises `InvalidUrl`."""
    url = parse_url(text)
    if url.has_extras or url.path.strip("/"):
        raise InvalidUrl("must be a scheme, a host and a port alone, with no path, query or password")
    return url


def bracketed(host: str) -> str:
    """A host as a URL writes it: an IPv6 address gets brackets."""
    return f"[{host}]" if ":" in host else host


@lru_cache(maxsize=256)
def is_host(text: str) -> bool:
    """Whether `text` is a valid `Host` header: a name or an IP address, with an optional port."""
    return _HOST.fullmatch(text) is not None


def normal_origin(origin: str) -> str:
    """In lower case and without a default port, for comparing. It accepts any text, such as a header's."""
    origin = origin.lower()
    default_port = _DEFAULT_PORTS.get(origin.partition(":")[0])
    return origin.removesuffix(f":{default_port}") if default_port else origin
