"""Finding the client's IP address when the request came through trusted proxies."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from ipaddress import IPv6Address, IPv6Network

from edge.http.networks import Network, parse_address

MAX_HOPS = 16
_MAX_ADDRESS_CHARS = 64


@lru_cache(maxsize=4096)
def limit_key(client: str) -> str:
    """The key under which limits count a client. One user often has a whole IPv6 /64, so that is one key."""
    address = parse_address(client)
    return str(IPv6Network((address, 64), strict=False)) if isinstance(address, IPv6Address) else client


class TrustedProxies:
    def __init__(self, trusted: Iterable[Network] = ()) -> None:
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
