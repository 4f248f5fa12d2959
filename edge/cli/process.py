"""Process set-up for the commands that serve: the event loop, logging, signals and the exit status."""

import asyncio
import gc
import logging
import signal
import sys
from collections.abc import Callable, Coroutine
from typing import NoReturn

import click

from edge.cli.otel_log import redirect_otel_log
from edge.cli.output import logging_to_stderr
from edge.server import Edge, Settings, StartError

log = logging.getLogger("edge.process")

# Each client connection may need one to the backend. The spare files are for login checks, probes and reads.
_FILES_PER_CONNECTION = 2
_SPARE_FILES = 200


def run(main: Callable[[], Coroutine[None, None, int]]) -> NoReturn:
    redirect_otel_log()
    try:
        with logging_to_stderr(), asyncio.Runner(loop_factory=_new_loop) as runner:
            sys.exit(runner.run(main()))
    except StartError as error:
        raise click.ClickException(str(error)) from None
    except KeyboardInterrupt:
        sys.exit(130)


def _new_loop() -> asyncio.AbstractEventLoop:
    if sys.platform == "win32":
        return asyncio.SelectorEventLoop()
    import uvloop

    return uvloop.new_event_loop()


def fit_to_file_limit(settings: Settings) -> Settings:
    """Raise the limit on open files. If it stays too low, lower `max_connections` to fit.

    An edge that is full can then still accept a connection and respond with 503.
    """
    if sys.platform == "win32":
        return settings
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 2 * (settings.max_connections * _FILES_PER_CONNECTION + _SPARE_FILES)
    if 0 <= soft < wanted:
        soft = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
    room = max(1, (soft - _SPARE_FILES) // _FILES_PER_CONNECTION)
    if soft < 0 or room >= settings.max_connections:
        return settings
    log.info("allowing %d connections, since this process may open only %d files", room, soft)
    return settings.model_copy(update={"max_connections": room})


async def until_stopped(edge: Edge, announce: Callable[[], None]) -> int:
    """Serve until a signal. SIGTERM lets requests finish; SIGINT, or a second signal, does not."""
    loop = asyncio.get_running_loop()
    signals = asyncio.Queue[int]()
    if sys.platform != "win32":
        loop.add_signal_handler(signal.SIGHUP, edge.reload)
        for number in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(number, signals.put_nowait, number)
    # Objects from start-up are never freed, and requests create few reference cycles. So exclude the former
    # from garbage collection, and collect less often.
    gc.freeze()
    gc.set_threshold(10_000)
    async with edge:
        announce()
        if await signals.get() == signal.SIGINT:
            return 130
        log.info("stopping")
        waits = [asyncio.create_task(edge.drain()), asyncio.create_task(signals.get())]
        await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        for task in waits:
            task.cancel()
        return 0
