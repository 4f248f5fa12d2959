"""The login settings, as options of a real mitmproxy."""

from tests.logins.test_tokens import SECRET, bearer_status, token
from tests.mitm.carriers import Command, Mitmdump


async def test_the_command_passes_on_switches_lists_and_expressions(backend, policy_file, tmp_path):
    (secret := tmp_path / "secret").write_text(SECRET)
    command = Command(backend.url, tmp_path, policy=policy_file, jwt_secret_file=secret)
    command.arguments += ["--jwt-bearer", "--jwt-audience=web", "--jwt-audience=cli"]
    command.arguments += ["--jwt-roles-from", "level == `9` && 'admin'"]
    with command as edge:
        tokens = [token(aud="web", level=9), token(aud="cli", level=1), token(aud="x", level=9)]
        assert [await bearer_status(edge, each) for each in tokens] == [200, 403, 401]


async def test_config_yaml_may_give_one_audience_as_a_string(backend, policy_file, tmp_path):
    (secret := tmp_path / "secret").write_text(SECRET)
    (tmp_path / "mitmproxy").mkdir()
    (tmp_path / "mitmproxy/config.yaml").write_text("hwlab_jwt_audience: the web\nhwlab_jwt_bearer: true\n")
    (folder := tmp_path / "run").mkdir()
    with Mitmdump(backend.url, folder, policy=policy_file, jwt_secret_file=secret) as edge:
        assert [await bearer_status(edge, token(aud=aud)) for aud in ("the web", "web")] == [200, 401]
