import gzip

import brotli
import pytest

from edge import __version__
from edge.pages import folder
from edge.server import StartError
from tests.edges import PAGE
from tests.wire import Client, ask

SCRIPT = "/assets/main-K3QZ7ABD.js"


@pytest.mark.parametrize("path", ["/", "/index.html", "/sessions/ses_1?x=a.js", "/%E4%BC%9A", "/assets/"])
async def test_any_page_url_serves_the_workbench(edge, backend, path):
    response = await ask(edge, "GET", path)
    assert (response.status, response.body.decode(), response.get("cache-control")) == (200, PAGE, "no-cache")
    assert response.get("content-type") == "text/html; charset=utf-8"
    assert "default-src 'none'" in response.get("content-security-policy")
    assert "unsafe" not in response.get("content-security-policy")
    assert {"x-content-type-options", "x-frame-options", "referrer-policy"} <= response.names
    assert "strict-transport-security" not in response.names
    assert not backend.seen


async def test_a_file_of_an_earlier_deploy_is_a_404_that_is_not_cached(edge):
    assert (await ask(edge, "GET", "/assets/main-OLDHASH2.js")).error == (404, "route_not_found")


FILES = {
    "main-K3QZ7ABE.css": "text/css; charset=utf-8",
    "chunk.3fa9c01b.mjs": "text/javascript; charset=utf-8",
    "index-Bx7k_q2Z.woff2": "font/woff2",
    "app-settings.js": "text/javascript; charset=utf-8",
    "env-Prod2026.js": "text/javascript; charset=utf-8",
    "board-nRF52840.png": "image/png",
    "logo-20261225.PNG": "image/png",
    "图标.svg": "image/svg+xml",
    "legacy.cjs": "text/javascript; charset=utf-8",
    "beep.m4a": "audio/mp4",
    "page.xhtml": "application/xhtml+xml",
    "clip.ogv": "video/ogg",
    "board.glb": "model/gltf-binary",
    "sdk.tar.gz": "application/gzip",
    "firmware.hex": "application/octet-stream",
    "html": "application/octet-stream",
}


async def test_files_have_their_content_type_and_no_name_makes_one_immutable(start_edge, bundle):
    for name in FILES:
        (bundle / name).write_text(name, "utf-8")
    edge = await start_edge()
    for name, media_type in FILES.items():
        response = await ask(edge, "GET", "/%" + name.encode().hex("%"))
        assert (response.body.decode(), response.get("content-type")) == (name, media_type)
        assert response.get("cache-control") == "no-cache"


@pytest.mark.parametrize(
    "accepts,coding", [("gzip, br", "br"), ("GZIP, deflate", "gzip"), ("br;q=0, *", "gzip"), ("zstd", None)]
)
async def test_each_encoding_has_its_own_etag(edge, bundle, accepts, coding):
    accept_encoding = [("Accept-Encoding", accepts)]
    async with Client(edge.port) as client:
        response = await client.ask("GET", SCRIPT, accept_encoding)
        decompress = {"br": brotli.decompress, "gzip": gzip.decompress, None: bytes}[
            response.get("content-encoding")
        ]
        assert (response.get("content-encoding"), decompress(response.body)) == (
            coding,
            (bundle / SCRIPT[1:]).read_bytes(),
        )
        if_none_match = [("If-None-Match", f'"other", W/{response.get("etag")}')]
        again = await client.ask("GET", SCRIPT, accept_encoding + if_none_match)
        assert (again.status, again.get("etag"), again.get("vary")) == (
            304,
            response.get("etag"),
            "Accept-Encoding",
        )
        assert (await client.ask("HEAD", SCRIPT, accept_encoding)).get("content-length") == str(
            len(response.body)
        )
        assert (await client.ask("GET", SCRIPT, if_none_match)).status == (200 if coding else 304)


@pytest.mark.parametrize(
    "path",
    [
        "/../policy.yaml",
        "/%2e%2e/policy.yaml",
        "/assets/..%2F..%2Fpolicy.yaml",
        "/%252e%252e/x",
        "/..%5Cx",
        "/a%00",
    ],
)
async def test_path_traversal_out_of_the_bundle_is_refused(edge, path):
    assert (await ask(edge, "GET", path)).error == (403, "path_traversal")


async def test_hidden_files_and_symlinks_out_of_the_bundle_are_not_served(start_edge, bundle, policy_file):
    (bundle / ".env.local").write_text("secret")
    (bundle / "outside.yaml").symlink_to(policy_file)
    (bundle / "inside.js").symlink_to(bundle / SCRIPT[1:])
    edge = await start_edge()
    paths = ("/.env.local", "/outside.yaml", "/inside.js")
    assert [(await ask(edge, "GET", path)).status for path in paths] == [404, 404, 200]


async def test_a_bundle_over_the_size_limit_is_refused(start_edge, monkeypatch):
    monkeypatch.setattr(folder, "MAX_BYTES", 100)
    with pytest.raises(StartError, match="has more than"):
        await start_edge()


@pytest.mark.parametrize("path", ["/", SCRIPT, "/health", "/help"])
async def test_pages_allow_only_get_and_head(edge, path):
    response = await ask(edge, "POST", path, body=b"x")
    assert (response.error, response.get("allow")) == ((405, "method_not_allowed"), "GET, HEAD")


async def test_health_identifies_the_deployment_without_calling_the_backend(
    start_edge, backend, bundle, policy_file
):
    one = await start_edge(revision="abc123", environment="v02")
    (bundle / "index.html").write_text("another page")
    policy_file.with_name("other.yaml").write_text(policy_file.read_text() + "# another\n")
    two = await start_edge(policy=policy_file.with_name("other.yaml"))
    first, second = (await ask(one, "GET", "/health/live")).json, (await ask(two, "GET", "/health")).json
    assert [first[key] for key in ("serviceId", "version", "revision", "environment")] == [
        "hwlab-cloud-web",
        __version__,
        "abc123",
        "v02",
    ]
    assert first["policy"]["digest"] != second["policy"]["digest"]
    assert first["bundle"]["digest"] != second["bundle"]["digest"]
    assert not backend.seen + backend.checks


async def test_help_shows_the_policy_and_escapes_its_text_in_html(start_edge, policy_file):
    route = '  - {id: extra, methods: PUT, path: /x, access: public, description: "<script>设备</script>"}\n'
    policy_file.write_text(policy_file.read_text() + route, "utf-8")
    edge = await start_edge()
    summary = (await ask(edge, "GET", "/help", [("Cookie", "hwlab_session=root")])).json
    routes = {route["id"]: route for route in summary["routes"]}
    assert (routes["admin"]["roles"], routes["scarce"]["rateLimit"]) == (["admin"], "3/minute")
    page = (await ask(edge, "GET", "/help", [("Accept", "text/html,*/*")])).body.decode()
    assert "&lt;script&gt;设备" in page
    assert "<script>" not in page
