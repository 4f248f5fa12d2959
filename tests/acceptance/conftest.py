import pytest

from tests.client.lab import Cli, Tunnel
from tests.rig import Demo


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    with Demo(tmp_path_factory.mktemp("demo"), "--pace", "0.02") as running:
        yield running


@pytest.fixture
def tunnel(demo):
    with Tunnel(demo.port) as running:
        yield running


@pytest.fixture
def cli(demo, tunnel, tmp_path):
    """The engineer's CLI, through a tunnel that records what it carries."""
    return Cli(tmp_path, tunnel.url, demo.users[1].api_key)


@pytest.fixture
def session_id(cli):
    return cli.ok("agent session create")["sessionId"]
