import pytest

from tests.wire import SIGNED_IN, ask

OUR_ORIGIN = "http://lab.test:19666"
WRITES = {
    "not a browser": ({}, True),
    "our origin": ({"Origin": OUR_ORIGIN}, True),
    "our origin, in another case": ({"Origin": OUR_ORIGIN.upper()}, True),
    "the default port, spelled out": ({"Origin": "http://lab.test", "Host": "lab.test:80"}, True),
    "behind a proxy that terminates TLS": ({"Origin": "https://lab.test", "Host": "lab.test"}, True),
    "another port": ({"Origin": "http://lab.test:19667"}, False),
    "no port": ({"Origin": "http://lab.test"}, False),
    "a longer name": ({"Origin": OUR_ORIGIN + ".evil.test"}, False),
    "null": ({"Origin": "null"}, False),
    "null, from our own page with no-referrer": ({"Origin": "null", "Sec-Fetch-Site": "same-origin"}, True),
    "null, from a sandboxed page": ({"Origin": "null", "Sec-Fetch-Site": "cross-site"}, False),
    "null, with Sec-Fetch-Site none": ({"Origin": "null", "Sec-Fetch-Site": "none"}, False),
    "empty": ({"Origin": ""}, False),
    "Sec-Fetch-Site same-origin": (
        {"Origin": "https://public.test", "Sec-Fetch-Site": "same-origin"},
        True,
    ),
    "Sec-Fetch-Site none (user-initiated)": ({"Sec-Fetch-Site": "none"}, True),
    "Sec-Fetch-Site same-site": ({"Origin": OUR_ORIGIN, "Sec-Fetch-Site": "same-site"}, False),
    "Sec-Fetch-Site cross-site": ({"Sec-Fetch-Site": "cross-site"}, False),
    "with a key": ({"Origin": "http://evil.test", "X-Api-Key": "ada"}, True),
    "with an empty key": ({"Origin": "http://evil.test", "X-Api-Key": ""}, False),
    "with Basic credentials, which browsers add automatically": (
        {"Origin": "http://evil.test", "Authorization": "Basic YQ=="},
        False,
    ),
}


@pytest.mark.parametrize("path", ["/v1/x", "/open/login"])
@pytest.mark.parametrize("headers,allowed", WRITES.values(), ids=WRITES)
async def test_a_cross_origin_write_is_refused_unless_it_has_an_api_key(
    edge, backend, path, headers, allowed
):
    response = await ask(edge, "POST", path, [*SIGNED_IN, *headers.items()])
    assert response.status == 200 if allowed else response.error == (403, "cross_origin")
    assert len(backend.seen) == allowed


async def test_a_foreign_origin_header_after_ours_is_refused(edge):
    origins = [("Origin", OUR_ORIGIN), ("Origin", "http://evil.test")]
    assert (await ask(edge, "POST", "/open", origins)).error == (403, "cross_origin")


async def test_a_cross_site_get_is_allowed(edge):
    assert (await ask(edge, "GET", "/v1/x", [*SIGNED_IN, ("Sec-Fetch-Site", "cross-site")])).status == 200


async def test_origin_is_compared_with_the_public_origin_instead_of_the_host_header(start_edge):
    edge = await start_edge(public_origin="HTTPS://Public.test:443/")
    origins = ["https://public.test", "http://public.test", OUR_ORIGIN]
    assert [(await ask(edge, "POST", "/open", [("Origin", o)])).status for o in origins] == [200, 403, 403]
