"""`replay --target` with several callers: the real command, a real edge, and a backend that counts writes."""

import asyncio
import json
from contextlib import asynccontextmanager

import pytest

from edge.server import Settings, start
from edge.traffic.record.recording import Recording
from edge.traffic.redact.redactor import Redactor
from tests import launch
from tests.edges import backend, bundle  # noqa: F401
from tests.rig import EDGE
from tests.traffic.captures import entry, gate_info, save
from tests.wire import ask, raw_response

SESSION_ROUTE = "  - {id: session, methods: [GET], path: /auth/session, access: public}\n"
POLICY = f"""\
version: 1
routes:
{SESSION_ROUTE}\
  - {{id: sign-in, methods: [POST], path: /auth/login, access: public}}
  - {{id: api, methods: [GET, POST], path: "/v1/{{rest...}}", access: authenticated}}
  - {{id: admin, methods: [POST], path: /v1/admin/erase, access: authenticated, roles: [admin]}}
"""
ERASE, ADMIN_ERASE = "/v1/erase", "/v1/admin/erase"


def json_reply(value, status=200, headers=()):
    return raw_response(json.dumps(value).encode(), status, [("Content-Type", "application/json"), *headers])


def as_body(value):
    return json.dumps(value).encode()


def secret_of(request):
    return (request.get("authorization") or request.get("cookie") or "").replace("=", " ").rpartition(" ")[2]


def key(name):
    return [("Authorization", f"Bearer {name}")]


def cookie(name):
    return [("Cookie", f"hwlab_session={name}")]


class Lab:
    """ada and bob are users, and root is the admin. Each name is also a key, a cookie and a file of both."""

    def __init__(self, server, folder, static):
        self.backend, self.folder, self._static = server, folder, static
        self.policy = POLICY
        # Each write that reached the backend: its path, and the secret that it came with.
        self.writes = []
        server.reply = self._reply
        for name in ("ada", "bob", "root"):
            (folder / name).write_text(name)

    async def _reply(self, request, writer):
        await request.read_body()
        secret, path = secret_of(request), request.target
        user, role = self.backend.logins.get(secret, (None, None))
        if request.line.startswith("POST"):
            self.writes.append((path, secret))
        if path == "/auth/login":
            name = request.json["username"]
            user, role = self.backend.logins[name]
            issued = [("Set-Cookie", f"hwlab_session={name}")]
            works = request.json["password"] == name
            actor = {"actor": {"id": user, "role": role, "username": name}}
            writer.write(json_reply(actor, 200, issued) if works else json_reply({}, 401))
        elif path == "/v1/switch":
            writer.write(json_reply({}, 200, [("Set-Cookie", "hwlab_session=root")]))
        elif path == "/v1/promote":
            self.backend.logins["ada"] = (user, "admin")
            writer.write(json_reply({}))
        elif path == ERASE and role != "admin":
            writer.write(json_reply({"error": {"code": "admin_required"}}, 403))
        elif path == "/v1/boards/bobs" and user != "usr_b":
            writer.write(json_reply({"error": {"code": "not_found"}}, 404))
        else:
            writer.write(json_reply({}))

    @asynccontextmanager
    async def _edge(self, **more):
        (policy := self.folder / "policy.yaml").write_text(self.policy)
        settings = Settings(upstream=self.backend.url, port=0, policy=policy, static=self._static)
        async with await start(settings, **more) as edge:
            yield edge

    async def record(self, *writes):
        """Each write is a path, headers and perhaps a JSON body. Returns their statuses."""
        recording = Recording(self.folder / "capture.har", None)
        try:
            async with self._edge(recorder=recording) as edge:
                return [
                    (await ask(edge, "POST", path, headers, b"".join(map(as_body, body)))).status
                    for path, headers, *body in writes
                ]
        finally:
            recording.close()

    async def replay(self, flags):
        """Returns each entry's skip reason, or else its outcome."""
        self.writes.clear()
        async with self._edge() as edge:
            command = f"replay capture.har --target {edge.url} --allow-writes --format json {flags}"
            done = await asyncio.to_thread(launch.run, [EDGE, *command.split()], cwd=self.folder)
        self.status, self.errors = done.returncode, done.stderr
        self.report = json.loads(done.stdout or '{"results": []}')
        return [each["reason"] or each["outcome"] for each in self.report["results"]]


class RedactorInThread(Redactor):
    """Stands in for `RedactorProcess`, which takes longer to start than a test here takes to run."""

    def __init__(self, names):
        super().__init__(names=names)

    def close(self):
        pass

    kill = close


@pytest.fixture
def lab(backend, tmp_path, bundle, monkeypatch):  # noqa: F811
    monkeypatch.setattr("edge.traffic.record.recording.RedactorProcess", RedactorInThread)
    return Lab(backend, tmp_path, bundle)


@pytest.mark.parametrize("path", [ERASE, ADMIN_ERASE], ids=["by the backend", "by the edge"])
async def test_a_users_refused_erase_is_not_sent_as_the_admin(lab, path):
    assert await lab.record((path, key("ada"))) == [403]
    for given in ("root", "user=root", "usr_a=root"):
        assert await lab.replay(f"--api-key-file {given}") == [
            "a refused write, and the login has the role admin where the caller had the role user; "
            "give --api-key-file user=FILE"
        ]
        assert lab.writes == []
    assert await lab.replay("--api-key-file user=bob") == ["same"]
    assert lab.writes == [(ERASE, "bob")] * (path == ERASE)


async def test_each_caller_gets_the_most_specific_file(lab):
    await lab.record(*(("/v1/a", key(name)) for name in ("ada", "bob", "root")))
    flags = "--api-key-file root --api-key-file user=ada --cookie-file usr_b=bob"
    assert await lab.replay(flags) == ["same"] * 3
    assert [secret for _, secret in lab.writes] == ["ada", "bob", "root"]
    assert (await lab.replay("--api-key-file user=ada"))[2] == (
        "it needs a login; give --api-key-file admin=FILE or --cookie-file admin=FILE"
    )


async def test_a_file_name_and_a_role_may_hold_an_equals_sign(lab):
    lab.backend.logins["bob"] = ("usr_b", "cn=lab")
    await lab.record(("/v1/a", key("ada")), ("/v1/a", key("bob")))
    (lab.folder / "user=ada").write_text("root")
    assert await lab.replay("--api-key-file user=ada --api-key-file cn=lab=bob") == ["same"] * 2
    assert [secret for _, secret in lab.writes] == ["root", "bob"]


async def test_an_unknown_who_lists_the_known_ones_and_sends_nothing(lab):
    await lab.record(("/auth/login", [], {"username": "ada", "password": "ada"}), ("/v1/a", key("root")))
    await lab.replay("--api-key-file root --password-file usr=ada")
    assert (lab.status, lab.writes) == (2, [])
    assert lab.errors == (
        "Error: capture.har has no caller or role 'usr'; its roles are: admin, user; "
        "its callers are: usr_a or ada, usr_r\n"
    )


async def test_a_refusal_by_ownership_needs_the_same_user(lab):
    assert await lab.record(("/v1/boards/bobs", key("ada"))) == [404]
    for given in ("--api-key-file user=bob", "--api-key-file usr_a=bob", "--cookie-file ada"):
        (reason,) = await lab.replay(given)
        assert (reason.rpartition("; ")[2], lab.writes) == ("give --api-key-file usr_a=FILE", [])
    assert await lab.replay("--api-key-file ada") == ["same"]


async def test_a_refusal_by_ownership_needs_the_owners_writes_to_be_the_owners(lab):
    await lab.record(("/v1/lease", key("bob")), ("/v1/boards/bobs", key("ada")))
    assert "may own what they created" in (await lab.replay("--api-key-file ada"))[1]
    assert lab.writes == [("/v1/lease", "ada")]
    assert "an earlier write that did not run" in (await lab.replay("--api-key-file usr_a=ada"))[1]
    assert lab.writes == []
    assert await lab.replay("--api-key-file usr_a=ada --api-key-file usr_b=bob") == ["same"] * 2


async def test_a_user_name_identifies_a_caller_on_a_backend_with_other_ids(lab):
    await lab.record(
        ("/auth/login", [], {"username": "ada", "password": "ada"}), ("/v1/boards/bobs", cookie("ada"))
    )
    for name, sent in (("bob", 0), ("ada", 1)):
        lab.backend.check_reply = json_reply({"actor": {"id": "usr_9", "role": "user", "username": name}})
        await lab.replay("--cookie-file ada=ada")
        assert len(lab.writes) == sent


@pytest.mark.parametrize(
    ("condition", "headers", "code"),
    [
        (", networks: [10.0.0.0/8]", [], "network_denied"),
        ("", [("Origin", "https://other.test")], "cross_origin"),
        (", rate_limit: 1/minute", [], "rate_limit"),
    ],
)
async def test_a_refusal_by_circumstance_is_never_sent(lab, condition, headers, code):
    lab.policy = POLICY.replace("roles: [admin]", f"roles: [admin]{condition}")
    statuses = await lab.record(*[(ADMIN_ERASE, cookie("root") + headers)] * 2)
    lab.policy = POLICY
    assert code in (await lab.replay("--api-key-file root"))[1].replace("rate limit", "rate_limit")
    assert len(lab.writes) == statuses.count(200) < 2


async def test_a_write_with_an_expired_cookie_is_sent_with_no_login(lab):
    expired = {"Cookie": "hwlab_session=REDACTED-00000001"}
    signs_in = entry(
        "POST",
        "/auth/login",
        request_body={"username": "root", "password": "REDACTED"},
        response_headers={"Set-Cookie": expired["Cookie"]},
        **gate_info(),
    )
    refused = gate_info("refuse", 401, "unauthenticated", checked=True)
    save(lab.folder, signs_in, entry("POST", ERASE, 401, headers=expired, **refused))
    await lab.replay("--password-file root --cookie-file root")
    assert lab.writes == [("/auth/login", "")]


async def test_each_sign_in_gets_its_own_password_and_a_failed_one_gets_none(lab):
    statuses = await lab.record(
        ("/auth/login", [], {"username": "root", "password": "root"}),
        ("/auth/login", cookie("root"), {"username": "ada", "password": "ada"}),
        ("/auth/login", cookie("ada"), {"username": "root", "password": "guess"}),
        (ERASE, cookie("ada")),
        (ERASE, cookie("root")),
    )
    assert statuses == [200, 200, 401, 403, 200]
    results = await lab.replay("--password-file admin=root --password-file ada=ada")
    assert results.pop(2) == "a failed sign-in, which could succeed now or lock the account"
    assert results == ["same"] * 4
    assert lab.writes[2:] == [(ERASE, "ada"), (ERASE, "root")]


@pytest.mark.parametrize("can_be_asked", [True, False])
async def test_a_cookie_that_becomes_the_admins_sends_no_more_refused_writes(lab, can_be_asked):
    await lab.record((ERASE, cookie("ada")), ("/v1/switch", cookie("ada")), (ERASE, cookie("ada")))
    # No route names a role, so the help page shows none.
    bare = POLICY.replace(SESSION_ROUTE, "").replace(", roles: [admin]", "")
    lab.policy = POLICY if can_be_asked else bare
    assert (await lab.replay("--cookie-file user=ada"))[2].startswith("a refused write")
    assert lab.writes == [(ERASE, "ada"), ("/v1/switch", "ada")]


async def test_the_target_is_asked_again_for_each_refused_write(lab):
    await lab.record((ERASE, key("ada")), ("/v1/promote", key("bob")), (ERASE, key("bob")))
    lab.backend.logins["ada"] = ("usr_a", "user")  # Undo the recorded promotion.
    assert "has the role admin" in (await lab.replay("--api-key-file ada"))[2]
    assert lab.writes == [(ERASE, "ada"), ("/v1/promote", "ada")]


async def test_a_label_counts_only_where_the_target_cannot_contradict_it(lab):
    await lab.record((ERASE, key("ada")))
    lab.policy = POLICY.replace(SESSION_ROUTE, "")
    for given, why in {"ada": "does not say whose", "user=root": "a role that the caller did not"}.items():
        assert why in (await lab.replay(f"--api-key-file {given}"))[0]
        assert (lab.writes, lab.report["notes"]) == ([], [])
    assert await lab.replay("--api-key-file user=ada") == ["same"]
    assert "went by the files' labels" in lab.report["notes"][0]


@pytest.mark.parametrize("check", [raw_response(b"", 503), raw_response(b"{}", 401), b"nonsense\r\n\r\n"])
async def test_a_label_does_not_count_when_the_check_fails(lab, check):
    await lab.record((ERASE, key("ada")))
    lab.backend.check_reply = check
    assert (await lab.replay("--api-key-file user=root"))[0].startswith("a refused write, and the target")
    assert lab.writes == []


async def test_each_caller_keeps_their_own_renewed_cookie(lab):
    await lab.record(*(("/v1/a", cookie(name)) for name in ("ada", "bob") * 3))

    async def rotate(request, writer):
        await request.read_body()
        lab.writes.append(old := secret_of(request))
        lab.backend.logins[f"{old}x"] = lab.backend.logins.pop(old)
        writer.write(json_reply({}, 200, [("Set-Cookie", f"hwlab_session={old}x")]))

    lab.backend.reply = rotate
    assert await lab.replay("--cookie-file usr_a=ada --cookie-file usr_b=bob") == ["same"] * 6
    assert lab.writes == ["ada", "bob", "adax", "bobx", "adaxx", "bobxx"]


@pytest.mark.parametrize("headers", [dict(cookie("ada")), {}], ids=["no login check", "sanitised"])
async def test_a_caller_of_unknown_role_is_sent_only_with_the_recorded_credential(lab, headers):
    save(lab.folder, entry("POST", ERASE, 403, headers=headers), entry("POST", "/v1/a", headers=headers))
    assert "whose role the capture does not show" in (await lab.replay("--cookie-file root"))[0]
    assert lab.writes == [("/v1/a", "root")]
    await lab.replay("--recorded-credentials")
    assert lab.writes == [(ERASE, "ada"), ("/v1/a", "ada")] * bool(headers)


REFUSED_BY_THE_BACKEND = {
    "its login": {"status": 401},
    "a redirect to sign in": {"status": 302, "response_headers": {"Location": "/user/login?next=/"}},
    "a busy board": {"status": 409},
    "its own rate limit": {"status": 429},
    "a failure": {"status": 502},
    "its own network rule": {"status": 403, "response_body": {"error": {"code": "ip_not_allowed"}}},
    "JSON-RPC": {"response_body": {"error": {"code": -32000, "data": {"code": "device_pod_busy"}}}},
}


async def test_what_the_backend_refused_for_the_moment_is_not_sent_even_as_the_same_caller(lab):
    same = {"headers": dict(key("REDACTED-00000001")), **gate_info(role="admin", actorId="usr_r")}
    save(lab.folder, *(entry("POST", ERASE, **each, **same) for each in REFUSED_BY_THE_BACKEND.values()))
    reasons = await lab.replay("--api-key-file root")
    assert lab.writes == []
    assert [reason.rpartition("; ")[2] for reason in reasons] == ["--policy checks it offline"] * 7


async def test_a_refusal_in_a_200_or_a_forms_redirect_counts(lab):
    user = {"headers": dict(key("REDACTED-00000001")), **gate_info(role="user")}
    form = {"request_body": "username=root&password=REDACTED", **gate_info()}
    save(
        lab.folder,
        entry("POST", ERASE, response_body={"error": {"code": -32000}}, **user),
        entry("POST", ERASE, response_body={"ok": False}, **user),
        entry("POST", "/auth/login", 303, response_headers={"Location": "/"}, **form),
        entry("POST", "/auth/login", response_body={"authenticated": False}, **form),
    )
    await lab.replay("--api-key-file root --password-file root")
    assert (lab.report["skipped"], lab.writes) == (4, [])


MAYBE_REFUSED = [
    {"response_body": {"data": None, "errors": [{"message": "Forbidden"}]}},
    {"response_body": [{"data": {}}, {"errors": [{"message": "Forbidden"}]}]},
    *({"response_body": {"status": status}} for status in ("error", "fail", "FAILED", 403)),
    *(
        {"status": status, "response_headers": {"Location": location}}
        for status, location in (
            (302, "/oauth2/start?rd=/x"),
            (302, "https://id.lab.test/realms/a/protocol/openid-connect/auth?client_id=x"),
            (307, "/auth/oidc/start"),
            (302, "/403"),
            (303, "/"),
        )
    ),
]


def by(role, actor):
    return {"headers": dict(key(f"REDACTED-{actor[-1] * 8}")), **gate_info(role=role, actorId=actor)}


@pytest.mark.parametrize("response", MAYBE_REFUSED, ids=str)
async def test_a_write_that_may_have_been_refused_needs_the_recorded_role(lab, response):
    save(lab.folder, entry("POST", ERASE, **response, **by("user", "usr_a")))
    assert "the login has the role admin" in (await lab.replay("--api-key-file root"))[0]
    assert lab.writes == []
    await lab.replay("--api-key-file ada")
    assert lab.writes == [(ERASE, "ada")]


async def test_a_200_with_no_errors_is_sent_with_any_login(lab):
    bodies = ({"data": {}, "errors": []}, {"status": "ok"}, {"status": 200}, {"status": {"failed": 0}})
    save(lab.folder, *(entry("POST", "/v1/a", response_body=each, **by("user", "usr_a")) for each in bodies))
    await lab.replay("--api-key-file root")
    assert lab.writes == [("/v1/a", "root")] * 4


async def test_a_redirected_write_may_have_run_so_later_refusals_depend_on_it(lab):
    save(
        lab.folder,
        entry("POST", "/v1/lease", 303, response_headers={"Location": "/"}, **by("user", "usr_b")),
        entry("POST", "/v1/boards/bobs", 404, **by("user", "usr_a")),
    )
    assert "may own what they created" in (await lab.replay("--api-key-file ada"))[1]
    assert lab.writes == [("/v1/lease", "ada")]
    assert "an earlier write that did not run" in (await lab.replay("--api-key-file usr_a=ada"))[1]
    assert lab.writes == []


async def test_a_sign_in_that_redirects_is_sent_and_its_cookie_sends_a_redirected_write(lab):
    issued = "hwlab_session=REDACTED-00000001"
    form = {"request_body": {"username": "ada", "password": "REDACTED"}, **gate_info()}
    user = {"headers": {"Cookie": issued}, **gate_info(role="user", actorId="usr_a")}
    save(
        lab.folder,
        entry("POST", "/auth/login", 303, response_headers={"Location": "/", "Set-Cookie": issued}, **form),
        entry("POST", "/v1/a", 303, response_headers={"Location": "/"}, **user),
    )
    await lab.replay("--password-file ada")
    assert lab.writes == [("/auth/login", ""), ("/v1/a", "ada")]
