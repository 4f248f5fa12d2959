"""HAProxy on loopback, standing in for frp and for a load balancer."""

import socket
import subprocess
from contextlib import contextmanager
from types import SimpleNamespace


@contextmanager
def haproxy(folder, mode, *lines):
    """Run HAProxy on a free port. `lines` is the body of one `listen` section."""
    with socket.create_server(("127.0.0.1", 0)) as listening:
        config = folder / f"haproxy-{listening.getsockname()[1]}.cfg"
        head = ["global", "maxconn 200", "nbthread 1", "listen tunnel", f"mode {mode}"]
        timeouts = [f"timeout {side} 60s" for side in ("connect", "client", "server")]
        config.write_text("\n".join([*head, f"bind fd@{listening.fileno()}", *timeouts, *lines, ""]))
        with subprocess.Popen(["haproxy", "-db", "-f", config], pass_fds=[listening.fileno()]) as process:
            try:
                yield SimpleNamespace(port=listening.getsockname()[1])
            finally:
                process.kill()
