"""The route keys and flags that put the edge in front of other applications, over real sockets."""

import pytest
from pydantic import ValidationError

from edge.logins.caller import Caller
from edge.logins.identify import Identified
from edge.server import Settings, StartError, start
from tests.policies.builders import route, text_of
from tests.wire import SIGNED_IN, STREAM_HEAD, Backend, Client, ask, raw_response, until

APP = "https://app.test"
FROM_APP = [("Origin", APP)]
NAVIGATION = [("Accept", "text/html,application/xhtml+xml,*/*;q=0.8")]
ROUTES = [
    route("GET,POST /open/{rest...}", "public"),
    route("GET,POST /v1/{rest...}"),
    route("GET /admin", roles=["admin", "ops"]),
    route("GET /app/open", "public", pass_login=False),
    route("GET /app/{rest...}", pass_login=False),
    route("GET,POST /office", networks=["10.0.0.0/8", "2001:db8::/32"]),
    route("GET,PUT /shared/{rest...}", origins=[APP], max_body="4B"),
    route("POST /callback", "public", origins="any"),
    route("GET /pub/{rest...}", "public", encoded_paths=True),
    route("/pub/secret/{rest...}", "deny"),
]


@pytest.fixture
def policy_file(tmp_path):
    (path := tmp_path / "policy.yaml").write_text(text_of(ROUTES))
    return path


def sent_from(address):
    return [("X-Forwarded-For", address)]


@pytest.mark.parametrize("address", ["10.2.3.4", "::ffff:10.2.3.4", "2001:db8::7"])
async def test_a_listed_network_is_let_in(start_edge, address):
    edge = await start_edge(trusted_proxy=["127.0.0.1"])
    assert (await ask(edge, "GET", "/office", SIGNED_IN + sent_from(address))).status == 200
    assert (await ask(edge, "GET", "/office", sent_from(address))).status == 401


async def test_another_network_is_refused_before_any_login_check(start_edge, backend):
    edge = await start_edge(sign_in_url="/")
    # The peer is no trusted proxy, so its claim does not count.
    reply = await ask(edge, "GET", "/office", SIGNED_IN + NAVIGATION + sent_from("10.2.3.4"))
    assert reply.error == (403, "network_denied")
    assert b"10.0.0.0" not in reply.body
    assert not backend.checks + backend.seen


async def test_the_edge_responds_to_the_preflight_of_a_listed_origin(edge, backend):
    asks = [("Access-Control-Request-Method", "PUT"), ("Access-Control-Request-Headers", "content-type")]
    reply = await ask(edge, "OPTIONS", "/shared/a", FROM_APP + asks)
    allowed = [
        reply.get(f"access-control-allow-{each}") for each in ("origin", "credentials", "methods", "headers")
    ]
    assert (reply.status, allowed) == (204, [APP, "true", "PUT", "content-type"])
    assert not backend.checks + backend.seen


@pytest.mark.parametrize(
    "origin,method,path",
    [
        ("https://other.test", "PUT", "/shared/a"),
        (APP, "DELETE", "/shared/a"),
        (APP, "POST", "/v1/a"),
        ("null", "PUT", "/shared/a"),
        (APP, "POST", "/callback"),
    ],
)
async def test_any_other_preflight_is_an_ordinary_request(edge, origin, method, path):
    reply = await ask(edge, "OPTIONS", path, [("Origin", origin), ("Access-Control-Request-Method", method)])
    assert reply.error == (405, "method_not_allowed")
    assert "access-control-allow-origin" not in reply.names


async def test_a_listed_origin_may_write_and_read_the_response(edge, backend):
    backend.reply = raw_response(
        headers=[("Access-Control-Allow-Origin", "*"), ("ETag", '"1"'), ("Set-Cookie", "a=b")]
    )
    reply = await ask(
        edge, "PUT", "/shared/a", [*SIGNED_IN, *FROM_APP, ("Sec-Fetch-Site", "cross-site")], b""
    )
    assert (reply.status, reply.all("access-control-allow-origin"), reply.all("vary")) == (
        200,
        [APP],
        ["Origin"],
    )
    assert "etag" in reply.get("access-control-expose-headers")
    assert "cookie" not in reply.get("access-control-expose-headers")


async def test_a_listed_origin_may_read_the_edges_own_errors(edge, backend):
    async def hang_up(request, writer):
        writer.close()

    backend.reply = hang_up
    replies = [
        await ask(edge, "PUT", "/shared/a", FROM_APP + login, body)
        for login, body in (([], b""), (SIGNED_IN, b"12345"), (SIGNED_IN, b""))
    ]
    assert [(each.status, each.get("access-control-allow-origin")) for each in replies] == [
        (401, APP),
        (413, APP),
        (502, APP),
    ]


async def test_another_origin_may_neither_write_nor_read(edge):
    other = [*SIGNED_IN, ("Origin", f"{APP}.other.test")]
    assert (await ask(edge, "PUT", "/shared/a", other, b"")).error == (403, "cross_origin")
    read = await ask(edge, "GET", "/shared/a", other)
    assert (read.status, read.get("access-control-allow-origin"), read.get("vary")) == (200, None, "Origin")


@pytest.mark.parametrize("origin", ["https://idp.test", "null"])
async def test_a_providers_form_may_post_to_a_public_callback(edge, origin):
    headers = [("Origin", origin), ("Sec-Fetch-Site", "cross-site")]
    reply = await ask(edge, "POST", "/callback", headers, b"code=1")
    assert (reply.status, reply.get("access-control-allow-origin")) == (200, None)
    assert (await ask(edge, "POST", "/open/a", headers, b"")).error == (403, "cross_origin")


@pytest.mark.parametrize(
    "path", ["/pub/@lab%2fdriver", "/pub/notes%3Bold.txt", "/pub/100%25fail.txt", "/pub/a;b=1"]
)
async def test_an_encoded_path_is_forwarded_unchanged_only_where_the_route_opts_in(edge, backend, path):
    assert (await ask(edge, "GET", path)).status == 200
    assert (await ask(edge, "GET", path.replace("pub", "open"))).error == (400, "ambiguous_path")
    assert [seen.target for seen in backend.seen] == [path]


@pytest.mark.parametrize("path", ["/app/open", "/app/closed"])
async def test_an_application_gets_its_own_credentials_and_never_the_labs(edge, backend, path):
    cookies = ("Cookie", "theme=dark; hwlab_session=ada; x=1 hwlab_session=ada")
    await ask(edge, "GET", path, [cookies, ("Authorization", "token own")])
    await ask(
        edge, "GET", path, [("Authorization", "Bearer ada"), ("X-Api-Key", "ada"), ("X_Api_Key", "ada")]
    )
    first, second = backend.seen
    assert (first.all("cookie"), first.all("authorization")) == (["theme=dark"], ["token own"])
    assert "ada" not in repr(second.headers)


@pytest.mark.parametrize("line", ["hwlab_session=bob; Path=/", "hwlab_session =; Max-Age=0"])
async def test_only_a_backend_that_is_trusted_with_the_login_may_set_it(
    start_edge, backend, policy_file, caplog, line
):
    routes = [
        route("GET /app", "public", backend="app"),
        route("GET /trusted", "public", backend="app", pass_login=True),
        route("GET /login", "public", pass_login=False),
    ]
    policy_file.write_text(text_of(routes))
    async with Backend() as app:
        edge = await start_edge(backend={"app": app.url})
        app.reply = backend.reply = raw_response(headers=[("Set-Cookie", line), ("Set-Cookie", "theme=dark")])
        cookies = [
            (await ask(edge, "GET", path)).all("set-cookie") for path in ("/app", "/trusted", "/login")
        ]
    assert cookies == [["theme=dark"], [line, "theme=dark"], [line, "theme=dark"]]
    assert "backend app set" in caplog.text and "bob" not in caplog.text


IDENTITY = ["X-WEBAUTH-USER=id", "Remote-Groups=roles"]
FORGED = [(name, "root") for name in ("x-webauth-user", "X_WEBAUTH_USER", "X.Webauth.User", "Remote_Groups")]


async def test_only_the_edge_sets_an_identity_header(start_edge, backend):
    edge = await start_edge(identity_header=IDENTITY)
    await ask(edge, "GET", "/v1/a", [*SIGNED_IN, *FORGED, ("Connection", "X-WEBAUTH-USER")])
    await ask(edge, "GET", "/open/a", SIGNED_IN + FORGED)
    protected, public = backend.seen
    assert (protected.all("x-webauth-user"), protected.all("remote-groups")) == (["usr_a"], ["user"])
    assert "root" not in repr(protected.headers + public.headers)
    assert "x-webauth-user" not in public.names


class Fixed:
    """A login check with one result."""

    def __init__(self, caller, set_cookies=()):
        self._caller, self._set_cookies = caller, set_cookies

    async def identify(self, presented, client):
        return Identified(self._caller, presented.cookies[0], self._set_cookies)

    def signed_in(self, cookie):
        pass


@pytest.fixture
def start_as(backend, policy_file, bundle):
    def start_one(identity, **more):
        settings = Settings(upstream=backend.url, port=0, policy=policy_file, static=bundle, **more)
        return start(settings, identity=identity)

    return start_one


async def test_a_caller_with_several_roles_passes_if_any_is_listed(start_as, backend):
    caller = Caller("张三", ("user", "ops", "a,admin", "b\r\nX: 1"))
    async with await start_as(Fixed(caller), identity_header=IDENTITY) as edge:
        assert (await ask(edge, "GET", "/admin", SIGNED_IN)).status == 200
    assert (backend.seen[0].get("x-webauth-user"), backend.seen[0].get("remote-groups")) == (
        "张三",
        "user,ops",
    )


@pytest.mark.parametrize("user", ["root ", "a\r\nRemote-Groups: admin", "root\0"])
async def test_an_id_that_would_arrive_as_another_is_refused(start_as, backend, user):
    async with await start_as(Fixed(Caller(user)), identity_header=IDENTITY) as edge:
        assert (await ask(edge, "GET", "/v1/a", SIGNED_IN)).error == (400, "bad_request")
    assert not backend.seen


async def test_a_renewed_cookie_reaches_the_client_with_any_response(start_as, backend):
    renewed = "hwlab_session=new; Path=/"
    backend.reply = raw_response(headers=[("Set-Cookie", "hwlab_session=; Max-Age=0")])
    async with await start_as(Fixed(Caller("a"), (renewed,))) as edge:
        forwarded, refused, page = [
            await ask(edge, "GET", path, SIGNED_IN) for path in ("/v1/a", "/admin", "/help")
        ]
    assert backend.seen[0].get("cookie") == "hwlab_session=new"
    # The backend's own line comes last, so signing out still works.
    assert forwarded.all("set-cookie") == [renewed, "hwlab_session=; Max-Age=0"]
    assert forwarded.get("cache-control") == "private"
    assert (refused.status, refused.get("set-cookie"), page.get("set-cookie")) == (403, renewed, renewed)


@pytest.mark.parametrize("headers", [NAVIGATION, [("Sec-Fetch-Mode", "navigate")]])
async def test_a_navigation_with_no_login_is_sent_to_sign_in(start_edge, headers):
    edge = await start_edge(sign_in_url="https://lab.test/in?next={return}&x=1")
    reply = await ask(edge, "GET", "/v1/a%20b?c=d&e=%E6%9D%BF", headers)
    assert (reply.status, reply.get("cache-control")) == (302, "no-store")
    assert (
        reply.get("location") == "https://lab.test/in?next=%2Fv1%2Fa%2520b%3Fc%3Dd%26e%3D%25E6%259D%25BF&x=1"
    )
    await until(lambda: edge.log)
    assert (edge.log[0]["status"], edge.log[0]["code"]) == (302, "unauthenticated")


NOT_REDIRECTED = {
    "a script": ("GET", "/v1/a", [("Accept", "*/*")], 401),
    "a script that asks for HTML": ("GET", "/v1/a", [*NAVIGATION, ("Sec-Fetch-Mode", "cors")], 401),
    "a form's post": ("POST", "/v1/a", NAVIGATION, 401),
    "the sign-in page itself": ("GET", "/v1/in", NAVIGATION, 401),
    "a missing role": ("GET", "/admin", NAVIGATION + SIGNED_IN, 403),
}


@pytest.mark.parametrize("method,path,headers,status", NOT_REDIRECTED.values(), ids=NOT_REDIRECTED)
async def test_other_refusals_are_not_redirected(start_edge, method, path, headers, status):
    edge = await start_edge(sign_in_url="/v1/in?next={return}")
    assert (await ask(edge, method, path, headers)).error[0] == status


@pytest.mark.parametrize("host,status", [("lab.test:80", 401), ("LAB.test", 401), ("lab.test:8888", 302)])
async def test_a_sign_in_page_that_needs_a_login_does_not_loop(start_edge, host, status):
    edge = await start_edge(sign_in_url="http://lab.test/v1/in?next={return}")
    assert (await ask(edge, "GET", "/v1/in", [*NAVIGATION, ("Host", host)])).status == status


SERVICE = {"session_path": "http://127.0.0.1:1/userinfo"}
ADVICE = [
    (ROUTES, {"sign_in_url": "/v1/in?next={return}"}, "nobody can open --sign-in-url"),
    (ROUTES, {"sign_in_url": "https://a.test/v1/in", "public_origin": "https://a.test"}, "nobody can open"),
    (ROUTES, {"sign_in_url": "https://b.test/v1/in", "public_origin": "https://a.test"}, None),
    (ROUTES, {"sign_in_url": "/open/in"}, None),
    (ROUTES[:2], SERVICE, "--upstream gets each user's login"),
    (ROUTES[:2], {}, None),
    (ROUTES, SERVICE, None),
]


@pytest.mark.parametrize("routes,settings,warning", ADVICE)
async def test_settings_that_do_not_fit_the_policy_draw_a_warning(
    start_edge, policy_file, caplog, routes, settings, warning
):
    policy_file.write_text(text_of(routes))
    await start_edge(**settings)
    warnings = [record.getMessage() for record in caplog.records if record.levelname == "WARNING"]
    assert [each[: len(warning or "")] for each in warnings] == ([warning] if warning else [])


async def test_a_query_that_is_too_long_to_come_back_to_is_left_out(start_edge):
    edge = await start_edge(sign_in_url="/?return={return}")
    assert (await ask(edge, "GET", "/v1/a?" + "&" * 2000, NAVIGATION)).get("location") == "/?return=%2Fv1%2Fa"


async def test_basic_gets_its_challenge_and_the_origin_check(start_edge, backend):
    backend.logins |= {"Basic YTpi": ("usr_a", "user"), "token t": ("usr_a", "user")}
    edge = await start_edge(key_scheme=["token", "Basic"])
    assert 'Basic realm="hwlab-cloud-web"' in (await ask(edge, "GET", "/v1/a")).all("www-authenticate")
    for from_a_browser in (("Sec-Fetch-Mode", "cors"), ("User-Agent", "Mozilla/5.0 (X11; Linux x86_64)")):
        in_a_page = await ask(edge, "GET", "/v1/a", [from_a_browser])
        assert in_a_page.all("www-authenticate") == ['Bearer realm="hwlab-cloud-web"']
    statuses = [
        (await ask(edge, "POST", "/v1/a", [("Authorization", key), *origin], b"")).status
        for key, origin in (("Basic YTpi", []), ("Basic YTpi", FROM_APP), ("token t", FROM_APP))
    ]
    assert statuses == [200, 403, 200]


async def test_a_redirect_of_the_backend_names_the_public_origin(start_edge, backend):
    edge = await start_edge(public_origin="https://lab.test")
    internal = backend.url.replace("http:", "https:")
    backend.reply = raw_response(
        status=307, headers=[("Location", f"{internal}/a/"), ("Content-Location", f"{internal}/b")]
    )
    reply = await ask(edge, "GET", "/open/a")
    assert (reply.get("location"), reply.get("content-location")) == (
        "https://lab.test/a/",
        "https://lab.test/b",
    )


async def test_a_policy_that_names_an_unknown_backend_is_not_served(start_edge, policy_file, caplog):
    edge = await start_edge()
    policy_file.write_text(text_of(ROUTES, backend="jupyter"))
    with pytest.raises(StartError, match=r"policy.yaml:2:1: there is no backend 'jupyter'; give --backend"):
        await start_edge()
    await until(lambda: "keeping the last good policy" in caplog.text)
    assert (await ask(edge, "GET", "/open/a")).status == 200


RELOADS = {
    "a network": {"networks": "10.0.0.0/8"},
    "an origin": {"origins": "https://b.test"},
    "a backend": {"backend": "app"},
    "the login": {"pass_login": False},
}


@pytest.mark.parametrize("edit", RELOADS.values(), ids=RELOADS)
async def test_a_reload_ends_a_stream_that_it_no_longer_allows(start_edge, backend, policy_file, edit):
    stream = route("GET /events", "public", origins=APP)
    policy_file.write_text(text_of([stream]))
    edge = await start_edge(backend={"app": backend.url})
    backend.reply = STREAM_HEAD
    async with Client(edge.port) as client:
        client.send("GET", "/events", FROM_APP)
        assert (await client.head()).status == 200
        policy_file.write_text(text_of([stream | edit]))
        assert await client.closed() == b""


SHADOWS = {
    "a network": ({"networks": "10.0.0.0/8"}, "GET", [], "refuse with network_denied"),
    "an origin": ({"origins": APP}, "POST", FROM_APP, "forward with CORS headers"),
    "a preflight": (
        {"origins": APP},
        "OPTIONS",
        [*FROM_APP, ("Access-Control-Request-Method", "POST")],
        "serve its own preflight",
    ),
    "a backend": ({"backend": "later"}, "GET", [], "forward to later"),
    "the login": ({"pass_login": False}, "GET", [], "forward with no login"),
    "the host": ({"keep_host": True}, "GET", [], "forward with the public Host"),
    "an upgrade": (
        {"websocket": True},
        "GET",
        [("Connection", "Upgrade"), ("Upgrade", "websocket")],
        "tunnel",
    ),
}


@pytest.mark.parametrize("edit,method,headers,outcome", SHADOWS.values(), ids=SHADOWS)
async def test_the_shadow_policy_sees_the_keys(start_edge, tmp_path, caplog, edit, method, headers, outcome):
    (shadow := tmp_path / "shadow.yaml").write_text(text_of([ROUTES[0] | edit, *ROUTES[1:]]))
    edge = await start_edge(shadow_policy=shadow)
    await ask(edge, "GET", "/shared/a", SIGNED_IN + FROM_APP)
    assert "disagrees" not in caplog.text
    await ask(edge, method, "/open/a", headers)
    assert f"it would {outcome}" in caplog.text


BAD_SETTINGS = [
    ("backend", ["http://user:secret@host"], "needs a name and an equals sign"),
    ("backend", ["a=http://user:secret@host"], "no path, query or password"),
    ("backend", ["a=http://h/jupyter"], "no path"),
    ("backend", ["a=http://h", "a=http://i"], "a is given twice"),
    ("backend", ["upstream=http://h"], "the name of --upstream"),
    ("identity_header", ["X-User=name"], "id or roles"),
    ("identity_header", ["X User=id"], "a header's name"),
    ("identity_header", ["X_Forwarded_For=id"], "another meaning"),
    ("identity_header", ["X-User=id", "x_user=roles"], "given twice"),
    ("sign_in_url", "login", "a path or a URL"),
    ("sign_in_url", "//other.test", "a path or a URL"),
    ("sign_in_url", "/in?next={next}", "the only placeholder"),
    ("sign_in_url", "/in\r\nX: 1", "ASCII"),
]


@pytest.mark.parametrize("name,value,cause", BAD_SETTINGS)
def test_a_bad_setting_names_its_cause_and_no_secret(name, value, cause):
    with pytest.raises(ValidationError, match=cause) as caught:
        Settings(upstream="http://backend", **{name: value})
    assert "secret" not in str(caught.value)
