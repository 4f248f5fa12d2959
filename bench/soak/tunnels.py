"""The WebSocket clients. They only record what happens: `audit` judges it."""

import asyncio
import random
from time import monotonic

from wsproto import ConnectionType

from bench.soak.clients import RecordingClient, is_reusable, new_sender, next_sender
from bench.soak.frames import MessageStream, WrongFrame
from bench.soak.records import OTHER_ORIGIN, SERVE, ClientRecords, Entrance, OpenedTunnel
from bench.soak.rules import POLICIES

WEBSOCKET_PATHS = [path for path in POLICIES[0] if path.startswith("/ws/")]
# In seconds. Short WebSockets make many handshakes, and long ones are open at every reload.
SHORT, LONG = [0, 0, 0.1, 0.1, 0.5, 3], [20.0]
# Far longer than a backend's freeze.
_REPLY_SECONDS = 20


async def run_websockets(
    entrance: Entrance,
    path: str,
    lifetimes: list[float],
    rng: random.Random,
    records: ClientRecords,
    until: float,
) -> None:
    """Open one WebSocket after another on `path`, each for one of `lifetimes`."""
    while monotonic() < until:
        async with RecordingClient(entrance, records) as client:
            if opened := await _open(client, path, rng, until):
                tunnel, stream = opened
                records.tunnels.append(tunnel)
                await _exchange(tunnel, stream, rng, min(until, monotonic() + rng.choice(lifetimes)))
                if tunnel.end == "left":
                    await _leave(client, stream, rng)
        await asyncio.sleep(0.02)


async def _open(
    client: RecordingClient, path: str, rng: random.Random, until: float
) -> tuple[OpenedTunnel, MessageStream] | None:
    """Mix handshakes with plain requests on one connection, until a handshake gets 101."""
    # Only `serve` promises to hold bytes that come before the 101.
    holds_early_bytes = client.entrance.gate == SERVE and not client.entrance.pooled
    sender = new_sender(rng)
    if rng.random() < 0.2:
        sender = sender._replace(origin=OTHER_ORIGIN)
    while monotonic() < until:
        sent = client.request(sender, path, handshake=rng.random() < 0.7)
        stream = MessageStream(sent.mark, ConnectionType.CLIENT, client.reader, client.writer)
        if sent.handshake and holds_early_bytes and rng.random() < 0.2:
            stream.send()
        response = await client.response_to(sent)
        if response and response.status == 101:
            return OpenedTunnel(sent, response.get("x-backend")), stream
        if stream.sent or not is_reusable(response):
            break
        sender = next_sender(sender, rng)
        await asyncio.sleep(0.05)
    return None


async def _exchange(tunnel: OpenedTunnel, stream: MessageStream, rng: random.Random, until: float) -> None:
    try:
        while not tunnel.messages or monotonic() < until:
            began = monotonic()
            for _ in range(rng.choice([1, 1, 4])):
                stream.send()
            async with asyncio.timeout(_REPLY_SECONDS):
                while stream.received < stream.sent:
                    await stream.receive()
            tunnel.messages, tunnel.last_relayed = stream.sent + stream.received, began
            await asyncio.sleep(0.1)
    except WrongFrame:
        tunnel.end = "wrong frame"
    except TimeoutError:
        tunnel.end = "stalled"
    except EOFError:
        tunnel.end = "closed"
    except ConnectionError:
        tunnel.end = "reset"
    tunnel.ended = monotonic()


async def _leave(client: RecordingClient, stream: MessageStream, rng: random.Random) -> None:
    """Half of the clients leave replies on their way, which must not reach the next user of a connection."""
    if rng.random() < 0.5:
        for _ in range(4):
            stream.send()
        await asyncio.sleep(rng.random() / 200)
        client.count("WebSockets whose client vanished")
