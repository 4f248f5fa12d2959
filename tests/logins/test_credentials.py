import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge.logins.credentials import Credential, PresentedCredentials, issued_cookie

FRAGMENTS = [
    "hwlab_session",
    "HWLAB_session",
    "hwlab_session=",
    "=",
    ";",
    "; ",
    " ",
    "\t",
    ",",
    '"',
    "a",
    "b",
    "\udcff",
]


@settings(max_examples=500)
@given(st.lists(st.lists(st.sampled_from(FRAGMENTS), max_size=14).map("".join), max_size=3))
def test_no_cookie_parser_can_find_a_login_cookie_other_than_the_checked_one(lines):
    presented = PresentedCredentials(("Cookie", line) for line in lines)
    for checked in [None] if presented.problem() else [None, *presented.cookies]:
        line = dict(presented.only(checked)).get("Cookie", "")
        assert PresentedCredentials([("Cookie", line)]).cookies == ([checked] if checked else [])
        others = [pair for pair in line.split("; ") if not checked or pair != checked.as_header()[1]]
        assert not re.search(r'(?i)(^|[;,"\s])hwlab_session\s*=', ";".join(others))


def test_a_credential_does_not_print_its_secret():
    assert "hunter" not in f"{Credential('Cookie', 'hunter')} {[Credential('X-Api-Key', 'hunter')]}"


@pytest.mark.parametrize("count,refused", [(8, False), (9, True)])
def test_at_most_eight_login_cookies_are_accepted(count, refused):
    line = "; ".join(f"hwlab_session={number}" for number in range(count))
    assert bool(PresentedCredentials([("Cookie", line)]).problem()) == refused


@pytest.mark.parametrize(
    "line,secret",
    [(" hwlab_session = a ; Path=/", "a"), ("hwlab_session= ; Max-Age=0", None), ("theme=a", None)],
)
def test_only_a_login_cookie_with_a_value_counts_as_issued(line, secret):
    assert issued_cookie(line) == (secret and Credential("Cookie", secret))
