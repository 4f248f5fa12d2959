"""Comparing policies of 1,000 routes, refusing bombs, and whether a match costs more as a policy grows."""

import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from edge.policies import Policy, PolicyError, decide, match, parse_policy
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
    """Two routes that cut across all resources, then resources."""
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
    chance = random.Random(1)
    rules = ("access: public", "access: deny", "access: authenticated\n    roles: [auditor]")
    result = [(*route[:2], chance.choice(rules)) if chance.random() < share else route for route in listed]
    chance.shuffle(result)
    return result


def diff_seconds(old: str, new: str) -> tuple[float, str]:
    """The whole command, start-up and report included: the best of three."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "old.yaml").write_text(old)
        Path(folder, "new.yaml").write_text(new)
        times = []
        for _ in range(3):
            start = time.perf_counter()
            command = [EDGE, "policy", "diff", "old.yaml", "new.yaml"]
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
            times.append(time.perf_counter() - start)
            assert done.returncode == 1, done.stderr
    return min(times), done.stdout.splitlines()[1]


def match_microseconds(policy: Policy) -> float:
    """One pass of 10,000 requests, spread evenly over the policy's routes."""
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


def main() -> int:
    large = routes(1000)
    met = True
    for name, new in {
        "2% of routes edited": text(edited(large, 0.02)),
        "half edited, and a default": text(edited(large, 0.5), idle="60s"),
    }.items():
        seconds, tally = diff_seconds(text(large), new)
        print(f"load and diff 2 x 1,000 routes, {name}: {seconds:.2f} s (target {TARGET_SECONDS}); {tally}")
        met &= seconds < TARGET_SECONDS
    seconds, name = max((refusal_seconds(bomb), name) for name, (bomb, _) in BOMBS.items())
    print(f"slowest refusal of a bomb ({name}): {seconds:.2f} s (target {TARGET_REFUSAL_SECONDS})")
    met &= seconds < TARGET_REFUSAL_SECONDS
    policies = [parse_policy(text(routes(count)), "bench") for count in (10, 1000)]
    rounds = [[match_microseconds(policy) for policy in policies] for _ in range(15)]
    few, many = map(min, zip(*rounds, strict=True))
    print(f"match and decide: {few:.2f} us at 10 routes, {many:.2f} us at 1,000")
    print(f"ratio {many / few:.2f} (target {TARGET_RATIO})")
    return 0 if met and many / few <= TARGET_RATIO else 1


if __name__ == "__main__":
    sys.exit(main())
