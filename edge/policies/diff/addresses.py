"""Splits all IP addresses into the few classes that an old and a new route tell apart."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network, summarize_address_range
from itertools import pairwise
from typing import NamedTuple

from edge.http.networks import Address, Network, collapse, network_text

_NETWORKS_SHOWN = 4
_FAMILIES = ((IPv4Address, ip_network("0.0.0.0/0")), (IPv6Address, ip_network("::/0")))
# Reserved for documentation (RFC 5737, RFC 3849), so an example with one of them names nobody.
_EXAMPLES = tuple(map(ip_address, ("192.0.2.1", "198.51.100.1", "203.0.113.1", "2001:db8::1")))


class AddressClass(NamedTuple):
    """Addresses that each of the two routes treats alike."""

    networks: tuple[Network, ...]
    example: str | None  # None if neither route has `networks`


ANY_ADDRESS = AddressClass((), None)


@lru_cache(maxsize=256)
def address_classes(
    old: tuple[Network, ...], new: tuple[Network, ...]
) -> dict[tuple[bool, bool], AddressClass]:
    """The classes that are not empty, by whether the old and the new list let them in. `()` lets in all."""
    if not old and not new:
        return {(True, True): ANY_ADDRESS}
    members: dict[tuple[bool, bool], list[Network]] = defaultdict(list)
    for first, last in _ranges(old + new):
        in_old, in_new = (not listed or any(first in network for network in listed) for listed in (old, new))
        members[in_old, in_new] += summarize_address_range(first, last)
    return {
        key: AddressClass(networks := collapse(members[key]), _example(networks))
        for key in sorted(members, reverse=True)
    }


def _ranges(networks: tuple[Network, ...]) -> Iterator[tuple[Address, Address]]:
    """Cut all addresses at each network's two ends."""
    for address, everything in _FAMILIES:
        listed = [everything, *(network for network in networks if network.version == everything.version)]
        cuts = {int(network[0]) for network in listed} | {int(network[-1]) + 1 for network in listed}
        yield from ((address(start), address(end - 1)) for start, end in pairwise(sorted(cuts)))


def _example(networks: tuple[Network, ...]) -> str:
    usual = (address for address in _EXAMPLES if any(address in network for network in networks))
    return str(next(usual, networks[0][1 if networks[0].num_addresses > 1 else 0]))


def describe_addresses(chosen: Collection[AddressClass], classes: Collection[AddressClass]) -> str:
    """As in " from 10.0.0.0/8" or " from outside 10.0.0.0/8". Empty if all `classes` are chosen."""
    inside = collapse([network for each in chosen for network in each.networks])
    outside = collapse([network for each in classes if each not in chosen for network in each.networks])
    if not outside:
        return ""
    return f" from {_listed(inside)}" if len(inside) <= len(outside) else f" from outside {_listed(outside)}"


def _listed(networks: tuple[Network, ...]) -> str:
    more = f" and {len(networks) - _NETWORKS_SHOWN} more" if len(networks) > _NETWORKS_SHOWN else ""
    return ", ".join(map(network_text, networks[:_NETWORKS_SHOWN])) + more
