from ipaddress import ip_address

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge.http.proxy_header import BadProxyHeader, ProxyHeader, read_proxy_header

V2 = b"\r\n\r\n\0\r\nQUIT\n"


def v1(address):
    return f"PROXY TCP{address.version} {address} {address} 65535 0\r\n".encode()


def v2(address, extension=b"", command=0x21):
    body = address.packed + bytes(len(address.packed)) + b"\0\1\0\2" + extension
    return V2 + bytes([command, 0x11 if address.version == 4 else 0x21]) + len(body).to_bytes(2) + body


@given(st.ip_addresses(), st.sampled_from([v1, v2, lambda a: v2(a, b"\4\0\3abc")]), st.binary(max_size=200))
def test_a_header_is_parsed_once_it_is_complete_and_later_bytes_are_not_consumed(address, write, rest):
    header = write(address)
    assert [read_proxy_header(header[:length]) for length in range(len(header))] == [None] * len(header)
    assert read_proxy_header(header + rest) == ProxyHeader(len(header), str(address))


@pytest.mark.parametrize(
    "header",
    [b"PROXY UNKNOWN\r\n", b"PROXY UNKNOWN a b\r\n", V2 + b"\x20\0\0\0", v2(ip_address("::1"), command=0x20)],
)
def test_a_health_check_header_has_no_client_address(header):
    assert read_proxy_header(header + b"GET") == ProxyHeader(len(header), None)


@pytest.mark.parametrize("start", [b"G", b"PO", b"PROPFIND /", b"\r\nGET", b"\x16\x03\x01"])
def test_a_request_is_not_mistaken_for_a_proxy_header(start):
    assert read_proxy_header(start) == ProxyHeader(0)


@pytest.mark.parametrize(
    "header",
    [
        b"PROXY TCP4 ::1 ::1 1 2\r\n",
        b"PROXY TCP4 1.1.1.1 x 1 2\r\n",
        b"PROXY TCP4 1.1.1.1 1.1.1.1 1\r\n",
        b"PROXY TCP4 1.1.1.1 1.1.1.1 1 65536\r\n",
        b"PROXY TCP4 1.1.1.1 1.1.1.1 1 2\n",
        b"PROXY " + b"1" * 101,
        V2 + b"\x11\x11\0\0",
        V2 + b"\x21\x11\0\4abcd",
        V2 + b"\x21\x11\xff\xff",
    ],
)
def test_malformed_headers_are_refused(header):
    with pytest.raises(BadProxyHeader):
        read_proxy_header(header)


@settings(max_examples=500)
@given(
    st.ip_addresses(),
    st.sampled_from([v1, v2]),
    st.integers(0, 110),
    st.integers(0, 3),
    st.binary(max_size=3),
)
def test_a_corrupted_header_gives_a_valid_address_or_is_refused(address, write, at, removed, inserted):
    data = bytearray(write(address))
    data[at % len(data) : at % len(data) + removed] = inserted
    try:
        header = read_proxy_header(bytes(data))
    except BadProxyHeader:
        return
    assert header is None or header.length <= len(data)
    assert header is None or header.source is None or ip_address(header.source)
