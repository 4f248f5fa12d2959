"""How the gate handles untrusted text: request paths in the log, and URLs in `Location` headers."""

import pytest

from edge.gate.headers import public_location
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
    assert public_location(f"http://api{rest}", "http://api", "") == "/other.test"


def test_a_location_with_another_scheme_is_not_rewritten():
    assert public_location("https://api/a", "http://api", "http://lab.test") == "https://api/a"
