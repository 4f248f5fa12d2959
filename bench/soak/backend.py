"""A backend that fails in the way that a request's `X-Fault` header names.

Run as `python -m bench.soak.backend PORT JOURNAL`. It appends each request's mark to the file JOURNAL.
"""

import asyncio
import json
import os
import random
import socket
import struct
import sys
from contextlib import suppress

from tests.wire import Message, chunk, raw_response

CHUNKED_HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nTransfer-Encoding: chunked\r\n\r\n"


def expected_body(mark: str, user: str, size: int) -> bytes:
    """The only correct response body for a request."""
    return json.dumps({"mark": mark, "user": user, "padding": mark * (size // len(mark))}).encode()


def user_of(request: Message) -> str:
    credential: str = request.get("x-api-key") or request.get("cookie") or ""
    return credential.removeprefix("hwlab_session=")


async def check_login(request: Message, writer: asyncio.StreamWriter) -> None:
    user = user_of(request)
    role = user.partition("-")[0]
    if random.random() < 0.02:
        writer.write(random.choice([raw_response(b"", 500), raw_response(b"<html>"), b"garbage\r\n\r\n"]))
    elif role in ("user", "admin"):
        writer.write(raw_response(json.dumps({"actor": {"id": user, "role": role}}).encode()))
    else:
        writer.write(raw_response(b"{}", 401))


async def reply(request: Message, writer: asyncio.StreamWriter) -> None:
    await request.read_body()
    body = expected_body(request.get("x-mark"), user_of(request), int(request.get("x-size")))
    whole = raw_response(body, headers=[("Content-Type", "application/json")])
    match request.get("x-fault"):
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
            writer.write(
                raw_response(expected_body(request.get("x-mark"), user_of(request), 0))
                + raw_response(b"for nobody")
            )
        case "close":
            writer.write(whole)
            raise ConnectionError
        case "drip":
            for piece in (CHUNKED_HEAD, chunk(body[:10]), chunk(body[10:]), chunk(b"")):
                writer.write(piece)
                await asyncio.sleep(0.01)
        case _:
            writer.write(whole)


async def main(port: int, journal: int) -> None:
    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while not writer.is_closing():
                request = await Message.read_head(reader)
                if request.target == "/auth/session":
                    await check_login(request, writer)
                else:
                    # Unbuffered, since this process is killed without warning.
                    os.write(journal, f"{request.get('x-mark')}\n".encode())
                    await reply(request, writer)
        writer.close()

    await (await asyncio.start_server(serve, "127.0.0.1", port)).serve_forever()


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1]), os.open(sys.argv[2], os.O_WRONLY | os.O_APPEND | os.O_CREAT)))
