"""What differs between the processes that listen with this server: `serve`, and `authz`."""

from collections.abc import Awaitable, Callable, Collection
from contextlib import AsyncExitStack
from dataclasses import dataclass

from edge.gate.admit import Gate
from edge.pages.health import Health
from edge.server.downstream.listener import Handler
from edge.server.downstream.writer import ResponseWriter
from edge.server.observe import Observer


@dataclass(frozen=True, slots=True)
class Carrier:
    gate: Gate
    health: Health
    handler: Handler
    # The requests that are open at a backend. The carrier keeps this up to date.
    open: Collection[ResponseWriter] = ()
    end_streams: Callable[[], None] = lambda: None


# Puts whatever must be closed on the stack. Raises `StartError`.
OpenCarrier = Callable[[AsyncExitStack, Observer], Awaitable[Carrier]]
