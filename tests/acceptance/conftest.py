import pytest

from tests.client.cli_and_tunnel import Cli, Tunnel
from tests.rig import Demo, dialect_flags


@pytest.fixture(scope="module", params=[None, "june", "july"], ids=lambda name: name or "own")
def dialect(request):
    """None is the built-in backend's own dialect. The others have only the routes that were recorded."""
    return request.param


@pytest.fixture(scope="module")
def demo(tmp_path_factory, dialect):
    with Demo(tmp_path_factory.mktemp("demo"), "--pace", "0.02", *dialect_flags(dialect)) as running:
        yield running


@pytest.fixture
def tunnel(demo):
    with Tunnel(demo.port) as running:
        yield running


@pytest.fixture
def cli(demo, tunnel, tmp_path):
    """The CLI with the engineer's API key, connected through a tunnel that records the requests."""
    return Cli(tmp_path, tunnel.url, demo.users[1].api_key)


@pytest.fixture
def session_id(cli):
    return cli.ok("agent session create")["sessionId"]
