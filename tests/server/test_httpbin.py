"""httpbin, a third-party backend, gives the same responses directly and through the edge."""

import gzip
import http.client
import json
import threading

import pytest
from httpbin import app
from werkzeug.serving import make_server

from tests.rig import Serve

POLICY = 'version: 1\nroutes: [{id: all, methods: [GET, POST, PUT], path: "/{rest...}", access: public}]\n'
IGNORED_HEADERS = {"connection", "transfer-encoding", "date", "x-request-id"}


@pytest.fixture(scope="module")
def ports(tmp_path_factory):
    folder = tmp_path_factory.mktemp("httpbin")
    (folder / "policy.yaml").write_text(POLICY)
    (folder / "index.html").write_text("unused")
    server = make_server("127.0.0.1", 0, app, threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    direct = f"http://127.0.0.1:{server.port}"
    flags = ["--policy", folder / "policy.yaml", "--static", folder, "--public-origin", direct]
    with Serve(direct, *flags) as edge:
        yield server.port, edge.port
    server.shutdown()


def fetch(port, method, target, headers=(), body=None):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=30)
    connection.request(method, target, body, dict(headers))
    response = connection.getresponse()
    content = response.read()
    connection.close()
    names = IGNORED_HEADERS | ({"content-length"} if response.chunked or "/stream" in target else set())
    if response.getheader("Content-Encoding") == "gzip":
        # Compare one field only: the body also has a gzip timestamp and the headers that a proxy adds.
        content, names = json.loads(gzip.decompress(content))["gzipped"], names | {"content-length"}
    return (
        response.status,
        response.reason,
        [pair for pair in response.getheaders() if pair[0].lower() not in names],
        content,
    )


REQUESTS = [
    ("GET", "/cookies/set?a=1&b=%E4%B8%AD"),
    ("GET", "/cookies", {"Cookie": "a=1; b=2"}),
    ("GET", "/redirect/3"),
    ("GET", "/absolute-redirect/2"),
    ("GET", "/redirect-to?url=https%3A%2F%2Fid.test%2F&status_code=307"),
    ("GET", "/gzip", {"Accept-Encoding": "gzip"}),
    ("GET", "/range/4096", {"Range": "bytes=100-199"}),
    ("GET", "/range/4096", {"Range": "bytes=5000-"}),
    ("GET", "/drip?numbytes=5&duration=0.3&delay=0"),
    ("GET", "/stream-bytes/50000?seed=1&chunk_size=777"),
    ("GET", "/status/204"),
    ("GET", "/status/418"),
    ("GET", "/etag/abc", {"If-None-Match": '"abc"'}),
    ("HEAD", "/image/png"),
    ("GET", "/image/png"),
    ("GET", "/encoding/utf8"),
    ("GET", "/response-headers?X-A=1&X-A=2"),
    ("GET", "/basic-auth/a/b", {"Authorization": "Basic YTpi"}),
]


@pytest.mark.parametrize("request_", REQUESTS, ids=lambda each: " ".join(each[:2]))
def test_the_direct_and_the_proxied_response_are_the_same(ports, request_):
    direct, proxied = (fetch(port, *request_) for port in ports)
    assert direct[0] < 500
    assert proxied == direct


def test_an_upload_arrives_the_same_directly_and_through_the_edge(ports):
    text = "固件" * 50_000
    for port in ports:
        echo = json.loads(fetch(port, "PUT", "/put?a=%2F", body=text.encode())[3])
        assert (echo["data"], echo["args"]) == (text, {"a": "/"})
