"""The table gives the same results through `serve`, the mitmproxy addon, and `authz` behind each proxy."""

import pytest

from tests.authz.proxies import COMMANDS, Authz, front_proxy
from tests.authz.table import table_flags, wrong_rows
from tests.rig import Process


@pytest.mark.parametrize("command", ["serve", "mitm"])
async def test_a_carrier_that_forwards_by_itself(command, backend, tmp_path):
    with Process(command, "--upstream", backend.url, *table_flags(tmp_path)) as edge:
        assert await wrong_rows(edge.port, backend) == {}


@pytest.mark.system
@pytest.mark.parametrize("name", COMMANDS)
async def test_authz_behind_a_real_proxy(name, backend, tmp_path):
    with (
        Authz(name, backend.url, *table_flags(tmp_path)) as authz,
        front_proxy(name, tmp_path, authz.port, backend.port) as proxy,
    ):
        assert await wrong_rows(proxy.port, backend) == {}
