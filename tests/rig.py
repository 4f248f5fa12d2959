"""Runs the real `hwlab-edge` commands as subprocesses."""

import re
import signal
import socket
import sys
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

from tests.launch import launch

EDGE = str(Path(sys.executable).with_name("hwlab-edge"))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_for(condition, seconds=60):
    """Poll `condition()` until it returns a true value, and return that value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(0.03)
    return value


def dialect_flags(dialect):
    return ["--dialect", dialect] if dialect else []


class Process:
    """A command that prints its URL once it is listening. A restart reuses the same port."""

    ready = "listening on"

    def __init__(self, *arguments, env=None, command=(EDGE,)):
        self.arguments = [*command, *map(str, arguments)]
        self.env = env
        self.port = 0
        self.process = None

    def __enter__(self):
        self._folder = tempfile.TemporaryDirectory()
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.stop(signal.SIGINT)
        self._folder.cleanup()

    def start(self):
        port = [] if "--port" in self.arguments else ["--port", str(self.port)]
        with self._file("out").open("wb") as out, self._file("err").open("wb") as err:
            self.process = launch([*self.arguments, *port], stdout=out, stderr=err, env=self.env)
        wait_for(lambda: self.ready in self.stdout + self.stderr or self.process.poll() is not None)
        assert self.process.poll() is None, self.stderr
        self.url, port = re.search(r"(https?://[^\s\"]+?:(\d+))", self.stdout).groups()
        self.port = int(port)

    def stop(self, how=signal.SIGTERM):
        """Send the signal `how`, and return the exit status."""
        if self.process is None:
            return None
        self.process.send_signal(how)
        try:
            return self.process.wait(30)
        finally:
            self.process.kill()

    def restart(self, how=signal.SIGTERM):
        self.stop(how)
        self.start()

    def _file(self, name):
        return Path(self._folder.name) / name

    @property
    def stdout(self):
        return self._file("out").read_text("utf-8", "replace")

    @property
    def stderr(self):
        return self._file("err").read_text("utf-8", "replace")

    @property
    def admin_port(self):
        return int(re.search(r'"adminPort": (\d+)', self.stdout)[1])


class Serve(Process):
    def __init__(self, upstream, *flags, **more):
        super().__init__("serve", "--upstream", upstream, *flags, **more)


class Demo(Process):
    ready = "Ctrl-C stops it"

    def __init__(self, data_dir, *flags, **more):
        super().__init__("demo", "--data-dir", data_dir, *flags, **more)

    @property
    def users(self):
        """The accounts that the demo printed, with the admin first."""
        name, password, key = re.search(
            r"Username: (\S+)\s+Password: (\S+)\s+API key: +(\S+)", self.stdout
        ).groups()
        rows = [
            (name, "admin", password, key),
            *re.findall(r"(?m)^  (\S+)  (\S+)  (\S+)  (hwl_\S+)$", self.stdout),
        ]
        return [SimpleNamespace(username=n, role=r, password=p, api_key=k) for n, r, p, k in rows]
