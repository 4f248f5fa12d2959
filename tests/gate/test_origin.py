import pytest

from tests.wire import SIGNED_IN, ask

OURS = "http://lab.test:19666"
WRITES = {
    "not a browser": ({}, True),
    "our origin": ({"Origin": OURS}, True),
    "our origin, in another case": ({"Origin": OURS.upper()}, True),
    "the default port, spelled out": ({"Origin": "http://lab.test", "Host": "lab.test:80"}, True),
    "behind a proxy that ends TLS": ({"Origin": "https://lab.test", "Host": "lab.test"}, True),
    "another port": ({"Origin": "http://lab.test:19667"}, False),
    "no port": ({"Origin": "http://lab.test"}, False),
    "a longer name": ({"Origin": OURS + ".evil.test"}, False),
    "null": ({"Origin": "null"}, False),
    "null, whatever else is said": ({"Origin": "null", "Sec-Fetch-Site": "same-origin"}, False),
    "empty": ({"Origin": ""}, False),
    "the browser says same-origin": (
        {"Origin": "https://public.test", "Sec-Fetch-Site": "same-origin"},
        True,
    ),
    "the user's own doing": ({"Sec-Fetch-Site": "none"}, True),
    "the browser says same-site": ({"Origin": OURS, "Sec-Fetch-Site": "same-site"}, False),
    "the browser says cross-site": ({"Sec-Fetch-Site": "cross-site"}, False),
    "with a key": ({"Origin": "http://evil.test", "X-Api-Key": "ada"}, True),
    "with an empty key": ({"Origin": "http://evil.test", "X-Api-Key": ""}, False),
    "with a password that browsers add": (
        {"Origin": "http://evil.test", "Authorization": "Basic YQ=="},
        False,
    ),
}


@pytest.mark.parametrize("path", ["/v1/x", "/open/login"])
@pytest.mark.parametrize("headers,passes", WRITES.values(), ids=WRITES)
async def test_a_write_comes_from_our_own_origin(edge, backend, path, headers, passes):
    got = await ask(edge, "POST", path, [*SIGNED_IN, *headers.items()])
    assert got.status == 200 if passes else got.error == (403, "cross_origin")
    assert len(backend.seen) == passes


async def test_a_second_origin_cannot_hide_behind_ours(edge):
    origins = [("Origin", OURS), ("Origin", "http://evil.test")]
    assert (await ask(edge, "POST", "/open", origins)).error == (403, "cross_origin")


async def test_a_read_may_come_from_anywhere(edge):
    assert (await ask(edge, "GET", "/v1/x", [*SIGNED_IN, ("Sec-Fetch-Site", "cross-site")])).status == 200


async def test_the_public_origin_replaces_the_host(start_edge):
    edge = await start_edge(public_origin="HTTPS://Public.test:443/")
    origins = ["https://public.test", "http://public.test", OURS]
    assert [(await ask(edge, "POST", "/open", [("Origin", o)])).status for o in origins] == [200, 403, 403]
