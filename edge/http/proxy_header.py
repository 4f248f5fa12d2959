"""The PROXY protocol, versions 1 and 2, as HAProxy's proxy-protocol.txt defines it. No I/O."""

from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address

MAX_BYTES = 4096

_V1 = b"PROXY "
_V1_MAX_BYTES = 107
_V1_FAMILIES = {"TCP4": IPv4Address, "TCP6": IPv6Address}
_V2 = b"\r\n\r\n\0\r\nQUIT\n"
_V2_LOCAL, _V2_PROXY = 0x20, 0x21
# By address family: the type of an address, and its size in bytes.
_V2_FAMILIES = {1: (IPv4Address, 4), 2: (IPv6Address, 16)}


class BadProxyHeader(ValueError):
    pass


@dataclass(frozen=True, slots=True)
class ProxyHeader:
    # 0 if the connection has no header.
    length: int
    # None if the header names no client, as in a health check.
    source: str | None = None


def read_proxy_header(start: bytes) -> ProxyHeader | None:
    """The header at the start of a connection, or None if more bytes are needed to tell."""
    if start.startswith(_V1):
        return _read_v1(start)
    if start.startswith(_V2):
        return _read_v2(start)
    return None if _V1.startswith(start) or _V2.startswith(start) else ProxyHeader(0)


def _read_v1(start: bytes) -> ProxyHeader | None:
    line, found, _ = start[:_V1_MAX_BYTES].partition(b"\n")
    if not found:
        if len(start) < _V1_MAX_BYTES:
            return None
        raise BadProxyHeader("its line is too long")
    if not line.endswith(b"\r"):
        raise BadProxyHeader("its line does not end in CRLF")
    match line[:-1].decode("latin-1").split(" "):
        case [_, "UNKNOWN", *_]:
            return ProxyHeader(len(line) + 1)
        case [_, "TCP4" | "TCP6" as family, source, target, *ports] if _are_ports(ports):
            try:
                address, _ = map(_V1_FAMILIES[family], (source, target))
            except ValueError:
                raise BadProxyHeader("an address is malformed") from None
            return ProxyHeader(len(line) + 1, str(address).partition("%")[0])
    raise BadProxyHeader("its fields are malformed")


def _are_ports(ports: list[str]) -> bool:
    return len(ports) == 2 and all(port.isascii() and port.isdigit() and int(port) < 65536 for port in ports)


def _read_v2(start: bytes) -> ProxyHeader | None:
    if len(start) < 16:
        return None
    command, family, length = start[12], start[13] >> 4, 16 + int.from_bytes(start[14:16])
    if command not in (_V2_LOCAL, _V2_PROXY) or family > 3:
        raise BadProxyHeader("its version, command or family is unknown")
    if length > MAX_BYTES:
        raise BadProxyHeader(f"it is longer than {MAX_BYTES} bytes")
    if len(start) < length:
        return None
    if command == _V2_LOCAL or family not in _V2_FAMILIES:
        return ProxyHeader(length)
    kind, size = _V2_FAMILIES[family]
    if length < 16 + 2 * size + 4:
        raise BadProxyHeader("it is too short for its addresses")
    return ProxyHeader(length, str(kind(start[16 : 16 + size])))
