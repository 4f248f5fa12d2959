"""A zone is dropped from a network, as it is from an address."""

from edge.http.networks import collapse, network_text, parse_network


def test_networks_that_differ_only_in_their_zone_are_one():
    networks = [parse_network(text) for text in ("fe80::%eth0/64", "fe80::%1/64", "fe80::/64")]
    assert len(set(networks)) == 1
    assert [network_text(each) for each in collapse(networks)] == ["fe80::/64"]
