import asyncio
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import aiohttp
import pytest

from edge.devapi import BackendError, database, schema
from edge.devapi.agents import scripted
from tests.devapi.api_client import CHAT, ApiClient
from tests.rig import Demo


@pytest.fixture
def file(tmp_path):
    (tmp_path / "data").mkdir(exist_ok=True)
    return tmp_path / "data" / database.FILE_NAME


def execute(file, script):
    with closing(sqlite3.connect(file)) as connection:
        connection.executescript(script)
        return connection.execute("PRAGMA user_version").fetchone()[0]


async def test_everything_survives_a_restart_and_only_the_owner_can_read_it(me, session, open_api, file):
    result, workspace = await me.turn(session, "hello"), await me.workspace()
    assert {path.stat().st_mode & 0o777 for path in file.parent.glob("cloud-api.*")} == {0o600}
    await me.api.close()
    again = ApiClient(open_api(), "engineer")
    assert again.api.accounts == me.api.accounts
    assert (await again.result(result["traceId"]), await again.workspace()) == (result, workspace)


async def test_a_kill_mid_turn_loses_nothing_that_was_acknowledged(tmp_path, open_api):
    watcher = ApiClient(open_api(), "engineer")
    with Demo(tmp_path / "data", "--pace", "0.02") as demo:
        async with aiohttp.ClientSession(demo.url, headers=watcher.headers, raise_for_status=True) as http:
            await http.post("/v1/agent/sessions", json={"sessionId": "ses_1"})
            await http.post(CHAT, json={"sessionId": "ses_1", "traceId": "trc_1", "message": "long turn"})
            seen = await watcher.until("trc_1", "round 2")
            await open_api().close()  # opening and closing a backend must not end the turn
            assert (await watcher.trace("trc_1"))["status"] == "running"
            await watcher.api.close()
            await http.post(f"{CHAT}/steer", json={"traceId": "trc_1", "message": "last words"})
            demo.restart(signal.SIGKILL)
            result = await (await http.get(f"{CHAT}/result/trc_1")).json()

    me = ApiClient(open_api(), "engineer")
    assert (result["status"], result["error"]["code"]) == ("failed", "turn_interrupted")
    assert (await me.trace("trc_1"))["events"][: len(seen["events"])] == seen["events"]
    assert [m["text"] for m in await me.messages("ses_1") if m["role"] == "user"] == [
        "long turn",
        "last words",
    ]
    assert (await me.turn("ses_1", "go on"))["sessionReuse"]["status"] == "resumed"
    assert len(list((tmp_path / "data" / "processes").iterdir())) == 1


async def test_a_live_process_notices_when_another_has_died(tmp_path, me, session):
    with Demo(tmp_path / "data") as demo:
        async with aiohttp.ClientSession(demo.url, headers=me.headers, raise_for_status=True) as http:
            await http.post(CHAT, json={"sessionId": session, "traceId": "trc_1", "message": "long turn"})
        demo.stop(signal.SIGKILL)
    assert (await me.result("trc_1"))["error"]["code"] == "turn_interrupted"


async def test_closing_interrupts_only_our_own_turns(me, session, open_api):
    other = ApiClient(open_api(), "engineer")
    ours, theirs = await me.send(session, "long turn"), await other.send(await me.new_session(), "long turn")
    await other.api.close()
    assert (await me.result(theirs))["error"]["code"] == "turn_interrupted"
    assert (await me.until(ours, "round 2"))["status"] == "running"


async def test_a_turn_is_steered_and_canceled_through_another_process(me, session, open_api):
    other, trace_id = ApiClient(open_api(), "engineer"), await me.send(session, "long turn")
    await other.post(f"{CHAT}/steer", traceId=trace_id, message="slower")
    await other.until(trace_id, "into account: slower")
    await other.post(f"{CHAT}/cancel", traceId=trace_id)
    ended = await other.trace(trace_id)
    await asyncio.sleep(0.2)
    assert ended["status"] == "canceled"
    assert await me.trace(trace_id) == ended


async def test_an_agent_that_crashes_does_not_leave_its_turn_running(me, session, monkeypatch):
    monkeypatch.setattr(scripted, "play", None)
    assert (await me.turn(session, "hello"))["error"]["code"] == "turn_interrupted"


def test_first_starts_at_the_same_moment_agree_on_the_accounts(tmp_path):
    code = (
        "import pathlib, sys; from edge.devapi import CloudApi; print(flush=True); input(); "
        "print([account.api_key for account in CloudApi(pathlib.Path(sys.argv[1])).accounts])"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    processes = [subprocess.Popen([sys.executable, "-c", code, tmp_path / "new"], **pipes) for _ in range(3)]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        process.stdin.write(b"\n")
    (printed,) = {process.communicate()[0] for process in processes}
    assert printed.count(b"hwl_live_") == 4


async def test_a_database_of_the_first_format_opens_with_all_its_data(open_api, file):
    execute(file, Path(__file__).with_name("format-1.sql").read_text("utf-8"))
    me = ApiClient(open_api(), "engineer")
    assert [message["text"] for message in await me.messages("ses_1")] == ["say: 你好", "你好"]
    assert (await me.trace("trc_1"))["lastEvent"]["label"] == "agentrun:assistant:message"
    assert (await me.get("/v1/device-pods/sim-f103-01/jobs/job_1"))["job"]["status"] == "succeeded"
    assert (await me.turn("ses_1", "again"))["sessionReuse"]["threadReused"] is True


async def test_a_new_migration_is_applied_once_and_a_failing_one_is_rolled_back(
    me, session, open_api, file, monkeypatch
):
    await me.api.close()
    released, step = schema.MIGRATIONS, "ALTER TABLE sessions ADD COLUMN colour TEXT"
    monkeypatch.setattr(schema, "MIGRATIONS", (*released, (step, "NOT SQL")))
    with pytest.raises(BackendError):
        open_api()
    assert execute(file, "") == len(released)

    monkeypatch.setattr(schema, "MIGRATIONS", (*released, (step,)))
    await open_api().close()
    assert (await ApiClient(open_api(), "engineer").workspace())["selectedAgentSessionId"] == session


UNREADABLE_FILES = {
    "has format 99.*upgrade": lambda file: execute(file, "PRAGMA user_version = 99"),
    "another program's": lambda file: execute(file, "CREATE TABLE notes (text)"),
    "not a database": lambda file: file.write_text("Some notes. " * 100),
}


@pytest.mark.parametrize("words,prepare", UNREADABLE_FILES.items(), ids=UNREADABLE_FILES)
def test_a_file_that_we_cannot_read_is_refused_and_left_alone(open_api, file, words, prepare):
    prepare(file)
    before = file.read_bytes()
    with pytest.raises(BackendError, match=words):
        open_api()
    assert file.read_bytes() == before


def test_a_data_folder_must_be_a_folder(open_api, tmp_path):
    (tmp_path / "data").touch()
    with pytest.raises(BackendError, match="not a folder"):
        open_api()


async def test_a_database_that_stays_locked_is_a_503_for_writes_only(open_api, file, monkeypatch):
    monkeypatch.setattr(database, "LOCK_SECONDS", 0.01)
    me = ApiClient(open_api(), "engineer")
    with closing(sqlite3.connect(file, isolation_level=None)) as holder:
        holder.execute("BEGIN IMMEDIATE")
        assert (await me.post("/v1/agent/sessions")).status_and_code == (503, "storage_unavailable")
        assert (await me.get("/v1/agent/sessions"))["count"] == 0
    assert (await me.post("/v1/agent/sessions")).status == 201
