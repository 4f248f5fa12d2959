"""`Cli` runs the installed `hwlab-cli`. `Tunnel` is an HTTP proxy that injects faults."""

import http.client
import json
import os
import pty
import subprocess
import sys
import threading
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

from tests import launch

CLI = str(Path(sys.executable).with_name("hwlab-cli"))
KEY = "hwl_live_0123456789abcdefghijklmnop"


class Cli:
    """Runs the command with its own config and data folders, so that no real profile or database changes."""

    def __init__(self, home, url=None, key=None):
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("HWLAB_")}
        self.env |= {"HWLAB_CONFIG_DIR": str(home / "config"), "HWLAB_EDGE_DATA_DIR": str(home / "data")}
        self.env |= {"HWLAB_EDGE_PACE": "0.01", "TERM": "xterm-256color", "COLUMNS": "200"}
        self.env |= {"HWLAB_RUNTIME_WEB_URL": url} if url else {}
        self.env |= {"HWLAB_API_KEY": key} if key else {}

    def run(self, *words, stdin=b"", **env):
        done = launch.run([CLI, *words], input=stdin, env=self.env | env)
        assert "Traceback" not in done.stderr, done.stderr
        return SimpleNamespace(status=done.returncode, out=done.stdout, err=done.stderr)

    def ok(self, line, *words, **more):
        done = self.run("client", *line.split(), *words, **more)
        assert done.status == 0, done.out
        envelope = json.loads(done.out)
        assert (envelope["ok"], envelope["status"]) == (True, "succeeded")
        return envelope

    def fails(self, code, line, *words, **more):
        done = self.run("client", *line.split(), *words, **more)
        envelope = json.loads(done.out)
        assert (done.status, envelope["ok"], envelope["status"]) == (1, False, "failed"), done.out
        assert envelope["error"]["code"] == code
        return envelope

    def lacks(self, line, *words, **more):
        """Assert that the command fails because this cloud-api has no route for it."""
        assert "does not offer" in self.fails("not_found", line, *words, **more)["error"]["message"]

    def start(self, *words):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen([CLI, *words], env=self.env, **pipes)

    def on_terminal(self, *words):
        """Run the command on a pseudo-terminal. After each read, yield all the output so far."""
        ours, theirs = pty.openpty()
        with os.fdopen(ours, "rb", buffering=0) as terminal:
            with os.fdopen(theirs, "wb") as output:
                process = launch.launch([CLI, *words], stdout=output, stderr=output, env=self.env)
            seen = b""
            try:
                # On Linux, reading a pseudo-terminal raises EIO once the other side is closed.
                with suppress(OSError):
                    while chunk := terminal.read(65536):
                        seen += chunk
                        yield seen.decode(errors="ignore")
            finally:
                process.kill()
                process.wait()


def respond(status, body=b"", length=None, **headers):
    """A fault: send this response instead of forwarding the request to the edge."""
    data = body if isinstance(body, bytes) else json.dumps(body).encode()

    def fault(handler):
        handler.send_response(status)
        for name, value in {"Content-Length": length or len(data), **headers}.items():
            handler.send_header(name.replace("_", "-"), str(value))
        handler.end_headers()
        handler.wfile.write(data)

    return fault


def drop(handler):
    """A fault: close the connection without forwarding the request."""


def lose_response(handler):
    """A fault: forward the request, then close the connection without sending the response."""
    handler.forward()


class _Relay(BaseHTTPRequestHandler):
    def relay(self):
        tunnel = self.server
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        line = f"{self.command} {self.path}"
        tunnel.seen.append(SimpleNamespace(line=line, headers=self.headers, body=self.body))
        for start, faults in tunnel.faults.items():
            if line.startswith(start) and faults:
                return faults.pop(0)(self)
        return self.forward()(self)

    do_GET = do_POST = do_PATCH = relay

    def forward(self):
        with closing(http.client.HTTPConnection("127.0.0.1", self.server.edge_port)) as edge:
            edge.request(self.command, self.path, self.body, dict(self.headers))
            got = edge.getresponse()
            kept = {
                name: got.headers[name] for name in ("Content-Encoding", "Set-Cookie") if name in got.headers
            }
            return respond(got.status, got.read(), **kept)

    def log_message(self, *_):
        pass


class Tunnel(ThreadingHTTPServer):
    """Forwards requests to an edge, and records them in `seen`.

    `faults` maps a prefix of the request line to a list of faults. Each matching request uses up one fault.
    """

    def __init__(self, edge_port=None):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.edge_port, self.faults, self.seen = edge_port, {}, []
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def turns(self):
        return [json.loads(request.body) for request in self.seen if request.line == "POST /v1/agent/chat"]
