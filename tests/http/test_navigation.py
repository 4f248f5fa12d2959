import pytest
from multidict import CIMultiDict

from edge.http.messages import Request
from edge.http.navigation import is_navigation

HTML = ("Accept", "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8")
CASES = {
    "a navigation": ("GET", [("Sec-Fetch-Mode", "navigate")], True),
    "a script that fetches HTML": ("GET", [("Sec-Fetch-Mode", "cors"), HTML], False),
    "a form's post": ("POST", [("Sec-Fetch-Mode", "navigate"), HTML], False),
    "plain HTTP: a navigation": ("GET", [HTML], True),
    "plain HTTP: HEAD": ("HEAD", [HTML], True),
    "plain HTTP: a script": ("GET", [("Accept", "*/*")], False),
    "plain HTTP: a picture": ("GET", [("Accept", "image/avif,image/*,*/*;q=0.8")], False),
    "any case, on any line": ("GET", [("Accept", "a/b"), ("accept", "c/d, Text/HTML ;q=0.5")], True),
    "HTML is refused": ("GET", [("Accept", "text/html;level=1; q=0.0, */*")], False),
    "another type with the same start": ("GET", [("Accept", "text/html-fragment")], False),
    "no headers": ("GET", [], False),
}


@pytest.mark.parametrize("method,headers,want", CASES.values(), ids=CASES)
def test_a_navigation_is_recognised(method, headers, want):
    assert is_navigation(Request(method, "/", CIMultiDict(headers), "127.0.0.1")) is want
