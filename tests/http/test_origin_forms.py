"""An origin is kept in the form in which browsers send it."""

import pytest

from edge.http.origins import is_host, parse_origin


@pytest.mark.parametrize("host", ["[2001:DB8:0:0:0:0:0:1]", "[2001:0db8::0001]", "[2001:db8::1]"])
def test_an_ipv6_address_gets_its_shortest_form(host):
    assert parse_origin(f"https://{host}:8443").origin == "https://[2001:db8::1]:8443"


def test_a_port_has_only_ascii_digits():
    assert is_host("a.example:3")
    assert not is_host("a.example:٣")
