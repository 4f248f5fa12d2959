"""Random sequences of pipelined requests, and h11 as the reference parser for the same bytes."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass

import h11

from tests.wire import LOGINS, Client, Message, raw_response

SMUGGLED = b"GET /open/smuggled HTTP/1.1\r\nHost: a\r\nX-Api-Key: root\r\n\r\n"
BODY_FRAGMENTS = [b"x", b"\r\n\r\n", b"0\r\n\r\n", b"\0\xff", SMUGGLED]
CREDENTIALS = ["", "", "X-Api-Key: ada", "Cookie: hwlab_session=bob", "X-Api-Key: junk"]
TRAILERS = ["X-Api-Key: root", "Cookie: hwlab_session=root", "X-Own: trailer", "X-Empty:"]
UPGRADES = ["websocket", "h2c", "tcp"]
INVALID_REQUESTS = [
    b"\x16\x03\x01\x02\x00\r\n\r\n",
    b"not http at all\r\n\r\n",
    b"GET /open/garbage HTTP/1.1\r\nHost: a\r\nBad Name: 1\r\n\r\n",
    b"POST /open/garbage HTTP/1.1\r\nHost: a\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nab",
    b"POST /open/garbage HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n",
]
# Headers that the edge adds, drops or rewrites. Every other header must arrive unchanged.
NOT_COMPARED = {"host", "connection", "upgrade", "expect", "content-length", "transfer-encoding"}
NOT_COMPARED |= {"x-forwarded-for", "x-forwarded-proto", "x-forwarded-host", "x-request-id"}


def random_request(rng, label):
    method = rng.choice(["GET", "GET", "POST", "POST", "HEAD"])
    path = rng.choice(["/open", "/open", "/v1", "/v1", "/v1/admin", "/v1/leases"])
    if rng.random() < 0.15:
        method, path = rng.choice(["PUT", "OPTIONS", "DELETE", "CONNECT"]), "/open"
    is_http_1_0 = rng.random() < 0.04
    lines = [
        f"X-Own: {label}",
        rng.choice(CREDENTIALS),
        rng.choice(["", "X-Empty:", f"X-Long: {label * 40}"]),
    ]
    if rng.random() < 0.15:
        lines += ["Connection: Upgrade", f"Upgrade: {rng.choice(UPGRADES)}"]
    elif rng.random() < 0.04:
        lines.append("Connection: close")
    body = b""
    if rng.random() < (0.1 if method in ("GET", "HEAD") else 0.9):
        parts = [
            label.encode() + rng.choice(BODY_FRAGMENTS) * rng.choice([1, 1, 1, 90])
            for _ in range(rng.randrange(4))
        ]
        if rng.random() < 0.2:
            lines.append("Expect: 100-continue")
        if is_http_1_0 or rng.random() < 0.7:
            body = b"".join(parts)
            lines.append(f"Content-Length: {len(body)}")
        else:
            lines.append("Transfer-Encoding: chunked")
            body = b"".join(b"%X%b\r\n%b\r\n" % (len(x), rng.choice([b"", b";a=b"]), x) for x in parts)
            trailers = "".join(f"{line}\r\n" for line in rng.sample(TRAILERS, rng.randrange(3)))
            body += f"0\r\n{trailers}\r\n".encode()
    rng.shuffle(lines)
    head = [
        f"{method} {path}/{label} HTTP/{'1.0' if is_http_1_0 else '1.1'}",
        "Host: a",
        *filter(None, lines),
        "\r\n",
    ]
    return rng.choice([b""] * 9 + [b"\r\n"]) + "\r\n".join(head).encode() + body


def random_sequence(rng, name):
    count = rng.randint(1, 8)
    return b"".join(
        rng.choice(INVALID_REQUESTS) if rng.random() < 0.05 else random_request(rng, f"{name}-{n}")
        for n in range(count)
    )


def split_randomly(rng, data):
    """Split `data` at zero, a few or many random points. At least half, on average, are at a CR or LF."""
    ends = [at for at, byte in enumerate(data) if byte in b"\r\n"]
    count = rng.choice([0, 1, 3, 30])
    points = sorted({rng.choice([rng.choice(ends), rng.randrange(len(data))]) for _ in range(count)})
    return [data[start:end] for start, end in zip([0, *points], [*points, len(data)], strict=True)]


@dataclass
class SentRequest:
    method: str
    target: str
    version: bytes
    headers: list
    body: bytes

    def get(self, name):
        return dict(self.headers).get(name, "")

    @property
    def is_last(self):
        wants_close = self.version == b"1.0" or self.get("connection") == "close"
        return wants_close or bool(self.get("transfer-encoding")) or self.method == "CONNECT"

    @property
    def status(self):
        """The status that this request must get under the policy of `tests.edges`."""
        login = LOGINS.get(self.get("x-api-key") or self.get("cookie").removeprefix("hwlab_session="))
        if self.method in ("CONNECT", "DELETE"):
            return 400 if self.method == "CONNECT" else 405
        if self.target.startswith("/v1/leases"):
            return 403
        if self.target.startswith("/open"):
            return 200
        if login is None:
            return 401
        return 403 if self.target.startswith("/v1/admin") and self.method != "POST" else 200

    @property
    def comparable(self):
        return comparable(self.method, self.target, self.headers, self.body)


def comparable(method, target, headers, body):
    compared = sorted((name.lower(), value) for name, value in headers if name.lower() not in NOT_COMPARED)
    return method, target, compared, body


def read_with_h11(data):
    """The complete requests in `data`, and whether invalid bytes follow them."""
    requests = []
    while data := data.lstrip(b"\r\n"):
        reader = h11.Connection(h11.SERVER)
        reader.receive_data(data)
        try:
            head, body = reader.next_event(), b""
            while isinstance(event := reader.next_event(), h11.Data):
                body += event.data
        except h11.RemoteProtocolError:
            return requests, True
        assert isinstance(event, h11.EndOfMessage)
        headers = [(name.decode(), value.decode()) for name, value in head.headers]
        requests.append(
            SentRequest(head.method.decode(), head.target.decode(), head.http_version, headers, bytes(body))
        )
        data = reader.trailing_data[0]
    return requests, False


def record_arrivals(backend, rng):
    """Make the backend echo each request's target in `X-For`, sometimes after a delay.

    Returns a list that collects every request that the backend receives completely.
    """
    arrivals = []

    async def reply(request, writer):
        await request.read_body()
        method = request.line.split(" ")[0]
        arrivals.append(comparable(method, request.target, request.headers, request.body))
        await asyncio.sleep(rng.choice([0, 0, 0.01]))
        writer.write(raw_response(b"", headers=[("X-For", request.target)]))

    backend.reply = reply
    return arrivals


async def send_pipelined(port, pieces, methods):
    """Write `pieces` without waiting. Returns one response per method, or fewer if the server closes."""

    async def write():
        for piece in pieces:
            if not client.writer.is_closing():
                client.writer.write(piece)
                await asyncio.sleep(0.002)

    responses = []
    async with Client(port) as client:
        writing = asyncio.create_task(write())
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            for method in methods:
                while (response := await Message.read_head(client.reader)).status == 100:
                    pass
                responses.append(response if method == "HEAD" else await response.read_body())
        await writing
    return responses
