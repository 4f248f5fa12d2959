"""Addresses and networks, one on each line.

The edge uses `ipaddress`, so the oracle is the C library's `inet_pton` and arithmetic on integers. A
collapsed list holds the same addresses as the list that it came from, in any order and when written as text.
"""

import re
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address
from socket import AF_INET, AF_INET6, inet_pton

from bench.fuzz.inputs import as_text
from edge.http.networks import collapse, network_text, parse_address, parse_network

SEEDS = [
    b"10.0.0.0/9\n10.128.0.0/9\n10.1.2.3/8\n192.0.2.1",
    b"::ffff:10.0.0.0/104\n2001:db8::/32\n::1\n::/0",
    b"[::1]:80\n192.0.2.1:443\nfe80::1%eth0\n::ffff:1.2.3.4",
]
WORDS = [
    *("::", ":", ".", "/", "\n", "%1", "[", "]", "ffff", "0", "00", "255", "256", "31", "32", "95", "96"),
    "128",
]
_MAPPED = 0xFFFF
_FORMS = (r"\[([^%\]]*)(?:%\w+)?\](?::\d+)?", r"([0-9.]*):\d+", r"(.*:.*:[^%]*)%\w+", r"(.*)")


def parse(data: bytes) -> None:
    parse_address(as_text(data))
    parse_network(as_text(data))


def check(data: bytes) -> bool:
    networks = []
    for line in as_text(data).split("\n")[:12]:
        _check_address(line)
        network = parse_network(line)
        # `ipaddress` also reads a mask such as 255.0.0.0, and a zone, which `inet_pton` does not.
        if not re.search(r"/.*\.|%", line):
            found = network and (network.max_prefixlen, int(network.network_address), network.prefixlen)
            assert found == _network(line), f"{line!r} gives {network}, not {_network(line)}"
        if network:
            networks.append(network)
    collapsed = collapse(networks)
    assert collapse(networks[::-1]) == collapsed, f"the order of {networks} matters"
    assert tuple(parse_network(network_text(each)) for each in collapsed) == collapsed, collapsed
    for network in (*networks, *collapsed):
        first, last = int(network.network_address), int(network.broadcast_address)
        for number in (first - 1, first, last, last + 1):
            address = (IPv4Address if network.version == 4 else IPv6Address)(
                number % 2**network.max_prefixlen
            )
            inside = any(address in each for each in networks)
            assert any(address in each for each in collapsed) == inside, f"{address} in {collapsed}"
    return bool(networks)


def _check_address(text: str) -> None:
    address = parse_address(text)
    found = address and (address.max_prefixlen, int(address))
    written = next(filter(None, (re.fullmatch(form, text) for form in _FORMS)))[1]
    if expected := _network(written) if "/" not in written else None:
        assert found == expected[:2], f"{text!r} gives {address}"
    elif found:
        # The port and the zone are not validated, but the address before them must be the one that is read.
        starts = (_network(text.removeprefix("[")[:end]) for end in range(min(len(text), 45) + 1))
        assert found in [each[:2] for each in starts if each], f"{text!r} gives {address}"


def _network(text: str) -> tuple[int, int, int] | None:
    """The bits of an address, the first address, and the prefix length."""
    address, slash, digits = text.partition("/")
    for family, bits in ((AF_INET, 32), (AF_INET6, 128)):
        with suppress(OSError, ValueError):
            number = int.from_bytes(inet_pton(family, address))
            if (slash and not re.fullmatch("[0-9]+", digits)) or (prefix := int(digits or bits)) > bits:
                return None
            number = number >> bits - prefix << bits - prefix
            return (32, number % 2**32, prefix - 96) if number >> 32 == _MAPPED else (bits, number, prefix)
    return None
