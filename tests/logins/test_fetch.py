import socketserver
import threading

import uvloop

from edge.logins.fetch import Fetcher
from tests.wire import busy_loop, raw_response


def test_a_request_to_a_server_that_sheds_load_is_not_retried():
    accepted = []

    class Shed(socketserver.BaseRequestHandler):
        def handle(self):
            accepted.append(self.client_address)
            self.request.sendall(raw_response(b"", 503))
            self.request.recv(4096)

    async def get(port):
        fetcher = Fetcher(1)
        try:
            # With a busy event loop, the 503 arrives before the request is sent.
            async with busy_loop(0.01):
                return await fetcher.get(f"http://127.0.0.1:{port}/")
        finally:
            await fetcher.close()

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Shed) as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        try:
            assert uvloop.run(get(server.server_address[1])) == (503, b"")
        finally:
            server.shutdown()
    assert len(accepted) == 1
