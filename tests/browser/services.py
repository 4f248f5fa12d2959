"""Other programs for browser tests: the CLI, a backend, a fake model, a load balancer and an application."""

import asyncio
import json
import os
import subprocess
import threading
import time
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory

from edge.devapi import Options, start_backend
from tests.rig import EDGE


def shell(edge, user, script):
    """Runs a shell script with `hwlab-cli` configured for this user, and returns the JSON that it prints."""
    with TemporaryDirectory() as config:
        environment = {
            "PATH": f"{Path(EDGE).parent}{os.pathsep}{os.environ['PATH']}",
            "HWLAB_CONFIG_DIR": config,
            "HWLAB_RUNTIME_WEB_URL": edge.url,
            "HWLAB_API_KEY": user.api_key,
        }
        done = subprocess.run(["sh", "-c", script], env=environment, capture_output=True, timeout=90)
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)


def cli(edge, user, command):
    return shell(edge, user, f"hwlab-cli client {command}")


@contextmanager
def backend_thread(data_dir):
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    try:
        starting = start_backend(data_dir, options=Options(pace=0.2))
        backend = asyncio.run_coroutine_threadsafe(starting, loop).result()
        yield backend
        asyncio.run_coroutine_threadsafe(backend.close(), loop).result()
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


class _Quiet(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass


class _Model(_Quiet):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        body = json.dumps({"choices": [{"message": {"role": "assistant", "content": "Use a pull-up."}}]})
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(body.encode())


@contextmanager
def _serving(handler):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


@contextmanager
def model_endpoint():
    with _serving(_Model) as port:
        yield f"http://127.0.0.1:{port}/v1"


def balancer(choose, pause=0):
    """A load balancer that forwards each GET to the edge that `choose(path)` returns. Yields its port.

    Each response body is sent `pause` seconds after its head.
    """

    class Relay(_Quiet):
        def do_GET(self):
            with closing(HTTPConnection("127.0.0.1", choose(self.path).port)) as edge:
                edge.request("GET", self.path, headers={**self.headers, "Connection": "close"})
                response = edge.getresponse()
                self.send_response_only(response.status)
                for name, value in response.getheaders():
                    if name.lower() != "transfer-encoding":
                        self.send_header(name, value)
                self.end_headers()
                time.sleep(pause)
                self.wfile.write(response.read())

    return _serving(Relay)


def guarded_application(redirect):
    """Serves a page, or a 302 if `redirect(port, path, cookies)` returns a URL. Yields its port."""

    class Application(_Quiet):
        def do_GET(self):
            location = redirect(self.server.server_port, self.path, self.headers.get("Cookie", ""))
            self.send_response(302 if location else 200)
            self.send_header(*(("Location", location) if location else ("Content-Type", "text/html")))
            self.end_headers()
            self.wfile.write(b"<title>Application</title><link rel=icon href=data:,>")

    return _serving(Application)
