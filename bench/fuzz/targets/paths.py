"""A request's target, against a policy that allows encoded paths beside a deny.

If it is forwarded, no model of a backend reads it as the denied path or as one outside the route. The models
chain the standard library's functions, and share no code with `readings`.
"""

import posixpath
import re
from itertools import product
from urllib.parse import unquote

from bench.fuzz.inputs import as_text
from edge.policies import match, parse_policy
from edge.policies.core.paths import PathRefused, read_path, write_path

SEEDS = [
    b"/pub/a?b=/..",
    b"/pub/a%2Fb;v=1",
    b"/pub/%2573ecre",
    b"/pub/secret;a",
    b"/pub/a;b/secret",
    b"/pub/a%253Bb%2Fsecret",
    b"/pub/a/../secret",
    b"/plain/%61",
]
WORDS = [
    *("/", "//", ".", "..", ";", "%", "%2F", "%2f", "%3B", "%25", "%252F", "%253B", "%2E", "%252e"),
    *("%5C", "%00", "secret", "SECRET", "%73ecret", "ſecret", "pub", "%C0%AF", "%25FF", "%u002e"),
    *("%EF%BC%8F", "%3F", "#", "%20"),
]
_POLICY = parse_policy(
    """
    version: 1
    routes:
      - {id: pub, methods: GET, path: "/pub/{rest...}", access: public, encoded_paths: true}
      - {id: plain, methods: GET, path: "/plain/{rest...}", access: public}
      - {id: secret, path: "/{area}/secret/{rest...}", access: deny}
    """,
    "policy.yaml",
)
_STEPS = (
    str,
    lambda path: unquote(path, errors="ignore"),
    lambda path: re.sub(";[^/]*", "", path),
    lambda path: path.partition(";")[0],
)
# Up to three steps, with one or two decodings.
_BACKENDS = [steps for steps in product(_STEPS, repeat=3) if 0 < steps.count(_STEPS[1]) < 3]


def parse(data: bytes) -> None:
    match(_POLICY, "GET", as_text(data))


def check(data: bytes) -> bool:
    target = as_text(data)
    try:
        segments = read_path(target)
    except PathRefused:
        pass
    else:
        assert read_path(write_path(segments)) == segments, segments
    decision = match(_POLICY, "GET", target).decision
    if not (decision.route and decision.forwarding):
        return False
    path = target.partition("?")[0]
    for read in {third(second(first(path))) for first, second, third in _BACKENDS}:
        area, *rest = _segments(read)
        assert area == decision.route.id and rest[:1] != ["secret"], f"forwarded, and read as {read!r}"
    return True


def _segments(path: str) -> list[str]:
    """The segments for a router that ignores case, takes a backslash for a slash, and resolves dots."""
    return posixpath.normpath(path.replace("\\", "/")).upper().lower().split("/")[1:]
