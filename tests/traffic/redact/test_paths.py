import pytest

from edge.traffic.redact.paths import reported_path

RANDOM = "Zk3vQ9xW7pLm2RtY8bNc4HdF"


@pytest.mark.parametrize(
    ("target", "want"),
    [
        ("/cart;jsessionid=0A1B2C/items?token=a", "/cart;jsessionid=.../items"),
        ("/password-reset/swordfish/done", "/password-reset/.../done"),
        (f"/bot123456:{RANDOM}/send", "/.../send"),
        ("/a/eyJhbGciOiJub25lIn0.e30a.", "/a/..."),
        ("/a/" + "AKIA" + "QRSTUVWXYZ234567", "/a/..."),
    ],
)
def test_a_secret_in_a_path_is_hidden(target, want):
    assert reported_path(target) == want


@pytest.mark.parametrize(
    "target",
    [
        "/v1/traces/trc_01HX9Z2K7Q8R3T4V5W6X7Y8Z9A/events",
        "/v1/boards/123e4567-e89b-12d3-a456-426614174000/reset",
        "/repo/commit/" + "a1" * 20,
        "/api/getAllTheBoardSettings",
    ],
)
def test_an_id_stays(target):
    assert reported_path(target) == target
