"""Any bytes as a file of tests and invariants, for one policy.

Only `PolicyError` is raised, with positions in the file. The reports can be printed, and each proof passes
the oracle in `proofs`.
"""

import json
from random import Random

from bench.fuzz.policies import POLICY, YAML_WORDS, check_positions
from bench.fuzz.proofs import check_proof
from edge.policies import PolicyError
from edge.policies.review.expectations import PolicyTestRun, run_tests
from edge.policies.review.reports import run_json, run_text
from edge.policies.review.testfile import Invariant, read_tests

_HEAD = b"version: 1\ninvariants:\n"
SEEDS = [
    _HEAD + b'- {paths: "/v1/{rest...}", except: /v1/a, as: anonymous, never: forward}\n',
    _HEAD + b"- paths: /v1/admin/{id}\n  unless: [admin]\n  unless_from: 10.0.0.0/8\n  expect: refuse\n",
    _HEAD + b"- {name: a, methods: writes, origin: other, from: '::1', cors: true}\n",
    _HEAD + b"- {paths: [/lab, /v1], methods: GET, websocket: true, rate_limit: none}\n",
    b"version: 1\nmin_coverage: 25\ntests:\n"
    b"- {request: GET /lab/a%2Fb, as: [user], expect: forward, route: lab,\n"
    b"   from: 10.0.0.1, origin: 'https://a.example', websocket: true, max_body: 64KiB}\n",
]
WORDS = [
    *YAML_WORDS,
    *(each.alias or name for name, each in Invariant.model_fields.items()),
    *("forward", "local", "404", "cross_origin", "anonymous", "ops", "Admin", "secret", "_edge"),
    *("health", "%2A", '"/{a}/{b}"', '"/{rest...}"', "PUT", "OPTIONS", "'null'", "https://a.example"),
    *("0.0.0.0/0", "'::/0'", "false"),
]


def parse(data: bytes) -> PolicyTestRun | None:
    try:
        return run_tests(POLICY, data, "tests.yaml")
    except PolicyError as error:
        check_positions(error, data)
        return None


def check(data: bytes) -> bool:
    if (run := parse(data)) is None:
        return False
    json.dumps([run_json(run), *run_text(run)], ensure_ascii=False, allow_nan=False).encode()
    for (_, invariant), result in zip(read_tests(data, "tests.yaml").invariants, run.invariants, strict=True):
        check_proof(POLICY, invariant, result, Random(data))
    return True
