"""Records a release: the files that it stores, the programs in its docs, and what it reads from the files.

Run it once for each release, on that release's own code, and never edit the result:

    mkdir -p /tmp/release/tests && cp -r tests/released /tmp/release/tests/
    git archive REVISION | tar -x -C /tmp/release
    out=$PWD/tests/released/REVISION; cd /tmp/release; PYTHONPATH=$PWD python -m tests.released.record $out
"""

import asyncio
import gzip
import itertools
import json
import re
import secrets
import shutil
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

import edge
from edge.devapi import CloudApi, Options
from tests.released.observe import OBSERVERS, run, unpack
from tests.rig import Demo

ROOT = Path(__file__).parents[2]
CENTURY = 100 * 365 * 86400
TURNS = {
    "ses_done": ("Build and flash the firmware", "say: 你好"),
    "ses_failed": ("failed turn",),
    "ses_evicted": ("evict",),
}


async def write_database(folder):
    """Returns the credentials that the database holds only as hashes."""
    api = CloudApi(folder, Options(pace=0, login_seconds=CENTURY))
    admin, engineer, *_ = api.accounts

    async def call(target, body=None, user=engineer):
        request = ("GET", b"") if body is None else ("POST", json.dumps(body).encode())
        headers = {"X-Api-Key": user.api_key, "Content-Type": "application/json"}
        answer = await api.handle(request[0], target, headers, request[1])
        assert answer.status < 300, answer.body
        return json.loads(answer.body) | {"headers": dict(answer.headers)}

    async def turn(session, message, user=engineer):
        trace = (await call("/v1/agent/chat", {"sessionId": session, "message": message}, user))["traceId"]
        while (await call(f"/v1/agent/chat/result/{trace}", user=user))["status"] == "running":
            await asyncio.sleep(0.01)

    for session, messages in TURNS.items():
        await call("/v1/agent/sessions", {"sessionId": session, "title": f"标题 {session}"})
        for message in messages:
            await turn(session, message)
    await call("/v1/agent/sessions", {"sessionId": "ses_done"}, admin)
    await turn("ses_done", "pods", admin)

    await call("/v1/agent/sessions", {"sessionId": "ses_canceled"})
    await call("/v1/agent/chat", {"sessionId": "ses_canceled", "traceId": "trc_long", "message": "long turn"})
    await call("/v1/agent/chat/steer", {"traceId": "trc_long", "message": "use the other port"})
    await call("/v1/agent/chat/cancel", {"traceId": "trc_long"})
    note = {"id": "msg_note", "text": "Lost.", "error": {"code": "connection_lost", "message": "Lost."}}
    await call("/v1/agent/sessions/ses_canceled/messages", note)
    await call("/v1/agent/sessions/ses_done/select", {})

    await call("/v1/device-pods/sim-f103-01/jobs", {"operation": "inspect"})
    await call("/v1/device-pods/sim-h743-02/jobs", {"operation": "self-test", "dryRun": False})
    await call("/v1/m3/io", {"podId": "sim-f103-01", "channel": "DO1", "action": "write", "value": True})

    kept, revoked = [(await call("/v1/api-keys", {"name": name}))["key"] for name in ("nightly", "old")]
    await call(f"/v1/api-keys/{revoked['id']}/revoke", {})
    login = await call("/auth/login", {"username": engineer.username, "password": engineer.password})
    await api.close()
    return {
        "key": {"X-Api-Key": kept["secret"]},
        "revoked key": {"X-Api-Key": revoked["secret"]},
        "cookie": {"Cookie": login["headers"]["Set-Cookie"].partition(";")[0]},
    }


def write_files(folder):
    # Counters in place of random secrets, so that nobody takes the stored ones for real.
    numbers = (f"example{number:04}" for number in itertools.count())
    with patch.multiple(secrets, token_hex=lambda _: next(numbers), token_urlsafe=lambda _: next(numbers)):
        credentials = asyncio.run(write_database(folder / "data"))
    shutil.copy(folder / "data/cloud-api.sqlite3", folder)
    (folder / "credentials.json").write_text(json.dumps(credentials, indent=2) + "\n")

    with Demo(folder / "data", "--pace", "0", "--record", folder / "visit.har") as demo:
        key = demo.users[1].api_key
        run(folder, f"hwlab-cli client auth login --profile lab --base-url {demo.url}", HWLAB_API_KEY=key)
        for command in ("agent send --wait -m 'say: 你好'", "device-pod list", "api-key create"):
            assert run(folder, f"hwlab-cli client {command} --profile lab").returncode == 0
        run(folder, f"curl -s {demo.url}/v1 {demo.url}/debug {demo.url}/health/live")
        demo.stop()
    shutil.rmtree(folder / "data")

    for name in ("edge/policies/hwlab-v02.yaml", "edge/policies/hwlab-v02.tests.yaml", "tests/promises.txt"):
        shutil.copy(ROOT / name, folder)
    shutil.copy(ROOT / "k8s/base/deployment.yaml", folder)
    shutil.copy(ROOT / "k8s/overlays/hwlab-v02/kustomization.yaml", folder / "overlay.yaml")
    for name in ("cloud-api.sqlite3", "visit.har"):
        write_packed(folder / name, (folder / name).read_bytes())
        (folder / name).unlink()


def write_programs(folder):
    folder.mkdir()
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        fences = re.findall(r"(?ms)^```(\w*)\n(.*?)^```$", page.read_text("utf-8"))
        for language in ("sh", "python"):
            if blocks := [code for each, code in fences if each == language]:
                (folder / f"{page.stem.lower()}.{language}").write_text("\n".join(blocks), "utf-8")


def write_packed(path, data):
    path.with_name(f"{path.name}.gz").write_bytes(gzip.compress(data, mtime=0))


def stable(first, second):
    """`first`, with its type in place of each value that differs between two runs: a new id, a time."""
    if isinstance(first, dict):
        return {name: stable(value, second[name]) for name, value in first.items()}
    if isinstance(first, list):
        return [stable(*pair) for pair in zip(first, second, strict=True)]
    return first if first == second else f"<{type(first).__name__}>"


def observe(release, observer):
    with tempfile.TemporaryDirectory() as folder:
        return json.loads(json.dumps(observer(unpack(release, Path(folder)))))


def main(release):
    assert Path(edge.__file__).is_relative_to(ROOT), "set PYTHONPATH to the release's folder"
    release.mkdir()
    (release / "files").mkdir()
    write_files(release / "files")
    write_programs(release / "programs")
    # Two whole rounds, so that seconds pass between the two runs of each observer.
    rounds = [{each.__name__: observe(release, each) for each in OBSERVERS} for _ in range(2)]
    write_packed(release / "expected.json", json.dumps(stable(*rounds), indent=1).encode())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
