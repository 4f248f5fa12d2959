"""How a real mitmproxy's options become the gate's settings."""

from tests.logins.test_tokens import SECRET, token
from tests.mitm.carriers import Mitmdump
from tests.wire import ask


async def test_an_empty_audience_is_no_audience(backend, policy_file, tmp_path):
    (secret := tmp_path / "secret").write_text(SECRET)
    with Mitmdump(backend.url, tmp_path, policy=policy_file, jwt_secret_file=secret, jwt_audience="") as edge:
        response = await ask(edge, "GET", "/v1/admin", [("Cookie", f"hwlab_session={token()}")])
    assert response.status == 200
