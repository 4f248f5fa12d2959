"""No spelling of a path reaches the backend under a weaker rule than the canonical path."""

import asyncio
import posixpath
import random
import re
from urllib.parse import unquote

from tests.wire import SIGNED_IN, ask

PROTECTED_PATHS = ["/v1/admin/users", "/v1/leases/1"]
SLASHES = ["/"] * 6 + [
    "//",
    "/./",
    "/x/../",
    "%2F",
    "%252f",
    "\\",
    "%5c",
    ";a/",
    "/%2e/",
    "/.;/",
    "#/",
    "%00/",
    "/%09",
]


def respell(path, rng):
    def letter(char):
        return rng.choice([char] * 12 + [char.upper(), f"%{ord(char):02x}", f"%25{ord(char):02X}"])

    prefix = rng.choice([""] * 5 + ["/open/..", "/open/%2e%2E", "/open/..;", "http://a", "/open/.%252e"])
    middle = "".join(rng.choice(SLASHES) if char == "/" else letter(char) for char in path[1:])
    return f"{prefix}/{middle}" + rng.choice(["", "/", "?/../../open", ";.js", "#"])


def normalize_like_a_lenient_backend(target):
    path = re.split("[?#]", target)[0]
    while unquote(path) != path:
        path = unquote(path)
    path = re.sub(r";[^/]*|[\0-\x1f]", "", path.replace("\\", "/"))
    return posixpath.normpath(re.sub("/+", "/", path)).lower()


async def test_no_spelling_of_a_path_bypasses_a_role_or_a_deny_route(edge, backend):
    rng = random.Random(2)
    for _ in range(15):
        await asyncio.gather(
            *(ask(edge, "GET", respell(rng.choice(PROTECTED_PATHS), rng), SIGNED_IN) for _ in range(100))
        )
    reached = {normalize_like_a_lenient_backend(seen.target) for seen in backend.seen}
    assert not [path for path in reached if re.match("/v1/(admin|leases)(/|$)", path)]
    codes = {entry["code"] for entry in edge.log}
    assert {"role_required", "route_denied", "ambiguous_path", "path_traversal"} <= codes
