"""Running edges treat every example request in a diff as the diff says."""

import asyncio
import json

from hypothesis import HealthCheck, given, settings

from edge.policies import load_policy
from edge.policies.diff.compare import Diff
from tests.policies import oracle_conditions
from tests.policies.builders import text_of
from tests.policies.oracle import two_policies
from tests.wire import ask


async def observe(edge, backend, example, body=None):
    method, path, role, facts = example
    headers = [] if role is None else [("Cookie", f"hwlab_session=hwl_live_{role}")]
    headers += [("X-Forwarded-For", facts.address)] if facts.address else []
    headers += [("Origin", facts.origin)] if facts.origin else []
    headers += [("Connection", "Upgrade"), ("Upgrade", "websocket")] if facts.websocket else []
    backend.logins[f"hwl_live_{role}"] = (f"usr_{role}", role)
    backend.seen.clear()
    reply = await ask(edge, method, path, headers, body)
    if backend.seen:
        assert backend.seen[0].target == path
        return "forward", None, None
    if reply.status == 200:
        return "local", None, None
    return "refuse", reply.status, None if method == "HEAD" else reply.json["error"]["code"]


async def test_running_edges_treat_each_example_as_the_diff_says(start_edge, backend, tmp_path):
    files = [tmp_path / "old.yaml", tmp_path / "new.yaml"]
    shown = []

    async def show(policies):
        for file, routes in zip(files, policies, strict=True):
            file.write_text(text_of(routes))
        diff = Diff(*map(load_policy, files))
        async with await start_edge(policy=files[0]) as old, await start_edge(policy=files[1]) as new:
            for change in diff.changes + diff.spellings:
                for edge, promised in ((old, change.before), (new, change.after)):
                    code = None if change.example.method == "HEAD" else promised.code
                    assert await observe(edge, backend, change.example) == (
                        promised.verdict,
                        promised.status,
                        code,
                    )
                shown.append(change.kind)

    loop = asyncio.get_running_loop()

    @settings(max_examples=40, suppress_health_check=list(HealthCheck))
    @given(two_policies())
    def check(policies):
        asyncio.run_coroutine_threadsafe(show(policies), loop).result()

    await asyncio.to_thread(check)
    assert min(map(shown.count, ("widened", "narrowed", "changed"))) >= 10


async def test_running_edges_apply_a_changed_limit(start_edge, backend, tmp_path):
    edges, policies = [], []
    for name, limits in {
        "old": {"max_body": "4B", "rate_limit": "2/hour"},
        "new": {"max_body": "8B"},
    }.items():
        file = tmp_path / f"{name}.yaml"
        file.write_text(text_of([{"methods": ["POST"], "path": "/a/{b}", "access": "public"}], **limits))
        edges.append(await start_edge(policy=file))
        policies.append(load_policy(file))
    [change] = Diff(*policies).changes

    async def statuses(edge):
        bodies = (b"", b"123456", b"", b"")
        return [(await observe(edge, backend, change.example, body))[1] for body in bodies]

    assert change.kind == "widened"
    assert set(await statuses(edges[0])) == {None, 413, 429}
    assert set(await statuses(edges[1])) == {None}


async def test_running_edges_treat_each_example_of_a_changed_condition_as_the_diff_says(
    start_edge, backend, tmp_path
):
    files = [tmp_path / "old.yaml", tmp_path / "new.yaml"]
    flags = {"backend": {"app": backend.url}, "trusted_proxy": ["127.0.0.1"]}
    examples = []

    async def show(policies):
        for file, policy in zip(files, policies, strict=True):
            file.write_text(text_of(policy["routes"]) + f"pages: {json.dumps(policy['pages'])}\n")
        diff = Diff(*map(load_policy, files))
        for file, side in zip(files, ("before", "after"), strict=True):
            async with await start_edge(policy=file, **flags) as edge:
                for change in diff.changes:
                    promised = getattr(change, side)
                    code = None if change.example.method == "HEAD" else promised.code
                    assert await observe(edge, backend, change.example) == (
                        promised.verdict,
                        promised.status,
                        code,
                    )
                    assert any("upgrade" in seen.names for seen in backend.seen) == promised.tunnel
        examples.extend(change.example for change in diff.changes)

    loop = asyncio.get_running_loop()

    @settings(max_examples=60, suppress_health_check=list(HealthCheck))
    @given(oracle_conditions.two_policies())
    def check(policies):
        asyncio.run_coroutine_threadsafe(show(policies), loop).result()

    await asyncio.to_thread(check)
    for fact in ("address", "origin", "websocket"):
        assert any(getattr(example.facts, fact) for example in examples), fact
