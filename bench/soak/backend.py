"""A backend that fails in the way that a request's query names, and replies to each WebSocket message.

Run as `python -m bench.soak.backend NAME PORT FOLDER`. It appends a line of JSON to FOLDER/journal for each
request, and for the end of each WebSocket. A user is revoked while FOLDER/revoked has a file of that name.
"""

import asyncio
import json
import random
import re
import socket
import struct
import sys
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import parse_qsl

from wsproto import ConnectionType
from wsproto.utilities import generate_accept_token

from bench.soak.frames import MessageStream, WrongFrame
from bench.soak.records import SECRET
from bench.soak.rules import UPSTREAM, Delivery, role_of
from tests.wire import Message, chunk, raw_response

CHUNKED_HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nTransfer-Encoding: chunked\r\n\r\n"
_CREDENTIAL = re.compile(SECRET + r"([\w-]+)")


def expected_body(mark: str, size: int) -> bytes:
    """The only correct response body for a request."""
    return json.dumps({"mark": mark, "padding": mark * (size // len(mark))}).encode()


def credentials_in(request: Message) -> tuple[str, ...]:
    return tuple(sorted(_CREDENTIAL.findall(" ".join(value for _, value in request.headers))))


def as_delivered(request: Message, backend: str) -> Delivery:
    ids, roles = (
        tuple(value for name, value in request.headers if name.lower().replace("_", "-") == wanted)
        for wanted in ("x-user", "x-roles")
    )
    tunnel = request.get("upgrade") is not None
    return Delivery(backend, ids, roles, credentials_in(request), request.get("origin"), tunnel)


def check_login(request: Message, writer: asyncio.StreamWriter, revoked: Path) -> None:
    (user,) = credentials_in(request)
    if random.random() < 0.02:
        writer.write(random.choice([raw_response(b"", 500), raw_response(b"<html>"), b"garbage\r\n\r\n"]))
    elif (role := role_of(user)) and not (revoked / user).exists():
        writer.write(raw_response(json.dumps({"actor": {"id": user, "role": role}}).encode()))
    else:
        writer.write(raw_response(b"{}", 401))


async def run_websocket(request: Message, writer: asyncio.StreamWriter, mark: str, backend: str) -> str:
    """Return how the WebSocket ended."""
    accept = generate_accept_token(request.get("sec-websocket-key").encode()).decode()
    writer.write(
        "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
        f"Sec-WebSocket-Accept: {accept}\r\nX-Mark: {mark}\r\nX-Backend: {backend}\r\n\r\n".encode()
    )
    stream = MessageStream(mark, ConnectionType.SERVER, request.reader, writer)
    try:
        while True:
            await stream.receive()
            while stream.sent < stream.received and not writer.is_closing():
                stream.send()
    except WrongFrame:
        return "wrong frame"
    except EOFError:
        return "closed"
    except ConnectionError:
        return "reset"


async def reply(request: Message, writer: asyncio.StreamWriter, query: dict[str, str]) -> None:
    await request.read_body()
    body = expected_body(query["mark"], int(query["size"]))
    whole = raw_response(body, headers=[("Content-Type", "application/json")])
    match query["fault"]:
        case "hang":
            await request.reader.read()
        case "reset":
            writer.get_extra_info("socket").setsockopt(
                socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0)
            )
            raise ConnectionError
        case "garbage":
            writer.write(random.randbytes(200))
        case "truncate":
            writer.write(random.choice([whole[:-5], CHUNKED_HEAD + chunk(body[:-5])]))
            await asyncio.sleep(random.choice([0, 0.01]))
            raise ConnectionError
        case "twice":
            writer.write(whole + raw_response(b"for nobody"))
        case "close":
            writer.write(whole)
            raise ConnectionError
        case "drip":
            for piece in (CHUNKED_HEAD, chunk(body[:10]), chunk(body[10:]), chunk(b"")):
                writer.write(piece)
                await asyncio.sleep(0.01)
        case _:
            writer.write(whole)


async def main(name: str, port: int, folder: Path) -> None:
    # Unbuffered, since this process is killed without warning.
    journal = (folder / "journal").open("ab", buffering=0)

    def note(mark: str, event: Delivery | str) -> None:
        journal.write(json.dumps([mark, time.monotonic(), event]).encode() + b"\n")

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while not writer.is_closing():
                request = await Message.read_head(reader)
                if request.target == "/auth/session" and name == UPSTREAM:
                    check_login(request, writer, folder / "revoked")
                    continue
                query = dict(parse_qsl(request.target.partition("?")[2]))
                mark, delivered = query.get("mark", ""), as_delivered(request, name)
                note(mark, delivered)
                if not mark:
                    break
                if delivered.tunnel:
                    note(mark, await run_websocket(request, writer, mark, name))
                    break
                await reply(request, writer, query)
        writer.close()

    await (await asyncio.start_server(serve, "127.0.0.1", port)).serve_forever()


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], int(sys.argv[2]), Path(sys.argv[3])))
