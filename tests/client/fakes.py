"""A fake clock and transport, so that tests of long waits need no time and no socket."""

import json

from edge.client.api import Api
from edge.client.json_client import JsonClient
from edge.client.transport import ApiResponse


class FakeNetwork:
    """Both the clock and the transport. `serve(request, now)` returns a status and a body, or raises."""

    base_url = "fake:"

    def __init__(self, serve, timeout_ms=None):
        self.now, self.requests, self._serve = 0.0, [], serve
        self.api = Api(JsonClient(self, "key", timeout_ms=timeout_ms, clock=self))

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds + 1e-6

    def send(self, request, read_timeout, total_timeout):
        self.requests.append(request)
        status, body = self._serve(request, self.now)
        return ApiResponse(status, (), body if isinstance(body, bytes) else json.dumps(body).encode())

    @property
    def posts(self):
        return sum(request.method == "POST" for request in self.requests)
