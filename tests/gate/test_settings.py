import pytest
from pydantic import ValidationError

from edge.gate.build import open_gate
from edge.gate.settings import GateSettings, StartError

UPSTREAM = {"upstream": "http://127.0.0.1:9"}
REFUSED = [
    *({"upstream": text} for text in ("ftp://a", "http://a:0", "http://a:x", "http://a b", "http://[")),
    *({"upstream": f"http://{text}"} for text in ("a/api", "a?b", "a#b", "user@a")),
    *({"session_path": text} for text in ("auth", "/a b", "/会话", "/a\r\nb")),
    {"trusted_proxy": ["frp"]},
    {"jwt_issuer": "lab"},
    {"jwt_audience": "web"},
    {"jwt_secret_file": "secret", "jwks_url": "http://a"},
]


@pytest.mark.parametrize("given", REFUSED, ids=str)
def test_an_invalid_setting_is_refused(given):
    with pytest.raises(ValidationError):
        GateSettings(**UPSTREAM | given)


def test_the_upstream_url_and_trusted_networks_are_normalized():
    settings = GateSettings(
        upstream=" HTTP://Cloud-API:80/ ", trusted_proxy=["10.1.2.3/8", "::ffff:192.0.2.0/120", "fd00::/8"]
    )
    assert settings.upstream == "http://cloud-api"
    assert list(map(str, settings.trusted_proxy)) == ["10.0.0.0/8", "192.0.2.0/24", "fd00::/8"]


@pytest.mark.parametrize("keys", [{"jwt_secret_file": "secret"}, {"jwks_url": "http://a"}])
def test_an_issuer_is_accepted_with_a_secret_file_or_a_jwks_url(keys):
    assert GateSettings(**UPSTREAM, **keys, jwt_issuer="lab").jwt_issuer == "lab"


async def open_with_secret(path, secret):
    path.write_bytes(secret)
    async with open_gate(GateSettings(**UPSTREAM, jwt_secret_file=path)) as gate:
        return gate


@pytest.mark.parametrize("secret", [b"s" * 32, b"s" * 4096, b"\0s" * 20, b"\xff\xfe" + b"s" * 40], ids=len)
async def test_a_secret_may_be_any_bytes_within_its_limits(tmp_path, secret):
    assert await open_with_secret(tmp_path / "secret", secret)


@pytest.mark.parametrize(
    "secret,cause",
    [(b"s" * 31, "too short"), (b"s" * 4097, "too long"), (b"\n-----BEGIN " + b"s" * 40, "holds a key")],
    ids=["short", "long", "a key after a blank line"],
)
async def test_an_invalid_secret_is_a_startup_error(tmp_path, secret, cause):
    with pytest.raises(StartError, match=cause):
        await open_with_secret(tmp_path / "secret", secret)
