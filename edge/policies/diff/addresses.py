"""Splits all IP addresses into the few classes that an old and a new route tell apart."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network, summarize_address_range
from itertools import islice, pairwise
from typing import NamedTuple

from edge.http.networks import Address, Network, network_text

# Addresses are numbered, IPv4 first. The gap between the families keeps a range from spanning both.
_IPV6 = 2**129
_NETWORKS_SHOWN = 4


def _number(address: Address) -> int:
    return int(address) + (_IPV6 if address.version == 6 else 0)


def _address(number: int) -> Address:
    return IPv4Address(number) if number < _IPV6 else IPv6Address(number - _IPV6)


def _range(network: Network) -> range:
    first = _number(network.network_address)
    return range(first, first + 2 ** (network.max_prefixlen - network.prefixlen))


_FAMILIES = (_range(ip_network("0.0.0.0/0")), _range(ip_network("::/0")))
# No client has one of these addresses, because ::ffff:1.2.3.4 is read as IPv4.
_MAPPED = _range(ip_network("::ffff:0:0/96"))
# Reserved for documentation (RFC 5737, RFC 3849), so an example with one of them names nobody.
_EXAMPLES = [
    _number(ip_address(each)) for each in ("192.0.2.1", "198.51.100.1", "203.0.113.1", "2001:db8::1")
]


class AddressClass(NamedTuple):
    """Addresses that each of the two routes treats alike."""

    example: str | None  # None if neither route has `networks`
    ranges: tuple[range, ...] = ()

    def __hash__(self) -> int:
        """Quick for any number of ranges. The example alone tells the classes of two routes apart."""
        return hash(self.example)


ANY_ADDRESS = AddressClass(None)


@lru_cache(maxsize=256)
def address_classes(
    old: tuple[Network, ...], new: tuple[Network, ...]
) -> dict[tuple[bool, bool], AddressClass]:
    """The classes that are not empty, by whether the old and the new list let them in. `()` lets in all."""
    if not old and not new:
        return {(True, True): ANY_ADDRESS}
    all_ends, old_ends, new_ends = (
        _ends(map(_range, each) if each else _FAMILIES) for each in ((), old, new)
    )
    members: dict[tuple[bool, bool], list[range]] = defaultdict(list)
    exists = in_old = in_new = False
    for start, stop in pairwise(sorted(all_ends | old_ends | new_ends)):
        exists ^= start in all_ends
        in_old ^= start in old_ends
        in_new ^= start in new_ends
        if exists:
            members[in_old, in_new].append(range(start, stop))
    examples = {key: _example(ranges) for key, ranges in sorted(members.items(), reverse=True)}
    return {key: AddressClass(example, tuple(members[key])) for key, example in examples.items() if example}


def _ends(ranges: Iterable[range]) -> set[int]:
    return {end for each in _joined(ranges) for end in (each.start, each.stop)}


def _joined(ranges: Iterable[range]) -> list[range]:
    joined: list[range] = []
    for each in sorted(ranges, key=lambda each: each.start):
        if joined and each.start <= joined[-1].stop:
            joined[-1] = range(joined[-1].start, max(joined[-1].stop, each.stop))
        else:
            joined.append(each)
    return joined


def _example(ranges: list[range]) -> str | None:
    """None if no client can have an address in `ranges`."""
    usual = [number for number in _EXAMPLES if any(number in each for each in ranges)]
    others = (
        number for each in ranges for number in (*each[1:2], each[0], each[-1]) if number not in _MAPPED
    )
    number = usual[0] if usual else next(others, None)
    return None if number is None else str(_address(number))


def describe_addresses(chosen: Collection[AddressClass], classes: Collection[AddressClass]) -> str:
    """As in " from 10.0.0.0/8" or " from outside 10.0.0.0/8". Empty if all `classes` are chosen."""
    inside = _joined(part for each in chosen for part in each.ranges)
    outside = _joined(part for each in classes if each not in chosen for part in each.ranges)
    if not outside:
        return ""
    if sum(map(_count_networks, inside)) <= sum(map(_count_networks, outside)):
        return f" from {_listed(inside)}"
    return f" from outside {_listed(outside)}"


def _count_networks(numbers: range) -> int:
    """The length of `_networks(numbers)`: they grow up to the range's roundest address, and then shrink."""
    shift = (numbers.start ^ numbers.stop).bit_length() - 1
    roundest = numbers.stop >> shift << shift
    return (roundest - numbers.start).bit_count() + (numbers.stop - roundest).bit_count()


def _networks(numbers: range) -> Iterator[Network]:
    return summarize_address_range(_address(numbers[0]), _address(numbers[-1]))


def _listed(ranges: list[range]) -> str:
    shown = islice((network for each in ranges for network in _networks(each)), _NETWORKS_SHOWN)
    more = sum(map(_count_networks, ranges)) - _NETWORKS_SHOWN
    return ", ".join(map(network_text, shown)) + (f" and {more} more" if more > 0 else "")
