"""One table of requests, and what must become of each, whichever carrier runs the gate."""

from typing import NamedTuple

from edge.gate.headers import FORWARDING, OVERRIDES
from tests.wire import Client

POLICY = """\
version: 1
routes:
  - {id: open, methods: [GET, POST], path: "/open/{rest...}", access: public}
  - {id: scarce, methods: [GET], path: /open/scarce, access: public, rate_limit: 1/hour}
  - {id: login, methods: [POST], path: /auth/login, access: public}
  - {id: api, methods: [GET, POST], path: "/v1/{rest...}", access: authenticated, max_body: 1KiB}
  - {id: admin, methods: [GET, POST], path: "/v1/admin/{rest...}", access: authenticated, roles: [admin]}
  - {id: leases, path: "/v1/leases/{rest...}", access: deny}
  - {id: packages, methods: [GET], path: "/packages/{rest...}", access: public, encoded_paths: true}
  - {id: app, methods: [GET], path: "/app/{rest...}", access: authenticated, pass_login: false}
  - {id: app-docs, methods: [GET], path: /app/docs, access: public, pass_login: false}
  - {id: office, methods: [GET], path: /office, access: public, networks: [127.0.0.2, 10.0.0.0/8]}
  - {id: proxies, methods: [GET], path: /proxies, access: public, networks: [127.0.0.1]}
  - {id: socket, methods: [GET], path: /v1/socket, access: authenticated, websocket: true}
"""
SIGN_IN = "/sign-in?to={return}"


def table_flags(folder):
    (policy := folder / "policy.yaml").write_text(POLICY)
    identity = ("--identity-header", "X-User=id", "--identity-header", "X-Roles=roles")
    return ("--policy", policy, "--sign-in-url", SIGN_IN, "--trusted-proxy", "127.0.0.1", *identity)


class Sent(NamedTuple):
    line: str
    # Separated by " | ".
    headers: str = ""
    body: bytes | None = None
    # The proxies' own address is 127.0.0.1.
    source: str = "127.0.0.3"


class Forwarded(NamedTuple):
    """What the backend sees."""

    user: str = ""
    roles: str = ""
    credentials: str = ""


class Refusal(NamedTuple):
    status: int
    code: str
    header: str = ""


ADA, ROOT = "Cookie: hwlab_session=ada", "Cookie: hwlab_session=root"
AS_ADA, AS_ROOT = Forwarded("usr_a", "user", ADA), Forwarded("usr_r", "admin", ROOT)
NOBODY = Forwarded()
NO_LOGIN = Refusal(401, "unauthenticated", 'www-authenticate: Bearer realm="hwlab-cloud-web"')
NO_ROLE, CROSS = Refusal(403, "role_required"), Refusal(403, "cross_origin")
TRAVERSAL, AMBIGUOUS = Refusal(403, "path_traversal"), Refusal(400, "ambiguous_path")
OUTSIDE, TOO_LARGE = Refusal(403, "network_denied"), Refusal(413, "body_too_large")
FORGED_PUBLIC = (
    "X-Original-URI: /open/a | X-Original-Method: GET | X-Forwarded-Uri: /open/a | X-Forwarded-Method: GET"
)
FORGED_ADMIN = FORGED_PUBLIC.replace("/open/a", "/v1/admin").replace("GET", "DELETE")
# What an application may take for the client's address, its user or its path.
BELIEVED = [
    *sorted(FORWARDING),
    *(
        f"x-forwarded-{each}"
        for each in ("user", "email", "groups", "uri", "method", "prefix", "port", "ssl")
    ),
]
EVIL = "Origin: http://evil.test"
HANDSHAKE = (
    "Connection: Upgrade | Upgrade: websocket | Sec-WebSocket-Version: 13"
    " | Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ=="
)

TABLE = {
    # The policy
    Sent("GET /open/a"): NOBODY,
    Sent("GET /v1/pods"): NO_LOGIN,
    Sent("GET /v1/pods", "Cookie: hwlab_session=stale"): NO_LOGIN,
    Sent("GET /v1/pods?a=%2F&b", ADA): AS_ADA,
    Sent("HEAD /v1/pods", ADA): AS_ADA,
    Sent("POST /v1/runs", ADA, b"{}"): AS_ADA,
    Sent("POST /v1/runs", ADA, b"x" * 1024): AS_ADA,
    Sent("POST /v1/runs", ADA, b"x" * 1025): TOO_LARGE,
    Sent("GET /v1/runs", ADA, b"x" * 1025): TOO_LARGE,
    Sent("GET /v1/admin/users", ADA): NO_ROLE,
    Sent("GET /v1/admin/users", ROOT): AS_ROOT,
    Sent("GET /v1/leases/1", ROOT): Refusal(403, "route_denied"),
    Sent("GET /auth/unlisted", ROOT): Refusal(404, "route_not_found"),
    Sent("DELETE /v1/pods", ROOT): Refusal(405, "method_not_allowed", "allow: GET, HEAD, POST"),
    Sent("GET /v1/pods?a=1", "Accept: text/html"): Refusal(
        302, "unauthenticated", "location: /sign-in?to=%2Fv1%2Fpods%3Fa%3D1"
    ),
    Sent("GET /open/scarce"): NOBODY,
    Sent("GET /open/scarce?again", "X-Forwarded-For: 10.0.0.9"): Refusal(
        429, "rate_limited", "retry-after: "
    ),
    Sent("GET /open/scarce", source="127.0.0.2"): NOBODY,
    # Odd spellings of paths
    Sent("GET /v1/%61dmin/users", ADA): NO_ROLE,
    Sent("GET /v1/admin/", ADA): NO_ROLE,
    Sent("GET /v1/%E8%AE%BE%E5%A4%87?to=/../x", ADA): AS_ADA,
    Sent("GET /v1/ADMIN/users", ADA): AMBIGUOUS,
    Sent("GET /v1//admin", ADA): AMBIGUOUS,
    Sent("GET //v1/admin", ADA): AMBIGUOUS,
    Sent("GET /v1/admin;x", ADA): AMBIGUOUS,
    Sent("GET /v1/admin%2Fusers", ADA): AMBIGUOUS,
    Sent("GET /v1/%2561dmin", ADA): AMBIGUOUS,
    Sent("GET /open/../v1/admin"): TRAVERSAL,
    Sent("GET /v1/admin/../../open/a"): TRAVERSAL,
    Sent("GET /open/./a"): TRAVERSAL,
    Sent("GET /open/%2e%2E/v1/admin"): TRAVERSAL,
    Sent("GET /open/..%2Fv1/admin"): TRAVERSAL,
    Sent("GET /open/..;/v1/admin"): TRAVERSAL,
    Sent("GET /open/..\\v1\\admin"): TRAVERSAL,
    Sent("GET /open/a%0D%0AX-User:%20root"): TRAVERSAL,
    Sent("GET /packages/@lab%2Fdriver"): NOBODY,
    Sent("GET /packages/notes%3Bold;1.txt"): NOBODY,
    Sent("GET http://other.test/v1/admin", ADA): NO_ROLE,
    # Forged descriptions of the request
    Sent("GET /v1/admin", FORGED_PUBLIC): NO_LOGIN,
    Sent("DELETE /open/a", FORGED_PUBLIC): Refusal(405, "method_not_allowed"),
    Sent("GET /open/a", FORGED_ADMIN): NOBODY,
    Sent("GET /v1/admin", f"{FORGED_PUBLIC} | Connection: X-Forwarded-Uri, X-Original-URI"): NO_LOGIN,
    Sent("GET /open/a", "X-Original-URL: /v1/admin | X-Rewrite-URL: /v1/admin"): NOBODY,
    Sent("POST /open/a", "X-HTTP-Method-Override: DELETE | X_HTTP_Method: DELETE", b""): NOBODY,
    Sent(
        "POST /v1/runs", f"{ADA} | X-Original-Content-Length: 1 | X-Forwarded-Content-Length: 1", b"x" * 1025
    ): (TOO_LARGE),
    Sent("GET /office", source="127.0.0.2"): NOBODY,
    Sent("GET /office"): OUTSIDE,
    Sent("GET /office", "X-Forwarded-For: 10.0.0.1 | X-Real-IP: 10.0.0.1 | Forwarded: for=10.0.0.1"): OUTSIDE,
    Sent("GET /proxies", "Connection: X-Forwarded-For"): OUTSIDE,
    # Forged identities
    Sent("GET /open/a", "X-User: usr_r | X-Roles: admin"): NOBODY,
    Sent("GET /v1/admin", "X-User: usr_r | X-Roles: admin"): NO_LOGIN,
    Sent("GET /v1/pods", f"{ADA} | X-User: usr_r | x-user: usr_r | X-ROLES: admin"): AS_ADA,
    Sent("GET /v1/pods", f"{ADA} | X_User: usr_r | X.Roles: admin"): AS_ADA,
    Sent("GET /open/a", "X_User: usr_r"): NOBODY,
    Sent("GET /v1/pods", f"{ADA} | Connection: X-User, X-Roles"): AS_ADA,
    Sent("GET /open/a", " | ".join(f"{name}: forged" for name in BELIEVED)): NOBODY,
    # Two credentials
    Sent("GET /v1/pods", 'Cookie: a=1; hwlab_session=stale; hwlab_session=ada; b={"c": 2}'): Forwarded(
        "usr_a", "user", 'Cookie: a=1; hwlab_session=ada; b={"c": 2}'
    ),
    Sent("GET /v1/pods", f"Cookie: hwlab_session=stale | {ADA}"): AS_ADA,
    Sent("GET /v1/pods", f"{ADA}; hwlab_session=root"): NO_LOGIN,
    Sent("GET /v1/pods", f"{ADA}; HWLAB_SESSION=root"): AS_ADA,
    Sent("GET /v1/pods", f"{ROOT} | X-Api-Key: ada"): Forwarded("usr_a", "user", "X-Api-Key: ada"),
    Sent("GET /v1/admin", f"{ROOT} | Authorization: Bearer ada"): NO_ROLE,
    Sent("GET /v1/pods", f"{ADA} | Authorization: Basic cm9vdDpyb290"): AS_ADA,
    Sent("GET /v1/pods", f"{ADA} | X_Api_Key: root"): AS_ADA,
    Sent("GET /v1/pods", "Authorization: Bearer ada | X-Api-Key: ada"): Forwarded(
        "usr_a", "user", "Authorization: Bearer ada"
    ),
    Sent("GET /v1/pods", "Authorization: Bearer ada | X-Api-Key: root"): Refusal(400, "bad_request"),
    Sent("GET /open/a", f"{ROOT} | X-Api-Key: ada"): Forwarded(credentials=f"{ROOT} | X-Api-Key: ada"),
    Sent("GET /app/a", ADA): Forwarded("usr_a", "user"),
    Sent("GET /app/a", f"{ADA}; own=1 | Authorization: token t"): Forwarded(
        "usr_a", "user", "Cookie: own=1 | Authorization: token t"
    ),
    Sent("GET /app/docs", f"{ROOT} | X-Api-Key: root"): NOBODY,
    Sent("GET /v1/pods", f"{ADA}; large={'x' * 16_000}"): Forwarded(
        "usr_a", "user", f"{ADA}; large={'x' * 16_000}"
    ),
    # Cross-site writes
    Sent("POST /v1/runs", f"{ADA} | Origin: http://lab.test:19666", b"{}"): AS_ADA,
    Sent("POST /v1/runs", f"{ADA} | Sec-Fetch-Site: same-origin | Origin: null", b"{}"): AS_ADA,
    Sent("POST /v1/runs", f"{ADA} | {EVIL}", b"{}"): CROSS,
    Sent("POST /v1/runs", f"{ADA} | Origin: http://lab.test:8000", b"{}"): CROSS,
    Sent("POST /v1/runs", f"{ADA} | Sec-Fetch-Site: same-site", b"{}"): CROSS,
    Sent("POST /v1/runs", f"{ADA} | {EVIL} | X-Forwarded-Host: evil.test | {FORGED_PUBLIC}", b"{}"): CROSS,
    Sent("POST /open/a", EVIL, b"{}"): CROSS,
    Sent("POST /v1/runs", f"X-Api-Key: ada | {EVIL}", b"{}"): Forwarded("usr_a", "user", "X-Api-Key: ada"),
    Sent("GET /v1/pods", f"{ADA} | {EVIL}"): AS_ADA,
    Sent("GET /v1/socket", f"{ADA} | {EVIL} | {HANDSHAKE}"): CROSS,
    Sent("GET /v1/socket", f"{ADA} | {HANDSHAKE}"): AS_ADA,
    # A tunnel would carry further requests past the gate.
    Sent(
        "GET /open/a", "Connection: Upgrade, HTTP2-Settings | Upgrade: h2c | HTTP2-Settings: AAMAAABk"
    ): NOBODY,
}
# No backend may see these, in any spelling.
NEVER_SEEN = OVERRIDES.union(BELIEVED)


def header_list(text):
    return [tuple(line.split(": ", 1)) for line in text.split(" | ") if line]


async def send(port, sent):
    async with Client(port, local_addr=(sent.source, 0)) as client:
        return await client.ask(*sent.line.split(), header_list(sent.headers), sent.body)


async def outcome(port, backend, sent, want):
    backend.seen.clear()
    response = await send(port, sent)
    if not backend.seen:
        code = response.json["error"]["code"] if response.status != 302 else "unauthenticated"
        name, _, value = getattr(want, "header", "").partition(": ")
        has_header = name and (response.get(name) is not None) and response.get(name).startswith(value)
        return Refusal(response.status, code, want.header if has_header else "")
    (seen,) = backend.seen
    # As a CGI-style backend reads them. Traefik forwards an identity header that is empty.
    read = [(name.lower().replace("_", "-").replace(".", "-"), value) for name, value in seen.headers]
    assert (seen.line, seen.body, response.status) == (f"{sent.line} HTTP/1.1", sent.body or b"", 200), sent
    assert NEVER_SEEN.isdisjoint(dict(read)), sent
    site = [seen.all(f"x-forwarded-{each}") for each in ("for", "proto", "host")]
    assert site == [[sent.source], ["http"], ["lab.test:19666"]], sent
    assert seen.get("upgrade") == ("websocket" if HANDSHAKE in sent.headers else None), sent
    user, roles = (",".join(value for name, value in read if name == each) for each in ("x-user", "x-roles"))
    names = ("Cookie", "Authorization", "X-Api-Key")
    credentials = [f"{each}: {value}" for each in names for name, value in read if name == each.lower()]
    return Forwarded(user, roles, " | ".join(credentials))


async def wrong_rows(port, backend):
    found = {sent: await outcome(port, backend, sent, want) for sent, want in TABLE.items()}
    return {sent: got for sent, got in found.items() if got != TABLE[sent]}
