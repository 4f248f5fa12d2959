"""Programs that use only released interfaces. Each opens a release's files and returns what it sees, as JSON.

record.py runs them on the release's code, and test_released.py on today's.
"""

import asyncio
import gzip
import itertools
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import yaml
from prometheus_client.parser import text_string_to_metric_families

from edge.devapi import CloudApi, Options, openapi_document
from edge.policies import SHIPPED_POLICY, decide, load_policy, match
from edge.server import Settings
from tests.rig import Demo, Process
from tests.wire import Client, ask


def unpack(release, folder):
    shutil.copytree(release / "files", folder, dirs_exist_ok=True)
    for packed in folder.glob("*.gz"):
        packed.with_suffix("").write_bytes(gzip.decompress(packed.read_bytes()))
    return folder


def environment(folder, **variables):
    usual = {name: value for name, value in os.environ.items() if name.startswith(("PYTHON", "LANG", "LC_"))}
    usual["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    return usual | {"HOME": str(folder), "HWLAB_CONFIG_DIR": str(folder)} | variables


def run(folder, line, **variables):
    options = {"cwd": folder, "env": environment(folder, **variables), "stdin": subprocess.DEVNULL}
    return subprocess.run(shlex.split(line), capture_output=True, encoding="utf-8", **options)


def report(folder, line, **variables):
    """A command's exit status and JSON output."""
    done = run(folder, f"{line} --format json", **variables)
    assert done.stdout, done.stderr
    return {"status": done.returncode, "output": json.loads(done.stdout)}


def database(folder):
    """Everything that each user can read, each stored credential, and one more turn in a stored session."""

    async def read():
        api, seen = CloudApi(folder, Options(pace=0)), {}

        async def call(who, headers, target, body=None):
            method, data = ("GET", b"") if body is None else ("POST", json.dumps(body).encode())
            answer = await api.handle(method, target, headers | {"Content-Type": "application/json"}, data)
            seen[f"{who}: {method} {target}"] = {"status": answer.status, "body": json.loads(answer.body)}
            return json.loads(answer.body)

        for who, headers in json.loads((folder / "credentials.json").read_text()).items():
            await call(who, headers, "/auth/session")
        for user in api.accounts:
            seen[user.username] = [user.role, user.password, user.api_key]
            mine = (user.username, {"X-Api-Key": user.api_key})
            for path in ("workbench/workspace", "api-keys", "admin/users", "agent/conversations"):
                await call(*mine, f"/v1/{path}")
            for pod in ("sim-f103-01", "sim-h743-02"):
                await call(*mine, f"/v1/device-pods/{pod}/jobs")
            await call(*mine, "/v1/m3/io", {"podId": "sim-f103-01", "channel": "DO1", "action": "read"})
            for session in (await call(*mine, "/v1/agent/sessions"))["sessions"]:
                await call(*mine, f"/v1/agent/sessions/{session['sessionId']}")
                details = await call(*mine, f"/v1/agent/chat/inspect?sessionId={session['sessionId']}")
                for turn in details["turns"]:
                    await call(*mine, f"/v1/agent/chat/result/{turn['traceId']}")
                    await call(*mine, f"/v1/agent/chat/trace/{turn['traceId']}")
        again = {"sessionId": "ses_done", "traceId": "trc_again", "message": "say: again"}
        await call("next", {"X-Api-Key": api.accounts[1].api_key}, "/v1/agent/chat", again)
        await api.close()
        return seen

    return asyncio.run(read())


def decisions(folder):
    """The release's policy, and the one shipped with the running code, on requests near each route."""
    patterns = [route["path"] for route in yaml.safe_load((folder / "hwlab-v02.yaml").read_bytes())["routes"]]
    paths = {re.sub(r"{.*?}", value, pattern) for pattern in patterns for value in ("a", "a/b", "a%2Fb")}
    paths |= {"/", "/health", "/health/live", "/help", "/assets/a.js", "/debug", "/v1/../debug", "/v1//a"}
    targets = sorted(each for path in paths for each in (path, f"{path}/", path.upper(), f"{path};a?b=c"))
    seen = {}
    for name, file in {"stored": folder / "hwlab-v02.yaml", "shipped": SHIPPED_POLICY}.items():
        policy = load_policy(file)
        for method, target in itertools.product(("GET", "HEAD", "POST", "PATCH", "DELETE"), targets):
            found = [decide(match(policy, method, target), role) for role in (None, "user", "admin")]
            seen[f"{name}: {method} {target}"] = [
                f"{each.verdict.name} {each.status} {each.code} {each.route and each.route.id}"
                for each in found
            ]
    return seen | {"digest": load_policy(folder / "hwlab-v02.yaml").digest}


def policy_commands(folder):
    text = (folder / "hwlab-v02.yaml").read_text("utf-8")
    (folder / "wider.yaml").write_text(re.sub(r"(?s)(id: m3-io.*?)authenticated", r"\1public", text), "utf-8")
    (folder / "api.json").write_text('{"openapi": "3.1.0", "paths": {"/v1/a": {"get": {}, "put": {}}}}')
    lines = (
        "check --strict wider.yaml",
        "test hwlab-v02.yaml hwlab-v02.tests.yaml",
        "test wider.yaml hwlab-v02.tests.yaml",
        "table hwlab-v02.yaml",
        "explain hwlab-v02.yaml POST /v1/device-pods/a/leases --as admin",
        "diff hwlab-v02.yaml wider.yaml --traffic visit.har",
        "drift hwlab-v02.yaml api.json",
    )
    return {line: report(folder, f"hwlab-edge policy {line}") for line in lines}


def capture(folder):
    """Each entry's verdict, and each entry as `redact` reads it and writes it again."""
    run(folder, "hwlab-edge redact visit.har -o copy.har").check_returncode()
    entries = json.loads((folder / "copy.har").read_bytes())["log"]["entries"]
    return {
        "entries": entries,
        "replay": report(folder, "hwlab-edge replay visit.har --policy hwlab-v02.yaml"),
    }


def profile(folder):
    seen = {"profiles": report(folder, "hwlab-cli client auth profiles")}
    file = folder / "profiles/lab.json"
    with Demo(folder, "--pace", "0", env=environment(folder)) as demo:
        # Only the address changes: the recorded port is not this test's.
        file.write_text(re.sub(r"http://127.0.0.1:\d+", demo.url, file.read_text()))
        for line in ("auth status", "agent session list", "agent result", "agent trace", "agent cancel"):
            seen[line] = report(folder, f"hwlab-cli client {line} --profile lab")
    return seen


def deployment(folder):
    """The errors, access lines and metrics of `serve`, with the flags and variables of the manifests."""
    pod = yaml.safe_load((folder / "deployment.yaml").read_bytes())["spec"]["template"]["spec"]
    literals = yaml.safe_load((folder / "overlay.yaml").read_bytes())["configMapGenerator"][0]["literals"]
    variables = dict(each.split("=") for each in literals)
    # The last of a repeated flag wins, so the manifest's addresses and paths are parsed but not used.
    local = ("--host=127.0.0.1", "--admin-port=0", f"--policy={folder / 'hwlab-v02.yaml'}")
    local += (f"--shadow-policy={folder / 'shadow.yaml'}",)
    (folder / "shadow.yaml").write_text("{version: 1, routes: [{id: none, path: /v1, access: deny}]}")
    key = [*json.loads((folder / "credentials.json").read_text())["key"].items()]
    requests = {
        "GET /health": [],
        "GET /v1/api-keys": key,
        "GET /v1": [],
        "GET /v1/a%2Fb": key,
        "PUT /v1/agent/chat": key,
        "POST /v1/device-pods/a/leases": key,
        "POST /auth/logout": [("Origin", "http://other.test")],
    }

    async def visit(edge):
        seen = {}
        for line, headers in requests.items():
            response = await ask(edge, *line.split(), headers)
            seen[line] = {"status": response.status, "body": response.json}
        async with Client(json.loads(edge.stdout.partition("\n")[0])["adminPort"]) as admin:
            for path in ("/health/live", "/health/ready"):
                seen[path] = (await admin.ask("GET", path)).json
            metrics = text_string_to_metric_families((await admin.ask("GET", "/metrics")).body.decode())
        for family in metrics:
            if family.name.startswith("hwlab_"):
                labels = {each.name: sorted(each.labels) for each in family.samples}
                seen[family.name] = {"type": family.type, "labels": labels}
        return seen

    with Demo(folder, env=environment(folder)) as demo:
        env = environment(folder, **variables | {"HWLAB_EDGE_UPSTREAM": demo.url})
        with Process(*pod["containers"][0]["args"], *local, env=env) as edge:
            seen = asyncio.run(visit(edge))
            seen["exit"] = edge.stop()
            listening, *lines = map(json.loads, edge.stdout.splitlines())
    return seen | {"listening": listening, "lines": sorted(lines, key=lambda line: line["path"])}


def settings_and_routes(_):
    """What a program reads back from `Settings`, and the routes of the built-in backend."""
    given = {"jwt_secret_file": "secret", "jwt_issuer": "lab", "jwt_audience": "web", "session_path": "/me"}
    settings = [
        Settings(upstream="http://backend.test", **each).model_dump(mode="json", exclude={"policy", "static"})
        for each in ({}, given)
    ]
    routes = {path: dict.fromkeys(methods) for path, methods in openapi_document()["paths"].items()}
    return {"settings": settings, "routes": routes}


OBSERVERS = (database, decisions, policy_commands, capture, profile, deployment, settings_and_routes)
