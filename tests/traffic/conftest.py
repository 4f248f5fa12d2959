from contextlib import asynccontextmanager

import pytest

from edge.server import Settings, start
from edge.traffic.record.recording import Recording
from tests.edges import backend, bundle, policy_file  # noqa: F401


@pytest.fixture
def recording_edge(backend, policy_file, bundle, tmp_path):  # noqa: F811
    """An edge that records to `.capture`, which is complete once the edge has closed."""

    @asynccontextmanager
    async def running(public_origin=None, **limits):
        recording = Recording(path := tmp_path / "recorded.har", public_origin, **limits)
        settings = Settings(
            upstream=backend.url, port=0, policy=policy_file, static=bundle, public_origin=public_origin
        )
        try:
            async with await start(settings, recorder=recording) as edge:
                edge.capture = path
                yield edge
        finally:
            recording.close()

    return running
