"""No response reaches the wrong caller, even if the backend is a typical, careless `http.server` handler."""

import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.wire import ask, raw_response


@pytest.fixture
def careless_backend():
    """A backend that never reads a request body, and sends a body in response to HEAD."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self):
            server.paths.append(self.path)
            body = raw_response(b"forged") if self.path == "/open/upload" else self.path.encode()
            if self.path == "/v1/leases":
                time.sleep(0.2)
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            time.sleep(0.2)
            self.wfile.write(body)

        do_HEAD = do_OPTIONS = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.paths = []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("method", ["GET", "OPTIONS"])
async def test_an_unread_request_body_is_not_parsed_as_the_next_request(careless_backend, start_edge, method):
    edge = await start_edge(upstream=careless_backend.url)
    denied = b"GET /v1/leases HTTP/1.1\r\nHost: a\r\n\r\n"
    assert (await ask(edge, method, "/open/first", body=denied)).body == b"/open/first"
    assert (await ask(edge, "GET", "/open/second")).body == b"/open/second"
    assert careless_backend.paths == ["/open/first", "/open/second"]


async def test_a_body_sent_in_response_to_head_is_not_used_as_the_next_response(careless_backend, start_edge):
    edge = await start_edge(upstream=careless_backend.url)
    assert (await ask(edge, "HEAD", "/open/upload")).status == 200
    assert (await ask(edge, "GET", "/open/second")).body == b"/open/second"
