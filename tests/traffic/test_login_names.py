"""Captures of an application whose cookie and key schemes have other names than the lab's."""

import asyncio
import base64
import json

import pytest

from edge.logins.caller import Caller
from edge.traffic.replay.capture import read_capture
from tests import launch
from tests.rig import EDGE, Serve
from tests.traffic.captures import entry, gate_info, save
from tests.wire import ask, raw_response

FLAGS = ("--cookie-name", "gate", "--key-scheme", "Lab", "--key-scheme", "Basic")
# Short and in lower case, so that only their names give them away.
OLD, NEW, KEY, PASSWORD = "oldbiscuit", "newbiscuit", "skeletonpin", "opensesame"


async def run(*arguments):
    done = await asyncio.to_thread(launch.run, [EDGE, *arguments])
    assert done.returncode == 0, done.stdout + done.stderr


async def test_a_recording_holds_no_secret_and_keeps_the_names(backend, policy_file, tmp_path):
    basic = base64.b64encode(f"ada:{PASSWORD}".encode()).decode()
    sent = {
        f"{OLD} {NEW}": ("Cookie", f"gate={OLD}"),
        KEY: ("Authorization", f"Lab {KEY}"),
        PASSWORD: ("Authorization", f"Basic {basic}"),
    }
    with Serve(backend.url, "--policy", policy_file, "--record", path := tmp_path / "a.har", *FLAGS) as edge:
        for echo, header in sent.items():
            renewal = [("Set-Cookie", f"gate={NEW}")] if NEW in echo else []
            backend.reply = raw_response(f"you sent {echo}".encode(), headers=renewal)
            assert (await ask(edge, "GET", "/open/a", [header])).status == 200
    assert [each for each in (OLD, NEW, KEY, PASSWORD, basic) if each in path.read_text()] == []
    assert [each.credential.name for each in read_capture(path).exchanges] == ["gate", "Lab", "Basic"]


@pytest.mark.parametrize(
    "text", ["curl -b gate={0} x", '{{"gate": "{0}"}}', "a = {{'gate': '{0}'}}", "Lab {0}1", "a=1&gate={0}"]
)
async def test_redact_finds_a_secret_by_these_names(tmp_path, text):
    capture = save(
        tmp_path, entry(response_body=text.format(OLD)), entry(response_body="Lab equipment, gate=3")
    )
    await run("redact", capture, "-o", output := tmp_path / "out.har", *FLAGS)
    assert OLD not in output.read_text()
    assert "Lab equipment, gate=3" in output.read_text()


@pytest.mark.parametrize("recorded_by_the_edge", [True, False])
async def test_a_live_replay_sends_the_names_and_follows_a_renewal(backend, tmp_path, recorded_by_the_edge):
    more = gate_info(role="user", cookieName="gate", keySchemes=["Lab"]) if recorded_by_the_edge else {}
    cookie, key = {"Cookie": "gate=REDACTED-00000001"}, {"Authorization": "Lab REDACTED-00000002"}
    capture = save(tmp_path, *(entry(headers=each, **more) for each in (cookie, cookie, key, cookie)))
    (tmp_path / "cookie").write_text(f"gate={OLD}\n")
    (tmp_path / "key").write_text(KEY)

    async def rotate(_request, writer):
        writer.write(raw_response(headers=[("Set-Cookie", f"gate=v{len(backend.seen)}")]))

    backend.reply = rotate
    files = ("--cookie-file", tmp_path / "cookie", "--api-key-file", tmp_path / "key")
    await run("replay", capture, "--target", backend.url, *files, *(() if recorded_by_the_edge else FLAGS))
    sent = [each.get("cookie") or each.get("authorization") for each in backend.seen]
    assert sent == [f"gate={OLD}", "gate=v1", f"Lab {KEY}", "gate=v2"]


def test_a_name_that_no_header_can_hold_makes_the_entry_unusable(tmp_path):
    capture = read_capture(save(tmp_path, entry(**gate_info(cookieName="a\r\nb")), entry()))
    assert (len(capture.unusable), len(capture.exchanges)) == (1, 1)


async def test_several_roles_are_recorded_beside_the_one_that_older_releases_read(recording_edge, backend):
    backend.logins["ada"] = ("usr_a", ["user", "admin"])
    async with recording_edge() as edge:
        assert (await ask(edge, "GET", "/v1/admin", [("Cookie", "hwlab_session=ada")])).status == 200
    log = json.loads(edge.capture.read_text())["log"]
    assert (log["_hwlab"]["version"], log["entries"][0]["_hwlab"]["role"]) == (1, "user")
    assert read_capture(edge.capture).exchanges[0].caller == Caller("usr_a", ("user", "admin"))
