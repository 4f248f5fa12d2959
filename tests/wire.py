"""A test backend and client on raw sockets. Unlike an HTTP library, they do not normalize messages."""

import asyncio
import json
import time
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

LOGINS = {
    "ada": ("usr_a", "user"),
    "ada2": ("usr_a", "user"),
    "bob": ("usr_b", "user"),
    "root": ("usr_r", "admin"),
}
SIGNED_IN = [("Cookie", "hwlab_session=ada")]


def encode(text):
    return text.encode("utf-8", "surrogateescape")


@dataclass
class Message:
    """A request or a response."""

    line: str
    headers: list
    reader: asyncio.StreamReader
    body: bytes = b""

    @classmethod
    async def read_head(cls, reader):
        line, *lines = (
            (await reader.readuntil(b"\r\n\r\n"))[:-4].decode("utf-8", "surrogateescape").split("\r\n")
        )
        return cls(
            line, [(name, value.strip()) for name, _, value in (x.partition(":") for x in lines)], reader
        )

    async def pieces(self):
        if self.get("transfer-encoding") == "chunked":
            while size := int(await self.reader.readuntil(b"\r\n"), 16):
                yield (await self.reader.readexactly(size + 2))[:-2]
            await self.reader.readexactly(2)
        elif self.get("content-length") is not None:
            left = int(self.get("content-length"))
            while left:
                piece = await self.reader.readexactly(min(left, 1 << 16))
                left -= len(piece)
                yield piece
        elif self.line.startswith("HTTP/"):
            yield await self.reader.read()

    async def read_body(self):
        self.body = b"".join([piece async for piece in self.pieces()])
        return self

    def all(self, name):
        return [value for key, value in self.headers if key.lower() == name]

    def get(self, name):
        return next(iter(self.all(name)), None)

    @property
    def names(self):
        return {name.lower() for name, _ in self.headers}

    @property
    def target(self):
        return self.line.split(" ")[1]

    @property
    def status(self):
        return int(self.line.split(" ")[1])

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def error(self):
        """The status and code of one of the edge's own errors."""
        assert self.json["serviceId"] == "hwlab-cloud-web"
        assert self.json["requestId"] == self.get("x-request-id")
        assert self.get("cache-control") == "no-store"
        return self.status, self.json["error"]["code"]


def raw_response(body=b"ok", status=200, headers=()):
    """The bytes of a complete HTTP response."""
    lines = "".join(f"{name}: {value}\r\n" for name, value in headers)
    return encode(f"HTTP/1.1 {status} Fine\r\n{lines}Content-Length: {len(body)}\r\n\r\n") + body


def chunk(data):
    return b"%x\r\n%b\r\n" % (len(data), data)


STREAM_HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"
STREAM_TYPES = [
    "text/event-stream",
    "Text/Event-Stream; charset=utf-8",
    "application/x-ndjson",
    "application/jsonl",
    "application/json-seq",
    "application/stream+json",
    "multipart/x-mixed-replace; boundary=frame",
]


class Backend:
    """Responds to login checks (`/auth/session`) from `logins`, and to any other request with `reply`.

    `reply` is bytes, or `async (request, writer)`, which is called with the body still unread.
    `check_reply`, if set, does the same for login checks. Login checks are recorded in `checks`, and
    all other requests in `seen`.
    """

    def __init__(self):
        self.reply = raw_response()
        self.check_reply = None
        self.logins = dict(LOGINS)
        self.seen = []
        self.checks = []
        self._tasks = set()

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0, limit=1 << 20, backlog=1024)
        self.port = self._server.sockets[0].getsockname()[1]
        # Use a host name, because HTTP clients treat cookies from an IP address differently.
        self.url = f"http://localhost:{self.port}"
        return self

    async def __aexit__(self, *_):
        self._server.close()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks)

    async def _serve(self, reader, writer):
        self._tasks.add(asyncio.current_task())
        with suppress(asyncio.IncompleteReadError, ConnectionError, asyncio.CancelledError):
            while True:
                request = await Message.read_head(reader)
                is_check = request.target.startswith("/auth/session")
                (self.checks if is_check else self.seen).append(request)
                reply = (self.check_reply or self.login_response(request)) if is_check else self.reply
                if callable(reply):
                    await reply(request, writer)
                else:
                    await request.read_body()
                    writer.write(reply)
        writer.close()

    def login_response(self, request):
        secret = request.get("x-api-key") or request.get("authorization") or request.get("cookie") or ""
        login = self.logins.get(secret.removeprefix("Bearer ").removeprefix("hwlab_session="))
        if login is None:
            return raw_response(b"{}", 401)
        return raw_response(json.dumps({"actor": {"id": login[0], "role": login[1]}}).encode())


class Client:
    def __init__(self, port, **options):
        self.port = port
        self._options = options

    async def __aenter__(self):
        self.reader, self.writer = await asyncio.open_connection(
            "127.0.0.1", self.port, limit=1 << 20, **self._options
        )
        return self

    async def __aexit__(self, *_):
        self.writer.transport.abort()

    def send(self, method, target, headers=(), body=None):
        self._method = method
        headers = list(headers)
        if not any(name.lower() == "host" for name, _ in headers):
            headers.insert(0, ("Host", "lab.test:19666"))
        if body is not None:
            headers.append(("Content-Length", len(body)))
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers)
        self.writer.write(encode(f"{method} {target} HTTP/1.1\r\n{lines}\r\n") + (body or b""))

    async def head(self):
        return await asyncio.wait_for(Message.read_head(self.reader), 30)

    async def receive(self):
        message = await self.head()
        if getattr(self, "_method", None) == "HEAD" or message.status in (100, 204, 304):
            return message
        return await asyncio.wait_for(message.read_body(), 30)

    async def ask(self, *request, **more):
        self.send(*request, **more)
        return await self.receive()

    async def closed(self):
        """Waits for the other side to close, and returns the bytes that it sent before closing."""
        with suppress(ConnectionError):
            return await asyncio.wait_for(self.reader.read(), 30)
        return b""


async def ask(edge, *request, **more):
    """Send one request on a new connection, and return the response."""
    async with Client(edge.port) as client:
        return await client.ask(*request, **more)


async def ask_raw(edge, data):
    async with Client(edge.port) as client:
        client.writer.write(data)
        return await client.receive()


async def until(condition):
    async with asyncio.timeout(30):
        while not (value := condition()):
            await asyncio.sleep(0.01)
    return value


@asynccontextmanager
async def busy_loop(seconds):
    """Make each event-loop iteration take `seconds`, as when the process is short of CPU."""

    async def block():
        while True:
            time.sleep(seconds)
            await asyncio.sleep(0)

    task = asyncio.create_task(block())
    try:
        yield
    finally:
        task.cancel()
