"""Paths that name no file: deep links, missing files and folders."""

import pytest

from tests.edges import PAGE
from tests.wire import ask

PLAIN_HTTP = [("Accept", "text/html,application/xhtml+xml,image/webp,*/*;q=0.8")]
SECURE = [*PLAIN_HTTP, ("Sec-Fetch-Mode", "navigate"), ("Sec-Fetch-Dest", "document")]
ANYTHING = [("Accept", "*/*")]
LINKS = ["/users/jane.doe", "/releases/1.4.2", "/jane.doe", "/packages/chart.js", "/old.html", "/assets/v1.2"]


@pytest.mark.parametrize("headers", [PLAIN_HTTP, SECURE], ids=["plain", "secure"])
@pytest.mark.parametrize("path", LINKS)
async def test_a_navigation_gets_the_page(edge, path, headers):
    response = await ask(edge, "GET", path, headers)
    assert (response.status, response.body.decode(), response.get("cache-control")) == (200, PAGE, "no-cache")
    again = await ask(edge, "GET", path, [*headers, ("If-None-Match", response.get("etag"))])
    assert again.status == 304
    vary = ["Accept, Accept-Encoding, Sec-Fetch-Dest, Sec-Fetch-Mode"]
    assert response.all("vary") == again.all("vary") == vary
    cached = [*ANYTHING, ("If-None-Match", response.get("etag"))]
    assert (await ask(edge, "GET", path, cached)).error == (404, "route_not_found")


@pytest.mark.parametrize("path", ["/boards;sort=name", "/boards;v=1.2/7", "/tree/fix%2Fuart", "/at/100%25"])
async def test_a_navigation_with_a_semicolon_or_an_escape_gets_the_page(edge, path):
    response = await ask(edge, "GET", path, PLAIN_HTTP)
    assert (response.status, response.body.decode()) == (200, PAGE)


@pytest.mark.parametrize("path", ["/gone.js;v=2", "/assets%2Fmain-K3QZ7ABD.js"])
async def test_a_script_with_a_semicolon_or_an_escape_is_missing(edge, path):
    assert (await ask(edge, "GET", path, ANYTHING)).error == (404, "route_not_found")


MISSING = {
    "an old script in the address bar": ("/assets/old-hash.js", SECURE),
    "the same, further down": ("/assets/v1/old-hash.js", PLAIN_HTTP),
    "a picture in the address bar": ("/logo.png", PLAIN_HTTP),
    "a script that fetches HTML": ("/parts/menu.html", [*PLAIN_HTTP, ("Sec-Fetch-Mode", "cors")]),
    "a script with no extension": ("/chunk", [("Sec-Fetch-Mode", "cors"), ("Sec-Fetch-Dest", "script")]),
    "a picture with no extension": ("/avatars/7", [("Accept", "image/avif,image/*,*/*;q=0.8")]),
    "a style sheet with no extension": ("/theme", [("Accept", "text/css,*/*;q=0.1")]),
}


@pytest.mark.parametrize("path,headers", MISSING.values(), ids=MISSING)
async def test_a_missing_file_is_a_404_that_is_not_cached(edge, path, headers):
    assert (await ask(edge, "GET", path, headers)).error == (404, "route_not_found")


async def test_a_script_may_fetch_a_page(edge):
    response = await ask(edge, "GET", "/boards/7", [("Sec-Fetch-Mode", "cors"), ("Sec-Fetch-Dest", "empty")])
    assert response.body.decode() == PAGE


REDIRECTS = {
    "/guide": "/guide/",
    "/guide?a=%2F+b&next=//other.test/?": "/guide/?a=%2F+b&next=//other.test/?",
    "/%67uide": "/guide/",
    "/guide/%E4%BC%9A%20%3F%23": "/guide/%E4%BC%9A%20%3F%23/",
    "/https:/other.test": "/https:/other.test/",
}


@pytest.fixture
async def site(start_edge, bundle):
    for name in ("guide", "guide/会 ?#", "https:/other.test"):
        (bundle / name).mkdir(parents=True)
        (bundle / name / "index.html").write_text("a guide")
    return await start_edge()


@pytest.mark.parametrize("target,location", REDIRECTS.items())
async def test_a_folder_redirects_to_its_slash(site, target, location):
    response = await ask(site, "GET", target, [("X-Forwarded-Host", "other.test")])
    assert (response.status, response.get("location")) == (301, location)
    assert response.get("cache-control") == "no-cache"
    assert (await ask(site, "GET", location)).body == b"a guide"


@pytest.mark.parametrize("target", ["//guide", "//other.test/../guide", "/%2Fguide", "/\\guide", "/assets"])
async def test_no_other_path_redirects(site, target):
    assert (await ask(site, "GET", target)).get("location") is None
