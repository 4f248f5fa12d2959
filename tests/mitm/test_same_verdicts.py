"""One table of requests, with the same verdicts from the server, mitmdump, `policy explain` and `replay`."""

import json
from typing import NamedTuple

from click.testing import CliRunner
from mitmproxy.io import read_flows_from_paths

from edge.cli.main import main
from tests import launch
from tests.mitm.carriers import Mitmdump
from tests.rig import EDGE, Serve
from tests.wire import Backend, ask

POLICY = """\
version: 1
routes:
  - {id: login, methods: [POST], path: /auth/login, access: public}
  - {id: read, methods: [GET], path: "/v1/{rest...}", access: authenticated}
  - {id: poll, methods: [GET], path: "/v1/result/{trace}", access: public}
  - {id: admin, methods: [GET, POST], path: "/v1/admin/{rest...}", access: authenticated, roles: [admin]}
  - {id: leases, path: "/v1/pods/{pod}/leases/{rest...}", access: deny}
"""
COOKIES = {"user": "hwlab_session=ada", "admin": "hwlab_session=root"}


class Verdict(NamedTuple):
    verdict: str
    route: str | None = None
    status: int | None = None
    code: str | None = None

    @classmethod
    def of(cls, fields):
        refused = fields["verdict"] == "refuse"
        return cls(fields["verdict"], fields["route"], fields["status"] if refused else None, fields["code"])


TABLE = {
    ("GET", "/", "anonymous"): Verdict("local"),
    ("GET", "/health/live", "anonymous"): Verdict("local"),
    ("GET", "/some/page?x=1", "user"): Verdict("local"),
    ("POST", "/health", "admin"): Verdict("refuse", None, 405, "method_not_allowed"),
    ("POST", "/auth/login", "anonymous"): Verdict("forward", "login"),
    ("GET", "/auth/login", "anonymous"): Verdict("refuse", None, 405, "method_not_allowed"),
    ("GET", "/auth/other", "admin"): Verdict("refuse", None, 404, "route_not_found"),
    ("GET", "/v1", "anonymous"): Verdict("refuse", "read", 401, "unauthenticated"),
    ("GET", "/v1/", "user"): Verdict("forward", "read"),
    ("HEAD", "/v1/pods", "user"): Verdict("forward", "read"),
    ("GET", "/v1/%E8%AE%BE%E5%A4%87?to=/../x", "user"): Verdict("forward", "read"),
    ("DELETE", "/v1/pods", "admin"): Verdict("refuse", None, 405, "method_not_allowed"),
    ("GET", "/v1/result/trc_1", "anonymous"): Verdict("forward", "poll"),
    ("GET", "/v1/result/trc_1/more", "anonymous"): Verdict("refuse", "read", 401, "unauthenticated"),
    ("GET", "/v1/admin/users", "user"): Verdict("refuse", "admin", 403, "role_required"),
    ("GET", "/v1/%61dmin/users", "user"): Verdict("refuse", "admin", 403, "role_required"),
    ("POST", "/v1/admin/users", "admin"): Verdict("forward", "admin"),
    ("GET", "/v1/pods/p1/leases", "admin"): Verdict("refuse", "leases", 403, "route_denied"),
    ("PUT", "/v1/pods/p1/leases/l1", "anonymous"): Verdict("refuse", "leases", 403, "route_denied"),
    ("GET", "/v1/result/../admin", "user"): Verdict("refuse", None, 403, "path_traversal"),
    ("GET", "/v1/result/%2e%2E", "anonymous"): Verdict("refuse", None, 403, "path_traversal"),
    ("GET", "/v1\\admin", "user"): Verdict("refuse", None, 403, "path_traversal"),
    ("GET", "/v1//admin", "user"): Verdict("refuse", None, 400, "ambiguous_path"),
    ("GET", "/v1/admin;x", "user"): Verdict("refuse", None, 400, "ambiguous_path"),
    ("GET", "/v1/result/a%2Fb", "anonymous"): Verdict("refuse", None, 400, "ambiguous_path"),
    ("GET", "/v1/ADMIN/users", "user"): Verdict("refuse", None, 400, "ambiguous_path"),
}


async def send_all(edge, backend):
    """Send each request in `TABLE`; return the statuses. Exactly the `forward` rows must be forwarded."""
    backend.seen.clear()
    statuses = []
    for method, target, role in TABLE:
        headers = [("Connection", "close"), *([("Cookie", COOKIES[role])] if role in COOKIES else [])]
        statuses.append((await ask(edge, method, target, headers)).status)
    forwarded = [f"{row[0]} {row[1]} HTTP/1.1" for row, want in TABLE.items() if want.verdict == "forward"]
    assert [seen.line for seen in backend.seen] == forwarded
    return statuses


def explain(policy, method, target, role):
    arguments = ["policy", "explain", str(policy), method, target, "--as", role, "--format", "json"]
    return json.loads(CliRunner().invoke(main, arguments, catch_exceptions=False).stdout)


async def test_server_mitmdump_explain_and_replay_agree(tmp_path):
    (policy := tmp_path / "policy.yaml").write_text(POLICY)
    capture = tmp_path / "table.har"
    columns = {}
    async with Backend() as backend:
        with Serve(backend.url, "--policy", policy, "--record", capture) as server:
            await send_all(server, backend)
            server.stop()
            columns["server"] = [json.loads(line) for line in server.stdout.splitlines()[1:]]
        with Mitmdump(backend.url, tmp_path, policy=policy) as proxy:
            statuses = await send_all(proxy, backend)
    flows = zip(read_flows_from_paths([proxy.flows]), statuses, strict=True)
    columns["mitmdump"] = [flow.metadata["hwlab"] | {"status": status} for flow, status in flows]
    columns["explain"] = [explain(policy, *row) for row in TABLE]
    replay = [EDGE, "replay", capture, "--policy", policy, "--format", "json"]
    (done := launch.run(replay)).check_returncode()
    results = json.loads(done.stdout)["results"]
    columns["replay"] = [result["after"] for result in results]

    for name, column in columns.items():
        assert dict(zip(TABLE, map(Verdict.of, column), strict=True)) == TABLE, name
