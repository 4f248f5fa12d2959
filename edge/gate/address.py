"""Finding the client's IP address when the request came through trusted proxies."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address

MAX_HOPS = 16
_MAX_ADDRESS_CHARS = 64


def parse_address(text: str) -> IPv4Address | IPv6Address | None:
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


@lru_cache(maxsize=4096)
def limit_key(client: str) -> str:
    """The key under which limits count a client. One user often has a whole IPv6 /64, so that is one key."""
    address = parse_address(client)
    return str(IPv6Network((address, 64), strict=False)) if isinstance(address, IPv6Address) else client


class TrustedProxies:
    def __init__(self, trusted: Iterable[IPv4Network | IPv6Network] = ()) -> None:
        self._trusted = tuple(trusted)
        self._read = lru_cache(maxsize=4096)(self._read_uncached)

    def _read_uncached(self, text: str) -> tuple[str | None, bool]:
        if (address := parse_address(text)) is None:
            return None, False
        return str(address), any(address in network for network in self._trusted)

    def trusts(self, peer: str) -> bool:
        return self._read(peer)[1]

    def client(self, peer: str, forwarded_for: Sequence[str]) -> str:
        """Read `X-Forwarded-For` from the right, up to the first address that is not a trusted proxy.

        Anything to the left of that address may have been forged by the client.
        """
        client, trusted = self._read(peer)
        if trusted and forwarded_for:
            for hop in reversed(",".join(forwarded_for).rsplit(",", MAX_HOPS)[-MAX_HOPS:]):
                address, trusted = self._read(hop.strip()[:_MAX_ADDRESS_CHARS])
                client = address or client
                if not trusted:
                    break
        return client or peer
