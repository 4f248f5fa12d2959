"""`python fork_server.py FOLDER` runs the installed commands as forks of a process that has their imports.

Importing takes up to a second, and most commands in the tests then work for a few milliseconds. Each command
has its own server and Unix socket in FOLDER, so it still imports its modules in its own order.
`tests.launch` is the client. It sends the three standard streams and one line of JSON, and gets two lines
back: the process id, and later the exit status.
"""

import atexit
import gc
import json
import os
import runpy
import select
import signal
import socket
import sys
import tempfile
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

# The start of a command line: the modules to import once. The command imports the rest itself.
PRELOADS = {
    "hwlab-edge authz": "edge.cli.main edge.cli.authz uvloop",
    "hwlab-edge demo": "edge.cli.main edge.cli.demo uvloop",
    "hwlab-edge doctor": "edge.cli.main edge.cli.doctor",
    "hwlab-edge mitm": "edge.cli.main edge.cli.mitm mitmproxy.tools.dump edge.mitm.addon",
    "hwlab-edge policy": "edge.cli.main edge.cli.policy",
    "hwlab-edge redact": "edge.cli.main edge.cli.redact",
    "hwlab-edge replay": "edge.cli.main edge.cli.replay edge.traffic.replay.offline edge.traffic.replay.live "
    "rich.progress",
    "hwlab-edge serve": "edge.cli.main edge.cli.serve uvloop",
    "hwlab-cli": "edge.cli.client.root edge.cli.client.commands.agent edge.cli.client.commands.sessions "
    "platformdirs",
    "mitmdump": "mitmproxy.tools.main mitmproxy.tools.dump edge.mitm.addon",
}


def main(folder):
    for command, modules in PRELOADS.items():
        listener = socket.socket(socket.AF_UNIX)
        listener.bind(str(folder / command))
        listener.listen()
        if os.fork() == 0:
            serve(listener, modules.split())
            return
        listener.close()
    os.write(1, b"\n")
    # Standard input closes when pytest ends, however it ends. Take along any command that a test left.
    os.read(0, 1)
    os.killpg(0, signal.SIGKILL)


def serve(listener, modules):
    select.select([listener], [], [])  # A test run pays only for the commands that it uses.
    statuses = []
    atexit.register(exit_without_freeing, statuses)  # The first to be registered runs last.
    warnings = preload([*modules, "encodings.idna", "pkgutil"])
    take_on_request(fork_for_each_connection(listener))
    if warnings:
        os.write(2, warnings)
    try:
        runpy.run_path(sys.argv[0], run_name="__main__")
    except SystemExit as ending:
        statuses.append(ending.code or 0)
        raise


def preload(modules):
    """Returns what the imports printed on standard error."""
    with tempfile.TemporaryFile() as errors:
        os.dup2(errors.fileno(), 2)
        # If an import fails, it fails again in the command, where the test sees it.
        with suppress(Exception):
            for module in modules:
                import_module(module)
            warm_up()
        tempfile.tempdir = None  # Each fork reads its own TMPDIR.
        # A collection writes to each object, which would copy the whole heap into each fork.
        gc.freeze()
        errors.seek(0)
        return errors.read()


def warm_up():
    """Do once what each run would repeat: build validators, compress the bundle, and load the core."""
    if pydantic := sys.modules.get("pydantic"):
        models = [pydantic.BaseModel]
        for model in models:
            models += model.__subclasses__()
            if model.__module__.startswith("edge."):
                model.model_rebuild()
    if static_file := sys.modules.get("edge.pages.static_file"):
        static_file.brotli = SimpleNamespace(compress=cache(static_file.brotli.compress))
        import_module("edge.pages.bundle").Bundle(import_module("edge.pages.settings").SHIPPED_BUNDLE, [])
    if core := sys.modules.get("edge.client.core"):
        core._engine()


def exit_without_freeing(statuses):
    """Threads have been joined, and exit handlers have run. Freeing each module would copy the heap too."""
    if statuses and isinstance(statuses[0], int):
        with suppress(OSError, ValueError):
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(statuses[0])


def fork_for_each_connection(listener):
    """Returns only in a fork, with the connection that asked for it."""
    running = {}
    # The handler does nothing: the signal's byte on `wakeup` ends the `select`.
    wakeup, waker = socket.socketpair()
    waker.setblocking(False)
    signal.set_wakeup_fd(waker.fileno())
    signal.signal(signal.SIGCHLD, lambda *_: None)
    while True:
        if wakeup in select.select([listener, wakeup], [], [])[0]:
            wakeup.recv(4096)
            report_exits(running)
            continue
        connection, _ = listener.accept()
        if (pid := os.fork()) == 0:
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            signal.set_wakeup_fd(-1)
            for each in (listener, wakeup, waker, *running.values()):
                each.close()
            return connection
        running[pid] = connection


def report_exits(running):
    for pid in list(running):
        ended, status = os.waitpid(pid, os.WNOHANG)
        if ended:
            with running.pop(pid) as connection, suppress(ConnectionError):
                connection.sendall(b"%d\n" % os.waitstatus_to_exitcode(status))


def take_on_request(connection):
    """Give this fork the arguments, streams, variables and folder that the client sends."""
    with connection, connection.makefile() as lines:
        _, streams, *_ = socket.recv_fds(connection, 1, 3)
        sys.argv, variables, folder = json.loads(lines.readline())
        for number, stream in enumerate(streams):
            os.dup2(stream, number)
            os.close(stream)
        connection.sendall(b"%d\n" % os.getpid())
    os.environ.clear()
    os.environ.update(variables)
    os.chdir(folder)
    sys.stdout.reconfigure(line_buffering=sys.stdout.isatty() or "PYTHONUNBUFFERED" in variables)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
