"""Benchmarks of the policy tools.

They time `policy diff` and 100 invariants on 1,000 routes, the rejection of YAML bombs, matching one request,
and `policy drift` on large OpenAPI documents.
"""

import json
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import yaml

from edge.policies import SHIPPED_POLICY, Policy, PolicyError, decide, match, parse_policy
from tests.policies.bombs import BOMBS
from tests.rig import EDGE

TARGET_SECONDS = 5
TARGET_RATIO = 2
TARGET_REFUSAL_SECONDS = 1
# One resource of a REST API: (methods, path below the resource, the rest of the route).
RESOURCE = (
    ("GET, POST", "", "access: authenticated"),
    ("GET, PATCH, DELETE", "/{id}", "access: authenticated"),
    ("GET", "/search", "access: public\n    rate_limit: 600/minute"),
    ("GET, POST", "/{id}/jobs", "access: authenticated\n    idle_timeout: none"),
    ("GET, DELETE", "/{id}/jobs/{job}", "access: authenticated"),
    ("GET", "/{id}/jobs/{job}/log", "access: authenticated\n    compress: true"),
    ("GET, PUT", "/{id}/files/{rest...}", "access: authenticated\n    max_body: 64MiB"),
    ("GET, POST", "/{id}/admin/{rest...}", "access: authenticated\n    roles: [admin, operator]"),
    ("POST", "/{id}/leases/{rest...}", "access: deny"),
    ("POST", "/{id}/reset", "access: authenticated\n    rate_limit: 10/minute"),
)


def routes(count: int) -> list[tuple[str, str, str]]:
    """`count` routes: two whose patterns overlap every resource, then the routes of each resource."""
    across = [
        ("GET", "/v1/{rest...}", "access: authenticated"),
        ("GET", "/v1/{a}/{b}/{c}/debug", "access: deny"),
    ]
    return (
        across
        + [
            (methods, f"/v1/area{number % 8}/things{number}{path}", rule)
            for number in range(count // len(RESOURCE))
            for methods, path, rule in RESOURCE
        ][: count - len(across)]
    )


def text(listed: list[tuple[str, str, str]], idle: str = "120s") -> str:
    return f"version: 1\ndefaults:\n  idle_timeout: {idle}\nroutes:\n" + "".join(
        f"  - id: route-{number}\n    methods: [{methods}]\n    path: {path}\n    {rule}\n"
        f"    description: What route {number} is for, in a sentence of the usual length.\n"
        for number, (methods, path, rule) in enumerate(listed)
    )


def edited(listed: list[tuple[str, str, str]], share: float) -> list[tuple[str, str, str]]:
    rng = random.Random(1)
    rules = ("access: public", "access: deny", "access: authenticated\n    roles: [auditor]")
    result = [(*route[:2], rng.choice(rules)) if rng.random() < share else route for route in listed]
    rng.shuffle(result)
    return result


def with_own_roles(listed: list[tuple[str, str, str]]) -> list[tuple[str, str, str]]:
    """Each resource has a role of its own, so the prover can reuse fewer verdicts."""
    own = "access: authenticated\n    roles: [team{}]"
    return [
        (
            methods,
            path,
            rule if "roles" in rule else rule.replace("access: authenticated", own.format(n // 10)),
        )
        for n, (methods, path, rule) in enumerate(listed)
    ]


def invariants(everywhere: bool) -> str:
    """100 invariants that hold. With `everywhere`, each one's scope is all paths but one resource's."""
    entries = []
    for number in range(100):
        resource = f"/v1/area{number % 8}/things{number}"
        claims = (
            {"paths": f"{resource}/{{id}}/admin/{{rest...}}", "unless": ["admin", "operator"]},
            {"paths": "/v1/{area}/{things}/{id}/leases/{rest...}", "methods": "POST"},
            {"methods": "writes", "as": "anonymous"},
        )
        entry = {"except": f"{resource}/{{rest...}}", "websocket": False} if everywhere else None
        entries.append(entry or claims[number % 3] | {"never": "forward"})
    return json.dumps({"version": 1, "invariants": entries})


def command_seconds(command: str, first: str, second: str, want: int) -> tuple[float, list[str]]:
    """The fastest of three runs of `policy COMMAND FIRST SECOND`, start-up included, and its report."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "first.yaml").write_text(first)
        Path(folder, "second.yaml").write_text(second)
        times = []
        for _ in range(3):
            start = time.perf_counter()
            arguments = [EDGE, "policy", *command.split(), "first.yaml", "second.yaml"]
            done = subprocess.run(arguments, cwd=folder, capture_output=True, text=True, check=False)
            times.append(time.perf_counter() - start)
            assert done.returncode == want, done.stderr or done.stdout
    return min(times), done.stdout.splitlines()


def match_microseconds(policy: Policy) -> float:
    """The mean CPU time per request, over 10,000 requests spread evenly over the policy's routes."""
    requests = [
        (route.methods[0], "/" + "/".join(part or "id_4f9a" for part in route.pattern.segments))
        for route in policy.routes
    ] * (10_000 // len(policy.routes))
    start = time.process_time()
    for method, target in requests:
        decide(match(policy, method, target), "user")
    return (time.process_time() - start) / len(requests) * 1e6


def refusal_seconds(bomb: str) -> float:
    start = time.process_time()
    try:
        parse_policy(bomb, "bomb")
    except PolicyError:
        return time.process_time() - start
    raise AssertionError("the bomb loaded")


def paths(count: int, item: object) -> dict[str, object]:
    return {f"/v2/things{number}/{{id}}/jobs": item for number in range(count)}


def api(count: int) -> str:
    """An OpenAPI document like that of a large public API: most of it is schemas."""
    field = {"type": "string", "description": "What this field holds, in a sentence.", "example": "abc"}
    schema = {"type": "object", "properties": {f"field{number}": field for number in range(50)}}
    operation = {"responses": {"200": {"content": {"application/json": {"schema": schema}}}}}
    return json.dumps({"paths": paths(count, {"get": operation})})


def one_path_with_definitions(schemas: str) -> str:
    return '{"paths": {"/a": {"get": {}}}, "definitions": ' + schemas + "}"


GET: dict[str, object] = {"get": {}}
EXTENSION_KEYS = {f"x-{number}": {"default": "a"} for number in range(4000)}
# name: (a function that makes the document, the expected exit status of `policy drift`).
# Status 1 means that drift was reported, and 2 that the document was rejected.
DOCUMENTS: dict[str, tuple[Callable[[], str], int]] = {
    "2,000 operations with schemas, JSON": (lambda: api(2000), 1),
    "2,000 operations with schemas, YAML": (
        lambda: yaml.dump(json.loads(api(2000)), Dumper=yaml.CSafeDumper),
        1,
    ),
    "4,000 server variables x 4,000 paths": (
        lambda: json.dumps(
            {"servers": [{"url": "/{x-0}", "variables": EXTENSION_KEYS}], "paths": paths(4000, GET)}
        ),
        1,
    ),
    "a $ref to 4,000 keys x 4,000 paths": (
        lambda: json.dumps({"paths": paths(4000, {"$ref": "#/x-item"}), "x-item": GET | EXTENSION_KEYS}),
        1,
    ),
    "an alias of 4,000 keys x 4,000 paths": (
        lambda: yaml.safe_dump({"paths": paths(4000, GET | EXTENSION_KEYS)}),
        2,
    ),
    "4,000 paths that end in {rest+}": (
        lambda: json.dumps({"paths": {f"/v1/things{number}/{{rest+}}": GET for number in range(4000)}}),
        1,
    ),
    "100,000 operations": (lambda: json.dumps({"paths": paths(100_000, GET)}), 1),
    "700,000 operations": (lambda: json.dumps({"paths": paths(700_000, GET)}), 2),
    "1.4 million tiny objects, JSON": (
        lambda: one_path_with_definitions("[" + '{"a":1},' * 1_400_000 + "{}]"),
        1,
    ),
    "1.9 million empty objects, YAML": (
        lambda: "---\n" + one_path_with_definitions(f"[{'{},' * 1_900_000}]"),
        1,
    ),
    "10.8 million empty objects, JSON": (
        lambda: one_path_with_definitions("[" + "{}," * 10_800_000 + "{}]"),
        2,
    ),
    "one object of 2.4 million keys, JSON": (
        lambda: one_path_with_definitions(
            "{" + ",".join(f'"{number:x}":"ab"' for number in range(2_400_000)) + "}"
        ),
        1,
    ),
}
# A child process inherits its parent's peak memory (`ru_maxrss`), and this process is large. So a small
# intermediate process starts the command and prints its resource usage.
MEASURE = """
import resource, subprocess, sys
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
peak = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
print(status, usage.ru_utime + usage.ru_stime, peak)
"""


def drift_cost(document: str, want: int) -> tuple[float, float]:
    """CPU seconds and peak MiB of the whole command, with its JSON report."""
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "openapi")).write_text(document)
        command = [EDGE, "policy", "drift", SHIPPED_POLICY, path, "--format", "json"]
        done = subprocess.run(
            [sys.executable, "-c", MEASURE, *command], capture_output=True, text=True, check=True
        )
    status, seconds, peak = map(float, done.stdout.split())
    assert status == want and "Traceback" not in done.stderr, done.stderr
    return seconds, peak


def main() -> int:
    large = routes(1000)
    met = True
    for name, new in {
        "2% of routes edited": text(edited(large, 0.02)),
        "half edited, and a default": text(edited(large, 0.5), idle="60s"),
    }.items():
        seconds, (_, summary, *_) = command_seconds("diff", text(large), new, 1)
        print(f"load and diff 2 x 1,000 routes, {name}: {seconds:.2f} s (target {TARGET_SECONDS}); {summary}")
        met &= seconds < TARGET_SECONDS
    for name, files in {
        "usual scopes": (text(large), invariants(everywhere=False)),
        "every path in scope, 100 roles": (text(with_own_roles(large)), invariants(everywhere=True)),
    }.items():
        seconds, (*_, summary) = command_seconds("test", *files, 0)
        print(f"load 1,000 routes and prove, {name}: {seconds:.2f} s (target {TARGET_SECONDS}); {summary}")
        met &= seconds < TARGET_SECONDS
    seconds, name = max((refusal_seconds(bomb), name) for name, (bomb, _) in BOMBS.items())
    print(f"slowest refusal of a bomb ({name}): {seconds:.2f} s (target {TARGET_REFUSAL_SECONDS})")
    met &= seconds < TARGET_REFUSAL_SECONDS
    policies = [parse_policy(text(routes(count)), "bench") for count in (10, 1000)]
    rounds = [[match_microseconds(policy) for policy in policies] for _ in range(15)]
    few, many = map(min, zip(*rounds, strict=True))
    print(f"match and decide: {few:.2f} us at 10 routes, {many:.2f} us at 1,000")
    print(f"ratio {many / few:.2f} (target {TARGET_RATIO})")
    for name, (write, status) in DOCUMENTS.items():
        seconds, peak = drift_cost(document := write(), status)
        outcome = "refused" if status == 2 else "read"
        print(f"drift, {name} ({len(document) / 2**20:.1f} MiB): {outcome}, {seconds:.1f} s, {peak:.0f} MiB")
    return 0 if met and many / few <= TARGET_RATIO else 1


if __name__ == "__main__":
    sys.exit(main())
