import pytest

from edge.http.origins import InvalidUrl, parse_base_url, parse_origin, parse_url

ORIGINS = {
    " HTTP://Lab.Test:80/ ": ("http://lab.test", "lab.test", 80),
    "https://lab.test:80": ("https://lab.test:80", "lab.test", 80),
    "https://[::1]:443//": ("https://[::1]", "::1", 443),
}


@pytest.mark.parametrize("text,want", ORIGINS.items())
def test_an_origin_has_one_spelling(text, want):
    url = parse_origin(text)
    assert (url.origin, url.host, url.port) == want


@pytest.mark.parametrize("parse", [parse_origin, parse_base_url])
@pytest.mark.parametrize(
    "rest", ["", "a:0", "a:x", "a:70000", "a b", "[", "a..b", "a?hunter2", "a#hunter2", "u:hunter2@a", "@a"]
)
def test_a_url_that_cannot_work_is_refused_and_not_quoted(parse, rest):
    with pytest.raises(InvalidUrl) as caught:
        parse(f"http://{rest}")
    assert "hunter2" not in str(caught.value)


def test_only_a_base_url_may_have_a_path():
    assert parse_base_url("http://a/edge/").path == "/edge/"
    with pytest.raises(InvalidUrl, match="no path"):
        parse_origin("http://a/edge/")


@pytest.mark.parametrize("host", ["${HOST}", "<host>", "a,b:1", "[::1]x", "[v1.x]", "实验室.test"])
def test_the_host_in_a_setting_of_the_edge_is_checked_as_it_was_typed(host):
    with pytest.raises(InvalidUrl):
        parse_url(f"redis://:secret@{host}/0", ("redis",))
    with pytest.raises(InvalidUrl):
        parse_origin(f"http://{host}")


def test_a_base_url_may_have_a_host_in_chinese():
    assert parse_base_url("http://实验室.test:8080").origin == "http://xn--qbtm5249b.test:8080"
