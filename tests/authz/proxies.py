"""The real nginx, Caddy and Traefik, each with its configuration from examples/ and an `authz` to ask."""

import json
import os
import re
import socket
import subprocess
from contextlib import contextmanager, suppress
from types import SimpleNamespace

from tests.examples.rig import EXAMPLES
from tests.rig import Process, free_port, wait_for

COMMANDS = {
    "nginx": ["nginx", "-e", "stderr", "-p", ".", "-c", "nginx.conf", "-g", "master_process off;"],
    "caddy": ["caddy", "run", "--config", "Caddyfile"],
    "traefik": ["traefik", "--configFile=traefik.yaml"],
}


class Authz(Process):
    def __init__(self, proxy, upstream, *flags):
        super().__init__("authz", "--for", proxy, "--upstream", upstream, *flags)


def access_lines(process):
    return [json.loads(line) for line in process.stdout.split("\n")[1:-1]]


def is_routing(port):
    """Traefik listens before it has read its routers, and responds with its own 404 until then."""
    with suppress(OSError), socket.create_connection(("127.0.0.1", port), 10) as connection:
        connection.sendall(b"GET /is-routing HTTP/1.0\r\nHost: lab.test\r\n\r\n")
        with connection.makefile("rb") as response:
            return (text := response.read()) and b"404 page not found" not in text


@contextmanager
def front_proxy(name, folder, authz_port, backend_port, changes=()):
    """`changes` are pairs of texts: what the example has, and what to put in its place."""
    proxy = SimpleNamespace(port=free_port())
    ports = {"8080": proxy.port, "4181": authz_port, "6667": backend_port}
    (folder := folder / f"{name}-{proxy.port}").mkdir()
    texts = {file.name: file.read_text() for file in (EXAMPLES / name).iterdir()}
    for old, new in changes:
        assert any(old in text for text in texts.values()), old
        texts = {file: text.replace(old, new) for file, text in texts.items()}
    for file, text in texts.items():
        (folder / file).write_text(re.sub(r":(8080|4181|6667)\b", lambda found: f":{ports[found[1]]}", text))
    with running(COMMANDS[name], folder, proxy.port):
        yield proxy


@contextmanager
def running(command, folder, port):
    env = os.environ | dict.fromkeys(("HOME", "XDG_DATA_HOME", "XDG_CONFIG_HOME"), str(folder))
    with (
        (log := folder / "output.log").open("wb") as out,
        subprocess.Popen(command, cwd=folder, stdout=out, stderr=out, env=env) as process,
    ):
        try:
            wait_for(lambda: process.poll() is not None or is_routing(port))
            assert process.poll() is None, log.read_text()
            yield
        finally:
            process.kill()
