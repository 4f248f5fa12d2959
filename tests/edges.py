"""Fixtures for an edge that runs in the test process, in front of a scriptable backend."""

import logging
import subprocess
from contextlib import AsyncExitStack
from pathlib import Path

import pytest

from edge.gate.checks import Checks
from edge.server import Settings, start
from tests.wire import Backend

POLICY = """\
version: 1
defaults: {max_body: 1MiB, idle_timeout: 120s}
routes:
  - {id: open, methods: [GET, POST, PUT, OPTIONS], path: "/open/{rest...}", access: public}
  - {id: api, methods: [GET, POST], path: "/v1/{rest...}", access: authenticated}
  - {id: admin, methods: [GET], path: "/v1/admin/{rest...}", access: authenticated, roles: [admin]}
  - {id: leases, path: "/v1/leases/{rest...}", access: deny}
  - {id: logout, methods: [POST], path: /auth/logout, access: public}
  - {id: small, methods: [POST], path: /open/small, access: public, max_body: 1KiB}
  - {id: large, methods: [POST], path: /open/large, access: public, max_body: 2GiB}
  - {id: impatient, methods: [GET], path: /open/impatient, access: public, idle_timeout: 1s}
  - {id: packed, methods: [GET], path: /open/packed, access: public, compress: true}
  - {id: scarce, methods: [GET], path: /open/scarce, access: public, rate_limit: 3/minute}
  - {id: scarce-api, methods: [GET], path: /v1/scarce, access: authenticated, rate_limit: 3/minute}
"""
PAGE = "<!doctype html><title>Workbench</title>" + "<p>工作台</p>" * 50


@pytest.fixture
def policy_file(tmp_path):
    (path := tmp_path / "policy.yaml").write_text(POLICY)
    return path


@pytest.fixture
def bundle(tmp_path):
    (folder := tmp_path / "bundle" / "assets").mkdir(parents=True)
    (folder.parent / "index.html").write_text(PAGE, "utf-8")
    (folder / "main-K3QZ7ABD.js").write_text("console.log(1);\n" * 100)
    return folder.parent


@pytest.fixture
def tls(tmp_path):
    return make_certificate(tmp_path)


def make_certificate(folder: Path) -> dict[str, Path]:
    files = {"tls_cert": folder / "cert.pem", "tls_key": folder / "key.pem"}
    make = (
        "openssl req -x509 -newkey ed25519 -nodes -days 2 -subj /CN=lab -addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run([*make.split(), "-out", files["tls_cert"], "-keyout", files["tls_key"]], check=True)
    return files


@pytest.fixture
async def backend():
    async with Backend() as running:
        yield running


@pytest.fixture
async def start_edge(backend, policy_file, bundle, caplog):
    """Starts edges, each with its access log entries in `.log`. A logged traceback fails the test."""
    caplog.set_level(logging.INFO, "edge")
    async with AsyncExitStack() as stack:

        async def start_one(**settings):
            entries = []
            defaults = {"upstream": backend.url, "port": 0, "policy": policy_file, "static": bundle}
            edge = await start(Settings(**defaults | settings), on_access=entries.append)
            edge.log = entries
            return await stack.enter_async_context(edge)

        yield start_one
    records = caplog.get_records("call") + caplog.records
    assert not [record.getMessage() for record in records if record.exc_info or record.name == "asyncio"]


@pytest.fixture
async def edge(start_edge):
    return await start_edge()


@pytest.fixture
def checked(monkeypatch):
    """The targets of the requests that went through the gate's checks, and reused no admission."""
    targets, before_login = [], Checks.before_login

    def spy(self, context):
        targets.append(context.request.target)
        return before_login(self, context)

    monkeypatch.setattr(Checks, "before_login", spy)
    return targets
