from ipaddress import ip_network

import pytest

from edge.gate.address import TrustedProxies, limit_key

CLIENTS = {
    "a header from an untrusted peer": ("192.0.2.1", ["198.51.100.7"], "192.0.2.1"),
    "a peer that is not an IP address": ("socket", ["198.51.100.7"], "socket"),
    "no header": ("10.0.0.1", [], "10.0.0.1"),
    "an entry forged by the client": ("10.0.0.1", ["203.0.113.9, 198.51.100.7"], "198.51.100.7"),
    "two trusted hops": ("10.0.0.1", ["203.0.113.9", "198.51.100.7, 10.0.0.2"], "198.51.100.7"),
    "a hop that is not an IP address": ("10.0.0.1", ["203.0.113.9, unknown, 10.0.0.2"], "10.0.0.2"),
    "with a port": ("10.0.0.1", ["198.51.100.7:4711"], "198.51.100.7"),
    "IPv6 with a port": ("10.0.0.1", ["[2001:db8::7]:4711"], "2001:db8::7"),
    "too many hops": ("10.0.0.1", ["203.0.113.9", *["10.0.0.2"] * 16], "10.0.0.2"),
}


@pytest.mark.parametrize("peer,forwarded_for,want", CLIENTS.values(), ids=CLIENTS)
def test_the_client_is_the_last_hop_that_is_not_a_trusted_proxy(peer, forwarded_for, want):
    assert TrustedProxies([ip_network("10.0.0.0/8")]).client(peer, forwarded_for) == want


def test_an_ipv6_64_subnet_shares_one_rate_limit_key():
    assert limit_key("2001:db8::1") == limit_key("2001:db8::ffff:0:0:1") != limit_key("2001:db8:0:1::1")
