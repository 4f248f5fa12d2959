"""The classes of addresses, against the standard library's arithmetic."""

from ipaddress import IPv4Network, IPv6Network, ip_network

from hypothesis import given
from hypothesis import strategies as st

from edge.http.networks import collapse, network_text, parse_address
from edge.policies.diff.addresses import address_classes, describe_addresses
from edge.policies.diff.compare import Diff
from edge.policies.diff.report import as_json
from tests.policies.builders import policy_of, route

V4 = st.builds(lambda n, bits: IPv4Network((n << 26, bits), False), st.integers(0, 63), st.integers(0, 8))
# Around ::ffff:0:0/96, in which no client is.
V6 = st.sampled_from(
    ["::/0", "::/80", "::fffc:0:0/94", "::fffe:0:0/95", "::fffe:0:0/96", "::1:0:0:0/96", "::1"]
)
LISTS = st.lists(V4 | V6.map(IPv6Network), max_size=6).map(collapse)


def admits(networks, address):
    return not networks or any(address in network for network in networks)


@given(LISTS, LISTS)
def test_every_client_is_in_a_class_whose_example_is_treated_alike(old, new):
    classes = address_classes(old, new)
    for key, each in classes.items():
        address = parse_address(each.example or "192.0.2.1")
        assert (admits(old, address), admits(new, address)) == key
    for network in old + new:
        for edge in (network[0], network[-1]):
            address = parse_address(str(edge))
            assert (admits(old, address), admits(new, address)) in classes


@given(st.lists(V4, min_size=1, max_size=12).map(collapse))
def test_a_description_lists_the_first_networks_and_counts_the_rest(networks):
    classes = address_classes(networks, ())
    more = f" and {len(networks) - 4} more" if len(networks) > 4 else ""
    outside = [ip_network("0.0.0.0/0")]
    for network in networks:
        outside = [
            part
            for each in outside
            for part in (each.address_exclude(network) if each.overlaps(network) else [each])
        ]
    text = describe_addresses([classes[True, True]], classes.values())
    if len(networks) <= len(outside) + 1:
        assert text == f" from {', '.join(map(network_text, networks[:4]))}{more}"
    else:
        assert text.startswith(" from outside ")


def test_a_widening_is_found_beside_the_addresses_that_are_read_as_ipv4():
    old, new = (
        policy_of(route("GET /a", "public", networks=networks))
        for networks in (["::fffe:0:0/96"], ["::fffe:0:0/95", "2600::/16"])
    )
    [change] = as_json(Diff(old, new))["changes"]
    assert (change["kind"], change["example"]["from"]) == ("widened", "2600::1")


def test_long_lists_of_addresses_on_many_routes_are_compared():
    def policy(last):
        def addresses(number):
            return [f"10.{number}.{host}.7" for host in range(last)]

        return policy_of(*(route(f"GET /r{n}", "public", networks=addresses(n)) for n in range(255)))

    changes = as_json(Diff(policy(99), policy(100)))["changes"]
    assert {change["example"]["from"] for change in changes} == {f"10.{n}.99.7" for n in range(255)}
