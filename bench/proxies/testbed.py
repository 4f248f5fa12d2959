"""Start the origin server and the proxies, check that they work, read their resource use, and stop them."""

import http.client
import os
import re
import resource
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from http.cookies import SimpleCookie
from pathlib import Path

import jinja2
import psutil

from bench.proxies.content import LOGINS, Content, write_content

CONFIGS = Path(__file__).parent / "configs"
ROOT = Path(__file__).parents[2]
MAX_FILES = 16_000
HEADERS = {
    "User-Agent": "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0",
    "Accept": "*/*",
    # What a browser offers over plain HTTP.
    "Accept-Encoding": "gzip, deflate",
    "Accept-Language": "zh-CN,zh;q=0.9,en;q=0.8",
}


class BenchError(Exception):
    """The run cannot continue, or its figures would be invalid."""


@dataclass(frozen=True)
class Proxy:
    name: str
    login_check: str
    config: str
    command: str
    workloads: frozenset[str] = frozenset(
        {"signed-in", "distinct", "public", "bundle", "latency", "trace", "streams", "websockets"}
    )
    # A second process on the same core. Its CPU time and memory count as the proxy's.
    sidecar: str | None = None
    # The seconds for which an edge caches a login, if they are not the default.
    login_ttl: int | None = None
    start_seconds: int = 60

    @property
    def program(self) -> str:
        return shlex.split(self.command)[0]


_ALL = Proxy.workloads
_SERVE = (
    "hwlab-edge serve --upstream http://127.0.0.1:{origin} --port {port} --admin-port {admin}"
    " --policy {config} --static {folder}/static"
)
_NGINX = "nginx -e stderr -p {home} -c {config}"
ORIGIN = Proxy("no proxy", "none", "origin.conf", _NGINX, frozenset({"latency"}))
EDGE = Proxy("edge", "asks the backend, cached 5 s", "policy.yaml", _SERVE)
EDGE_JWT = Proxy(
    "edge-jwt",
    "JWT, cached 5 s",
    "policy.yaml",
    _SERVE + " --jwt-secret-file {folder}/secret",
    frozenset({"signed-in", "latency"}),
)
PEERS = (
    Proxy("nginx", "asks the backend", "nginx.conf", _NGINX),
    Proxy(
        "nginx-authz",
        "asks authz, cached 5 s",
        "nginx-authz.conf",
        _NGINX,
        frozenset({"signed-in", "public", "latency"}),
        "hwlab-edge authz --for nginx --upstream http://127.0.0.1:{origin} --port {authz}"
        " --admin-port {admin} --policy {configs}/policy.yaml --trusted-proxy 127.0.0.1"
        " --identity-header X-User=id --identity-header X-Roles=roles",
    ),
    Proxy("haproxy", "JWT", "haproxy.cfg", "haproxy -db -f {config}", _ALL - {"bundle"}),
    Proxy("caddy", "asks the backend", "Caddyfile", "caddy run --adapter caddyfile --config {config}"),
    Proxy("traefik", "asks the backend", "traefik.yaml", "traefik --configFile={config}", _ALL - {"bundle"}),
    Proxy(
        "oauth2-proxy",
        "its own encrypted cookie",
        "oauth2-proxy.cfg",
        "oauth2-proxy --config {config}",
        _ALL - {"bundle", "trace"},
    ),
)


def find(program: str) -> str:
    folders = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"], "/usr/sbin"])
    if found := shutil.which(program, path=folders):
        return found
    raise BenchError(
        f"{program} is not on PATH. nginx, haproxy, wrk and valgrind are Debian packages; caddy, traefik and "
        "oauth2-proxy are on conda-forge. .ci/install-tools installs them all; --peer chooses fewer peers."
    )


def fetch(
    port: int, path: str, login: str = "", form: str | None = None
) -> tuple[int, dict[str, str], bytes]:
    headers = HEADERS | ({"Cookie": f"hwlab_session={login}"} if login else {})
    if form:
        headers["Content-Type"] = "application/x-www-form-urlencoded"
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=30)
    try:
        connection.request("POST" if form else "GET", path, form, headers)
        response = connection.getresponse()
        return (
            response.status,
            {name.lower(): value for name, value in response.getheaders()},
            response.read(),
        )
    finally:
        connection.close()


def _free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [listener.getsockname()[1] for listener in held]


@dataclass
class RunningProxy:
    proxy: Proxy
    processes: list[psutil.Process]
    port: int
    admin: int
    log: Path
    logins: list[str]
    # Signed-in requests per CPU-second, as measured so far.
    capacities: list[float] = field(default_factory=list)

    def requests(self, path: str) -> list[bytes]:
        """One raw GET request for `path` per login."""
        head = f"GET {path} HTTP/1.1\r\nHost: 127.0.0.1:{self.port}\r\n"
        head += "".join(f"{name}: {value}\r\n" for name, value in HEADERS.items())
        return [f"{head}Cookie: hwlab_session={login}\r\n\r\n".encode() for login in self.logins]

    def cpu_seconds(self) -> float:
        return float(
            sum(times.user + times.system for times in map(psutil.Process.cpu_times, self.processes))
        )

    def memory(self) -> int:
        return int(sum(process.memory_info().rss for process in self.processes))

    def holds_port(self) -> bool:
        return any(
            (held.laddr.port, held.status) == (self.port, psutil.CONN_LISTEN)
            for process in self.processes
            for held in process.net_connections("tcp")
        )

    def login_checks(self) -> int:
        """How many valid logins an edge has checked, not counting cache hits."""
        metrics = fetch(self.admin, "/metrics")[2]
        return int(sum(map(float, re.findall(rb'login_checks_total\{result="valid"\} (\S+)', metrics))))

    def expect(self, condition: bool, what: str) -> None:
        if not condition:
            tail = self.log.read_bytes()[-1500:].decode(errors="replace")
            raise BenchError(f"{self.proxy.name}: expected {what}. Its output ends:\n{tail}")


class Testbed:
    """An origin server, and a temporary folder from which to start proxies in front of it."""

    def __init__(self, stack: ExitStack) -> None:
        cores = sorted(os.sched_getaffinity(0))
        hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        if len(cores) < 2 or hard_limit < MAX_FILES:
            raise BenchError(f"the benchmark needs two cores, and a hard limit of {MAX_FILES} open files")
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))
        os.sched_setaffinity(0, cores[:1])
        self._load_core, self._proxy_core = cores[0], cores[-1]
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="bench-proxies-")))
        self.content: Content = write_content(self.folder)
        # The origin server forwards stream requests to this socket: nginx cannot generate an open stream.
        self.stream_source = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        self._origin_port = 0
        self.origin = stack.enter_context(self._launch(ORIGIN, self._load_core))
        self._origin_port = self.origin.port

    @contextmanager
    def start(self, proxy: Proxy) -> Iterator[RunningProxy]:
        with self._launch(proxy, self._proxy_core) as running:
            if proxy.name == "oauth2-proxy":
                running.logins = [self._sign_in(running, f"user-{n}") for n in range(LOGINS)]
            good = running.logins[0]
            # Replace one character with a digit, because nginx's `map` in the origin ignores letter case.
            forged = good[:-10] + ("0" if good[-10] != "0" else "1") + good[-9:]
            statuses = [fetch(running.port, "/v1/small", login)[0] for login in (good, forged, "")]
            running.expect(statuses == [200, 401, 401], f"only a real login to pass, not {statuses}")
            running.expect(fetch(running.admin, "/metrics")[0] == 200, "metrics")
            yield running

    def _sign_in(self, running: RunningProxy, user: str) -> str:
        form = f"username={user}&password={self.content.secret}"
        _, headers, _ = fetch(running.port, "/oauth2/sign_in", form=form)
        return SimpleCookie(headers["set-cookie"])["hwlab_session"].value

    @contextmanager
    def _launch(self, proxy: Proxy, core: int) -> Iterator[RunningProxy]:
        home = Path(tempfile.mkdtemp(dir=self.folder))
        port, admin, authz = _free_ports(3)
        config, log = home / proxy.config, home / "output.log"
        values = {"folder": self.folder, "home": home, "config": config, "origin": self._origin_port}
        values |= {"port": port, "admin": admin, "authz": authz, "configs": CONFIGS}
        templates = jinja2.Environment(
            loader=jinja2.FileSystemLoader(CONFIGS), undefined=jinja2.StrictUndefined
        )
        text = templates.get_template(proxy.config).render(
            values,
            max_files=MAX_FILES,
            websockets="websockets" in proxy.workloads,
            nginx_example=(ROOT / "examples/nginx/site.conf").read_text(),
            secret=self.content.secret,
            tokens=self.content.tokens,
            small=self.content.small.decode(),
            stream_port=self.stream_source.getsockname()[1],
        )
        config.write_text(text + "\n")
        # An almost empty environment, so that the user's settings and HTTP proxy have no effect.
        # PYTHONPATH makes it measure this checkout's edge, even if another one is installed.
        env = {"HOME": str(home), "PYTHONPATH": str(ROOT)}
        with ExitStack() as stack, log.open("ab") as output:
            started = []
            for line in filter(None, (proxy.sidecar, proxy.command)):
                program, *arguments = (word.format_map(values) for word in shlex.split(line))
                command = [find("taskset"), "-c", str(core), find(program), *arguments]
                process = subprocess.Popen(command, stdout=output, stderr=output, cwd=home, env=env)
                started.append(stack.enter_context(process))
                stack.callback(process.kill)
            processes = [psutil.Process(process.pid) for process in started]
            running = RunningProxy(proxy, processes, port, admin, log, self.content.tokens)
            _await_ready(running, started)
            yield running


def _await_ready(running: RunningProxy, started: list[subprocess.Popen[bytes]]) -> None:
    deadline = time.monotonic() + running.proxy.start_seconds
    while True:
        with suppress(OSError, psutil.NoSuchProcess):
            # During a slow start, another program can take the port. Send nothing to it.
            if running.holds_port() and fetch(running.port, "/public/small")[0] == 200:
                return
        are_alive = all(process.poll() is None for process in started)
        running.expect(are_alive and time.monotonic() < deadline, "it to start")
        time.sleep(0.05)
