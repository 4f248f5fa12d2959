"""Starts the installed commands without waiting for their imports, through `tests.fork_server`.

A fork is a real process, with its own streams, variables, signals and exit status. A test of Python's own
start-up or shutdown, such as which modules a command loads, uses `subprocess` instead.
Outside pytest, as in the benchmarks, there is no fork server, and every command starts afresh.
"""

import json
import os
import selectors
import shlex
import signal
import socket
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from tests import fork_server

PROGRAMS = Path(sys.executable).parent
FOLDER_VARIABLE = "TESTS_FORK_SERVER"


def _read_at_start_up(variables):
    """What Python, or aiohttp when it is imported, reads once. A fork cannot change these."""
    prefixes = ("PYTHON", "LANG", "LC_", "TZ", "SSL_CERT_", "AIOHTTP_")
    names = {name for name in variables if name.startswith(prefixes)} - {"PYTHONUNBUFFERED"}
    return {name: variables[name] for name in names}


_SERVER_VARIABLES = _read_at_start_up(os.environ)


@contextmanager
def fork_servers():
    """Run the servers for this process and for those that it starts, such as pytest's workers."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-P", fork_server.__file__, folder]
        # The forks keep these stream objects. One that was opened on a file would try to seek in a pipe.
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        env = os.environ | {"PYTHONUNBUFFERED": ""}
        with subprocess.Popen(command, env=env, start_new_session=True, **pipes) as server:
            assert server.stdout.readline() == b"\n", "the fork server did not start"
            os.environ[FOLDER_VARIABLE] = folder
            yield


class Fork:
    """The part of `subprocess.Popen` that the tests use."""

    def __init__(self, address, command, streams, env, cwd):
        self.args, self.returncode = command, None
        self._server = socket.socket(socket.AF_UNIX)
        self._server.connect(str(address))
        socket.send_fds(self._server, [b"\0"], [stream.fileno() for stream in streams])
        self._server.sendall(json.dumps([command, env, str(Path(cwd or ".").resolve())]).encode() + b"\n")
        self.pid = self._read_number()

    def _read_number(self):
        with self._server.makefile("rb", buffering=0) as lines:
            return int(lines.readline())

    def wait(self, timeout=None):
        if self.returncode is None:
            with selectors.DefaultSelector() as selector:
                selector.register(self._server, selectors.EVENT_READ)
                if not selector.select(timeout):
                    raise subprocess.TimeoutExpired(self.args, timeout)
            self.returncode = self._read_number()
            self._server.close()
        return self.returncode

    def poll(self):
        with suppress(subprocess.TimeoutExpired):
            return self.wait(0)

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def _server_for(command, env):
    folder, program = os.environ.get(FOLDER_VARIABLE), Path(command[0])
    if folder and program.parent == PROGRAMS and _read_at_start_up(env) == _SERVER_VARIABLES:
        for start in (program.name, " ".join([program.name, *command[1:2]])):
            if start in fork_server.PRELOADS:
                return Path(folder, start)
    return None


def launch(command, *, stdout, stderr, stdin=None, env=None, cwd=None):
    """Like `subprocess.Popen`, with open files as the streams. It forks if a server has the command."""
    command, env = [str(word) for word in command], dict(os.environ if env is None else env)
    with Path(os.devnull).open("rb") as nothing:
        stdin = stdin or nothing
        if address := _server_for(command, env):
            return Fork(address, command, (stdin, stdout, stderr), env, cwd)
        return subprocess.Popen(command, stdin=stdin, stdout=stdout, stderr=stderr, env=env, cwd=cwd)


def run(command, *, input=b"", text=True, timeout=150, **options):
    """Like `subprocess.run` with `capture_output`. `input` is always bytes."""
    with ExitStack() as stack:
        (stdin, feed), (out, stdout), (err, stderr) = (_pipe(stack) for _ in range(3))
        threads = stack.enter_context(ThreadPoolExecutor())
        with stdin, stdout, stderr:
            process = launch(command, stdin=stdin, stdout=stdout, stderr=stderr, **options)
        stack.callback(process.kill)
        threads.submit(_write_and_close, feed, input)
        reads = [threads.submit(out.read), threads.submit(err.read)]
        status = process.wait(timeout)
        outputs = [read.result().decode() if text else read.result() for read in reads]
    return subprocess.CompletedProcess(command, status, *outputs)


def bash_function(program):
    """The variable that makes `program` a fork in a bash script, by way of `main`."""
    root = str(Path(__file__).parents[1])
    code = f"import sys; sys.path.append({root!r}); from tests.launch import main; main()"
    command = shlex.join([sys.executable, "-S", "-P", "-c", code, str(PROGRAMS / program)])
    return {f"BASH_FUNC_{program}%%": f'() {{ {command} "$@"; }}'}


def main():
    sys.exit(launch(sys.argv[1:], stdin=sys.stdin, stdout=sys.stdout, stderr=sys.stderr).wait())


def _pipe(stack):
    reader, writer = os.pipe()
    return stack.enter_context(os.fdopen(reader, "rb")), stack.enter_context(os.fdopen(writer, "wb"))


def _write_and_close(pipe, data):
    with suppress(BrokenPipeError), pipe:
        pipe.write(data)
