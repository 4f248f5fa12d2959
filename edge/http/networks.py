"""Reading IP addresses and networks, in the one form in which they are compared."""

from collections.abc import Collection
from functools import lru_cache
from ipaddress import (
    IPv4Address,
    IPv4Network,
    IPv6Address,
    IPv6Network,
    collapse_addresses,
    ip_address,
    ip_network,
)

Address = IPv4Address | IPv6Address
Network = IPv4Network | IPv6Network


@lru_cache(maxsize=4096)
def parse_address(text: str) -> Address | None:
    """Also accepts a port (`1.2.3.4:80`, `[::1]:80`), and converts `::ffff:1.2.3.4` to IPv4."""
    if text.startswith("["):
        text = text[1:].partition("]")[0]
    elif text.count(":") == 1:
        text = text.partition(":")[0]
    try:
        address = ip_address(text.partition("%")[0])
    except ValueError:
        return None
    return (address.ipv4_mapped or address) if isinstance(address, IPv6Address) else address


def parse_network(text: str) -> Network | None:
    """A network or one address. Host bits and a zone are dropped: `10.1.2.3/8` is `10.0.0.0/8`."""
    try:
        network = ip_network(text, strict=False)
    except ValueError:
        return None
    if isinstance(network, IPv4Network):
        return network
    # Addresses such as ::ffff:1.2.3.4 are compared as IPv4, so networks must be converted too.
    if mapped := network.network_address.ipv4_mapped:
        return IPv4Network((mapped, network.prefixlen - 96))
    return IPv6Network((int(network.network_address), network.prefixlen))


def collapse(networks: Collection[Network]) -> tuple[Network, ...]:
    """The shortest list of networks for the same addresses, in order. Equal sets give equal lists."""
    return (
        *collapse_addresses(network for network in networks if isinstance(network, IPv4Network)),
        *collapse_addresses(network for network in networks if isinstance(network, IPv6Network)),
    )


def network_text(network: Network) -> str:
    """A network of one address is written without its prefix length."""
    return str(network.network_address if network.num_addresses == 1 else network)
