import asyncio
import datetime
import ipaddress
import socket
import ssl

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from edge.gate.upstream import UpstreamError, UpstreamRequest
from edge.server.upstream.connection import BUFFER_BYTES
from tests.server.upstream.backend import always_ok, fetch, get, ok, on_both_loops, read_body, serving, stream


def contexts(folder, address="127.0.0.1", days=1):
    """Two TLS contexts: the backend's, with a self-signed certificate, and a client's that trusts it."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=backend")
    now = datetime.datetime.now(datetime.UTC)
    start, end = now - datetime.timedelta(days=2), now + datetime.timedelta(days=days)
    names = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(address))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, start, end).add_extension(names, False)
    pem = serialization.Encoding.PEM
    certificate = builder.sign(key, hashes.SHA256()).public_bytes(pem)
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (folder / "backend.pem").write_bytes(certificate + secret)
    server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    server.load_cert_chain(folder / "backend.pem")
    return {"tls": server, "trust": ssl.create_default_context(cadata=certificate.decode())}


@on_both_loops
async def test_a_trusted_backend_is_reached_and_its_connection_reused(tmp_path):
    async with serving(always_ok, **contexts(tmp_path)) as (client, backend):
        assert [await fetch(client), await fetch(client), len(backend.peers)] == [b"ok", b"ok", 1]


@pytest.mark.parametrize(
    "make",
    [
        lambda folder: contexts(folder) | {"trust": None},
        lambda folder: contexts(folder, address="127.0.0.2"),
        lambda folder: contexts(folder, days=-1),
    ],
    ids=["unknown authority", "another name", "expired"],
)
@on_both_loops
async def test_no_request_is_sent_to_a_backend_with_an_invalid_certificate(tmp_path, make):
    async with serving(always_ok, **make(tmp_path)) as (client, backend):
        with pytest.raises(UpstreamError, match="its certificate"):
            await fetch(client)
    assert not backend.heads


@pytest.mark.parametrize("size", [200_000, 400_000, 8_000_000])
@pytest.mark.parametrize("framed", [True, False], ids=["length", "until close"])
@on_both_loops
async def test_a_slow_reader_gets_all_that_was_sent_before_the_close(tmp_path, size, framed):
    body = b"x" * size

    async def script(peer):
        await peer.head()
        echo = await peer.reader.readexactly(size)
        await peer.send(ok(echo) if framed else b"HTTP/1.1 200 OK\r\n\r\n" + echo)

    async with serving(script, **contexts(tmp_path)) as (client, _):
        response = await client.send(UpstreamRequest("POST", "/", [], stream(body), size))
        await asyncio.sleep(0.1)
        assert len(await read_body(response)) == size


@on_both_loops
async def test_a_paused_response_keeps_its_end_if_the_backend_closes_tcp_at_once(tmp_path):
    first = b"x" * (BUFFER_BYTES + 1)

    async def script(peer):
        await peer.head()
        await peer.send(ok(first + b"end")[:-3])
        await asyncio.sleep(0.05)
        await peer.send(b"end")
        await asyncio.sleep(0.05)
        with peer.writer.get_extra_info("socket").dup() as duplicate:
            duplicate.shutdown(socket.SHUT_WR)
        await peer.wait_for_close()

    async with serving(script, **contexts(tmp_path)) as (client, _):
        response = await client.send(get())
        await asyncio.sleep(0.3)
        assert (await read_body(response))[len(first) :] == b"end"


@on_both_loops
async def test_a_get_is_retried_when_a_reused_connection_is_reset(tmp_path):
    async def script(peer):
        await peer.head()
        await peer.send(ok())
        await peer.head()
        peer.reset()

    async with serving(script, **contexts(tmp_path)) as (client, backend):
        assert [await fetch(client), await fetch(client, get()), len(backend.heads)] == [b"ok", b"ok", 3]
