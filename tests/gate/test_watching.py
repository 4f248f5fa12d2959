"""When a policy file is reloaded, and what a reload does. The clock is the test's, so nothing waits."""

import asyncio
import logging
import threading
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from edge.gate import reload, summary
from edge.gate.build import open_gate
from edge.gate.reload import POLL_SECONDS, SETTLE_SECONDS, follow_policies
from edge.policies import load_policy
from tests.gate.builders import FakeLogins, admit, settings_of
from tests.policies.builders import policy_of, route, text_of

OPEN = text_of([route("GET /a", "public"), route("GET /b", "public")])
CLOSED = text_of([route("GET /a", "public"), route("GET /b", "deny")])


class Clock:
    """Stands for the watcher's time and threads."""

    def __init__(self):
        self.now, self._sleepers = 0, []

    async def sleep(self, seconds):
        assert seconds == POLL_SECONDS
        self._sleepers.append(woken := asyncio.Event())
        await woken.wait()

    async def to_thread(self, function, *arguments):
        return function(*arguments)

    async def poll(self, after=0):
        await asyncio.sleep(0)
        self.now += after
        while self._sleepers:
            self._sleepers.pop().set()
        # Enough turns of the loop for a reload, and for the tasks that it starts.
        for _ in range(5):
            await asyncio.sleep(0)

    async def settle(self):
        await self.poll()
        await self.poll(SETTLE_SECONDS)


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    faked = vars(asyncio) | {"sleep": clock.sleep, "to_thread": clock.to_thread}
    monkeypatch.setattr(reload, "asyncio", SimpleNamespace(**faked))
    monkeypatch.setattr(reload, "monotonic", lambda: clock.now)
    return clock


@pytest.fixture
async def watched(tmp_path, clock, caplog, monkeypatch):
    caplog.set_level(logging.INFO, "edge.gate.reload")
    monkeypatch.setattr(reload, "ChangeLogger", Mock())
    files = {name: tmp_path / f"{name}.yaml" for name in ("policy", "shadow_policy", "policy_tests")}
    files["policy"].write_text(OPEN)
    files["shadow_policy"].write_text(OPEN)
    files["policy_tests"].write_text("version: 1\ntests:\n- {request: GET /a, expect: forward}\n")
    settings, requests = settings_of(**files), []
    async with open_gate(settings, identity=FakeLogins()) as gate:
        gate.load = Mock(wraps=gate.load)
        watchers = follow_policies(settings, gate, requests)
        yield SimpleNamespace(gate=gate, requests=requests, watchers=watchers, **files)
        for watcher in watchers:
            await watcher.close()


async def test_a_file_is_read_once_after_the_start_and_then_only_on_request(watched, clock):
    reads = []
    for step in (clock.poll, clock.settle, clock.settle):
        await step()
        reads.append(watched.gate.load.call_count)
    watched.watchers[0].reload_soon()
    for _ in range(2):
        await clock.poll()
        reads.append(watched.gate.load.call_count)
    assert reads == [0, 1, 1, 2, 2]
    assert (watched.watchers[0].reloads, watched.watchers[0].failures) == (0, 0)


async def test_a_change_is_enforced_once_the_file_has_settled(watched, clock, caplog):
    await clock.settle()
    old = watched.gate.policy
    watched.policy.write_text(CLOSED)
    await clock.poll()
    await clock.poll(SETTLE_SECONDS - 0.5)
    assert watched.gate.policy is old
    await clock.poll(0.5)
    new = watched.gate.policy
    assert (new.digest, watched.gate.reload_error) == (load_policy(watched.policy).digest, None)
    assert caplog.messages == [f"reloaded the policy, from {old.digest} to {new.digest}"]
    reload.ChangeLogger().start.assert_called_once_with("policy", old, new)


async def test_a_file_that_changes_while_it_is_read_is_not_enforced(watched, clock):
    def read_and_change(path):
        policy = load_policy(path)
        path.write_text(OPEN)
        return policy

    old, watched.gate.load.side_effect = watched.gate.policy, read_and_change
    watched.policy.write_text(CLOSED)
    await clock.settle()
    assert (watched.gate.load.call_count, watched.gate.policy) == (1, old)


FAULTS = {
    "does not load": ("policy", "version: 1\nroutes: ["),
    "does not pass its tests": ("policy", text_of([route("GET /a")])),
    "has tests that cannot be run": ("policy_tests", None),
}


@pytest.mark.parametrize("why", FAULTS)
async def test_a_bad_file_keeps_the_policy_and_is_reported_until_it_is_mended(watched, clock, caplog, why):
    gate, watcher, (name, bad) = watched.gate, watched.watchers[0], FAULTS[why]
    old, path = gate.policy, getattr(watched, name)
    good = path.read_text()
    assert (gate.reload_error, watcher.error) == (None, None)
    for failures in (1, 2):
        path.unlink() if bad is None else path.write_text(bad + "\n" * failures)
        await clock.settle()
        assert (gate.policy, watcher.failures) == (old, failures)
        assert gate.reload_error == f"the file {why}, so {old.digest} stays in force; the log has the cause"
        assert caplog.messages[-1].startswith(f"keeping the last good policy {old.digest}:\n{path.parent}")
        path.write_text(good)
        await clock.settle()
        assert (gate.policy, gate.reload_error) == (old, None)


async def test_the_shadow_policy_follows_its_own_file(watched, clock, caplog):
    enforced = watched.gate.policy
    for text in (CLOSED, OPEN):
        watched.shadow_policy.write_text(text)
        await clock.settle()
        assert watched.gate.shadow.policy.digest == load_policy(watched.shadow_policy).digest
    assert (watched.gate.policy, [watcher.reloads for watcher in watched.watchers]) == (enforced, [0, 2])
    assert caplog.messages[0].startswith("reloaded the shadow policy, from ")


@pytest.mark.parametrize("refused,words", [(1, "1 open request"), (2, "2 open requests")])
async def test_a_reload_ends_the_open_requests_that_it_refuses(watched, clock, caplog, refused, words):
    for path in ["/a", *["/b"] * refused]:
        watched.requests.append(Mock(context=await admit(watched.gate, f"GET {path}")))
    watched.policy.write_text(CLOSED)
    await clock.settle()
    assert [request.abort.call_count for request in watched.requests] == [0, *[1] * refused]
    assert caplog.messages[-1] == f"ended {words} that the new policy refuses"


@pytest.fixture
def summarize(caplog, monkeypatch):
    caplog.set_level(logging.INFO, "edge.gate.summary")
    pauses = []
    monkeypatch.setattr(summary, "time", SimpleNamespace(sleep=pauses.append))

    def run(old, new):
        before = set(threading.enumerate())
        summary.ChangeLogger().start("policy", old, new)
        for thread in set(threading.enumerate()) - before:
            thread.join()
        head, *lines = caplog.messages[-1].split("\n  ")
        assert head == f"changes in the policy, from {old.digest} to {new.digest}:"
        return lines

    run.pauses = pauses
    return run


def with_routes(access):
    return policy_of(*(route(f"GET /{name}", access, max_body=f"{ord(name)}B") for name in "abc"))


def test_a_summary_says_when_nothing_changed(summarize):
    assert summarize(policy_of(route("GET /a")), policy_of(route("GET /a/"))) == ["no change in behaviour"]


@pytest.mark.parametrize("most,words", [(3, ["widened:"] * 3), (2, ["widened:", "widened:", "and"])])
def test_a_summary_lists_the_first_changes_and_counts_the_others(summarize, monkeypatch, most, words):
    monkeypatch.setattr(summary, "MAX_LOGGED_CHANGES", most)
    lines = summarize(with_routes("authenticated"), with_routes("public"))
    assert [line.split()[0] for line in lines] == words
    assert (lines[-1] == "and 1 more") is (most == 2)


def test_a_summary_stops_at_its_budget(summarize, monkeypatch):
    monkeypatch.setattr(summary, "MAX_STEPS", 1)
    lines = summarize(with_routes("authenticated"), with_routes("public"))
    assert lines == ["the comparison was cut short; `hwlab-edge policy diff` lists the changes"]


def test_a_summary_pauses_after_every_hundred_steps(summarize, monkeypatch):
    def spend(old, new, budget):
        for _ in range(250):
            budget.spend(1)
            paused.append(len(summarize.pauses))
        return []

    paused, policy = [], policy_of(route("GET /a"))
    monkeypatch.setattr(summary, "diff_policies", spend)
    summarize(policy, policy)
    assert paused == [step // 100 for step in range(1, 251)]
    assert all(seconds > 0 for seconds in summarize.pauses)


def test_a_new_summary_cancels_the_one_that_is_running(monkeypatch, caplog):
    caplog.set_level(logging.INFO, "edge.gate.summary")
    monkeypatch.setattr(summary, "threading", threads := Mock())
    logger, policy = summary.ChangeLogger(), policy_of(route("GET /a"))
    for _ in range(2):
        logger.start("policy", policy, policy)
    for _, thread in threads.Thread.call_args_list:
        # Otherwise it would delay the exit.
        assert thread["daemon"]
        thread["target"](*thread["args"])
    assert ["cut short" in message for message in caplog.messages] == [True, False]
