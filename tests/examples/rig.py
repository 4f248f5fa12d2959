"""Runs an example's own `run` script, and reads what the edge and the application saw."""

import http.client
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from types import SimpleNamespace

import psutil

from tests.browser.tab import HOST
from tests.rig import wait_for

EXAMPLES = Path(__file__).parents[2] / "examples"


def free_ports(count):
    """All are held open at once, so that no two are the same."""
    with ExitStack() as stack:
        probes = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [probe.getsockname()[1] for probe in probes]


def request(port, method, path, headers=(), body=None, source="127.0.0.1"):
    """Send `path` as it is written, from the address `source`. A dict is sent as JSON."""
    headers = {"Host": f"{HOST}:{port}", **dict(headers)}
    if isinstance(body, dict):
        body, headers["Content-Type"] = json.dumps(body), "application/json"
    with closing(http.client.HTTPConnection("127.0.0.1", port, 30, (source, 0))) as connection:
        connection.request(method, path, body, headers)
        response = connection.getresponse()
        text = response.read().decode(errors="replace")
    is_json = text and "json" in response.headers.get("Content-Type", "")
    return SimpleNamespace(
        status=response.status,
        headers=response.headers,
        text=text,
        json=json.loads(text) if is_json else None,
    )


class Tap:
    """A TCP relay in front of an application. It keeps every byte that the application is sent."""

    def __init__(self, port, application_port):
        self._listener = socket.create_server(("127.0.0.1", port))
        self._application = ("127.0.0.1", application_port)
        self._streams = []
        threading.Thread(target=self._accept, daemon=True).start()

    @property
    def received(self):
        return b"".join(self._streams).decode("latin-1")

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._relay, args=[self._listener.accept()[0]], daemon=True).start()

    def _relay(self, client):
        self._streams.append(stream := bytearray())
        with suppress(OSError), client, socket.create_connection(self._application) as application:
            back = threading.Thread(target=self._copy, args=[application, client, bytearray()], daemon=True)
            back.start()
            self._copy(client, application, stream)
            back.join()

    @staticmethod
    def _copy(source, sink, kept):
        with suppress(OSError):
            while data := source.recv(65536):
                kept += data
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_WR)


class Example:
    """`examples/NAME/run` on free ports. With `tapped`, a `Tap` stands between the edge and `program`."""

    def __init__(self, name, program, tapped=False, arguments=()):
        self.script, self._arguments = EXAMPLES / name / "run", arguments
        self._program, self._tapped = program, tapped
        self.port, self.lab_port, self.app_port, self._moved_port = free_ports(4)
        self.origin = f"http://{HOST}:{self.port}"

    def __enter__(self):
        with ExitStack() as stack:
            # Not pytest's folder, which only its owner can enter: under root, Gitea runs as `nobody`.
            self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            self.folder.chmod(0o755)
            self.data = self.folder / "data"
            self._install_program()
            if self._tapped:
                self.tap = stack.enter_context(closing(Tap(self.app_port, self._moved_port)))
            self._process = None
            stack.callback(self._kill)
            self.start()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        with self._stack:
            if self._process.poll() is None:
                self.stop(signal.SIGTERM)

    def _install_program(self):
        real = shutil.which(self._program)
        assert real, f"{self._program} is not on PATH; .ci/install-tools installs it"
        (self.folder / "bin").mkdir()
        own = self.folder / "bin" / self._program
        if self._tapped:
            # The real program, on another port than the script asked for. The tap has that one.
            move = f'"${{@/%{self.app_port}/{self._moved_port}}}"'
            own.write_text(f'#!/usr/bin/env bash\nexec "{real}" {move}\n')
            own.chmod(0o755)
        else:
            # `nobody` may be unable to enter the checkout, too.
            shutil.copy(real, own)

    def start(self):
        env = os.environ | {
            "PATH": f"{self.folder / 'bin'}:{Path(sys.executable).parent}:{os.environ['PATH']}",
            "HOME": str(self.folder),
            "DATA_DIR": str(self.data),
            "LAB_HOST": HOST,
            "LAB_PORT": str(self.lab_port),
            "EDGE_PORT": str(self.port),
            "APP_PORT": str(self.app_port),
            "HWLAB_EDGE_PACE": "0.05",
        }
        with (self.folder / "output").open("wb") as output:
            # A background job ignores SIGINT, and a shell cannot trap a signal that it inherits as ignored.
            command = ["env", "--default-signal=INT", self.script, *self._arguments]
            self._process = subprocess.Popen(
                command, env=env, cwd=self.folder, stdout=output, stderr=output, start_new_session=True
            )
        wait_for(lambda: "Ctrl-C stops" in self.output or self._process.poll() is not None, 120)
        assert self._process.poll() is None, self.output
        self.passwords = dict(re.findall(r"(?m)^  (\w+)  (\S+)$", self.output))

    def stop(self, how):
        """Check that the script ends well, and that all its programs end with it."""
        children = self._children()
        # A terminal sends Ctrl-C to the whole process group.
        (os.killpg if how == signal.SIGINT else os.kill)(self._process.pid, how)
        assert self._process.wait(60) == 0, self.output
        wait_for(lambda: not any(map(_is_alive, children)), 10)

    def _kill(self):
        if self._process:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()

    def _children(self):
        return psutil.Process(self._process.pid).children(recursive=True)

    def listening(self):
        """The (address, port) of each socket on which the script's programs listen."""
        found = set()
        for child in self._children():
            with suppress(psutil.NoSuchProcess):
                found |= {each.laddr for each in child.net_connections() if each.status == psutil.CONN_LISTEN}
        return found

    @property
    def output(self):
        return (self.folder / "output").read_text()

    def request(self, method, path, headers=(), **more):
        return request(self.port, method, path, headers, **more)

    def access_lines(self):
        lines = (self.data / "edge.log").read_text().split("\n")[:-1]
        return [json.loads(line) for line in lines if line.startswith("{") and '"verdict"' in line]

    def refusals(self, since=0):
        """The edge's own refusals, from the access line number `since` on."""
        lines = self.access_lines()[since:]
        return {(line["method"], line["path"], line["code"]) for line in lines if line["verdict"] == "refuse"}

    def refused(self, method, path, code):
        """Wait for this refusal in the access log, which shows that it was the edge's."""
        return wait_for(lambda: (method, path, code) in self.refusals(), 10)


def _is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def sign_in_to_the_lab(page, name, password):
    """Fill in the workbench's form."""
    page.locator("[name=username]").fill(name)
    page.locator("[name=password]").fill(password)
    page.keyboard.press("Enter")


def lab_cookie(port, name, password):
    response = request(port, "POST", "/auth/login", body={"username": name, "password": password})
    assert response.status == 200, response.text
    return response.headers["Set-Cookie"].partition(";")[0]
