import email
import gzip
import random
import ssl
import tracemalloc
from asyncio import to_thread
from urllib.request import Request as UrlRequest
from urllib.request import urlopen

import pytest
from multidict import CIMultiDict

from edge.http.messages import Request
from edge.pages.static_file import StaticFile
from tests.wire import Client, ask

SIZE = 2_000_000
VIDEO = random.Random(1).randbytes(SIZE)
SCRIPT = "/assets/main-K3QZ7ABD.js"
GZIP = ("Accept-Encoding", "gzip")


@pytest.fixture(autouse=True)
def files(bundle):
    (bundle / "clip.mp4").write_bytes(VIDEO)
    (bundle / "empty.txt").touch()


ONE_RANGE = {
    "bytes=0-1": (0, 1),
    "bytes=0-": (0, SIZE - 1),
    "bytes=7-": (7, SIZE - 1),
    "bytes=-5": (SIZE - 5, SIZE - 1),
    "bytes=-9999999": (0, SIZE - 1),
    "bytes=1999999-99999999999999999999999": (SIZE - 1, SIZE - 1),
    "Bytes=, 03-3 ,9999999-": (3, 3),
}


async def test_one_range_gets_exactly_its_bytes(edge):
    async with Client(edge.port) as client:
        for header, (first, last) in ONE_RANGE.items():
            response = await client.ask("GET", "/clip.mp4", [("Range", header)])
            assert (response.status, response.get("content-range")) == (206, f"bytes {first}-{last}/{SIZE}")
            assert response.body == VIDEO[first : last + 1]
            assert response.get("content-type") == "video/mp4"
            assert {"etag", "cache-control", "content-security-policy"} <= response.names


async def test_a_large_range_arrives_over_tls(start_edge, tls):
    edge = await start_edge(**tls)
    request = UrlRequest(f"{edge.url}/clip.mp4", headers={"Range": "bytes=1-"})
    context = ssl.create_default_context(cafile=tls["tls_cert"])
    assert await to_thread(lambda: urlopen(request, context=context).read()) == VIDEO[1:]


def test_a_range_is_not_copied():
    file = StaticFile(VIDEO, "video/mp4", [], immutable=False)
    tracemalloc.start()
    try:
        response = file.respond(Request("GET", "/", CIMultiDict(Range="bytes=1-"), "127.0.0.1"))
        assert tracemalloc.get_traced_memory()[1] < SIZE / 10 < len(response.body)
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("header", [f"bytes={SIZE}-", "bytes=-0", "bytes=3000000-3000001,4000000-"])
async def test_a_range_past_the_end_is_a_416(edge, header):
    response = await ask(edge, "GET", "/clip.mp4", [("Range", header)])
    assert (response.status, response.get("content-range")) == (416, f"bytes */{SIZE}")
    assert response.get("cache-control") == "no-store"


async def test_a_malformed_or_costly_range_gets_the_whole_file(edge):
    malformed = ["bytes=5-2", "bytes=-", "bytes=", "bytes=0-1,x", "bytes=+1-2", "bytes=١-٢", "items=0-1"]
    costly = ["bytes=0-" + "9" * 5000, "bytes=" + "0-0," * 65, "bytes=0-0,1-"]
    for header in malformed + costly:
        response = await ask(edge, "GET", "/clip.mp4", [("Range", header)])
        assert (response.status, len(response.body)) == (200, SIZE), header
    assert (await ask(edge, "GET", SCRIPT, [("Range", "bytes=0-,0-")])).status == 200
    assert (await ask(edge, "GET", "/empty.txt", [("Range", "bytes=0-")])).status == 200


async def test_head_announces_ranges_and_ignores_them(edge):
    response = await ask(edge, "HEAD", "/clip.mp4", [("Range", "bytes=0-1")])
    assert (response.status, response.get("content-length")) == (200, str(SIZE))
    assert response.get("accept-ranges") == "bytes"


async def test_several_ranges_are_parts_in_the_order_asked_for(edge):
    response = await ask(edge, "GET", "/clip.mp4", [("Range", "bytes=-3, 0-1")])
    assert (response.status, response.get("content-range")) == (206, None)
    message = email.message_from_bytes(
        f"Content-Type: {response.get('content-type')}\r\n\r\n".encode() + response.body
    )
    assert (message.get_content_type(), message.defects) == ("multipart/byteranges", [])
    parts = [
        (p["Content-Type"], p["Content-Range"], p.get_payload(decode=True)) for p in message.get_payload()
    ]
    assert parts == [
        ("video/mp4", f"bytes 1999997-1999999/{SIZE}", VIDEO[-3:]),
        ("video/mp4", f"bytes 0-1/{SIZE}", VIDEO[:2]),
    ]


async def test_conditions_decide_whether_a_range_is_sent(edge):
    etag = (await ask(edge, "HEAD", "/clip.mp4")).get("etag")
    for name, value, status in [
        ("If-Range", etag, 206),
        ("If-Range", '"older"', 200),
        ("If-Range", f"W/{etag}", 200),
        ("If-Range", "Wed, 21 Oct 2099 07:28:00 GMT", 200),
        ("If-None-Match", etag, 304),
        ("If-Match", f'"older", {etag}', 206),
        ("If-Match", "*", 206),
        ("If-Match", f"W/{etag}", 412),
    ]:
        response = await ask(edge, "GET", "/clip.mp4", [("Range", "bytes=0-1"), (name, value)])
        assert response.status == status, (name, value)
    stale = [("Range", f"bytes={SIZE}-"), ("If-Range", '"older"')]
    assert (await ask(edge, "GET", "/clip.mp4", stale)).status == 200


async def test_a_range_is_of_the_uncompressed_file(edge):
    response = await ask(edge, "GET", SCRIPT, [GZIP, ("Range", "bytes=0-6")])
    assert (response.status, response.body, response.get("content-encoding")) == (206, b"console", None)
    assert response.get("etag") == (await ask(edge, "GET", SCRIPT)).get("etag")
    assert response.get("vary") == "Accept-Encoding"


@pytest.mark.parametrize("condition", ["If-Range", "If-Match"])
async def test_a_compressed_download_can_be_resumed(edge, bundle, condition):
    whole = await ask(edge, "GET", SCRIPT, [GZIP])
    resuming = [GZIP, (condition, whole.get("etag"))]
    rest = await ask(edge, "GET", SCRIPT, [*resuming, ("Range", "bytes=20-")])
    assert (rest.status, rest.get("content-encoding")) == (206, "gzip")
    assert gzip.decompress(whole.body[:20] + rest.body) == (bundle / SCRIPT[1:]).read_bytes()
    assert (await ask(edge, "GET", SCRIPT, [*resuming, ("Range", "bytes=0-1,4-5")])).body == whole.body
