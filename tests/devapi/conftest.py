import pytest

from edge.devapi import CloudApi, Options
from tests.devapi.api_client import ApiClient


@pytest.fixture
async def open_api(tmp_path):
    """Opens a backend on the test's data folder. A second backend acts like another process."""
    opened = []

    def open_one(**options):
        opened.append(CloudApi(tmp_path / "data", Options(**{"pace": 0, **options})))
        return opened[-1]

    yield open_one
    for api in opened:
        await api.close()


@pytest.fixture
def api(open_api):
    return open_api()


@pytest.fixture
def me(api):
    return ApiClient(api, "engineer")


@pytest.fixture
async def session(me):
    return await me.new_session()
