"""How the gate handles untrusted text: request paths in the log, and URLs in `Location` headers."""

import pytest

from edge.gate.locations import public_url
from edge.gate.printable import printable_path

PATHS = {
    "/a?token=b": "/a",
    "/a#token=b": "/a",
    "/a\x1b[2J": "/a%1B%5B2J",
    "/会": "/%E4%BC%9A",
    "/\udcff": "/%FF",
    "/keys/hwl_live_secret/revoke": "/keys/hwl_live_.../revoke",
}


@pytest.mark.parametrize("target,want", PATHS.items(), ids=list(PATHS.values()))
def test_a_logged_path_has_no_secret_and_no_control_character(target, want):
    assert printable_path(target) == want


@pytest.mark.parametrize("rest", ["//other.test", "/\\other.test"])
def test_a_location_without_a_public_origin_never_names_another_site(rest):
    assert public_url(f"http://api{rest}", "http://api", "", False) == "/other.test"


LOCATIONS = {
    "the backend's own scheme": ("http://api:8000/a?b", False, "https://lab.test/a?b"),
    "the forwarded scheme with the backend's host": ("https://api:8000/a/", False, "https://lab.test/a/"),
    "no scheme": ("//API:8000/a", False, "https://lab.test/a"),
    "a Refresh header": ("0; URL='https://api:8000/a'", False, "0; URL='https://lab.test/a'"),
    "another port": ("https://api/a", False, None),
    "a longer host": ("http://api:8000.other.test/", False, None),
    "the address in a query": ("https://idp.test/?to=http://api:8000/", False, None),
    "a path": ("/a", False, None),
    "a kept host with the backend's scheme": ("http://lab.test/a", True, "https://lab.test/a"),
    "another port of a kept host": ("http://lab.test:81/a", True, None),
    "the public host, when it was not sent": ("http://lab.test/a", False, None),
}


@pytest.mark.parametrize("written,kept_host,want", LOCATIONS.values(), ids=LOCATIONS)
def test_only_the_backends_own_address_becomes_the_public_origin(written, kept_host, want):
    assert public_url(written, "http://api:8000", "https://lab.test", kept_host) == (want or written)


def test_a_kept_host_is_never_moved_from_https_to_http():
    assert public_url("https://lab.test/a", "http://api", "http://lab.test", True) == "https://lab.test/a"
