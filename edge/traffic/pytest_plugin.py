"""The `replay_capture` fixture, which pytest finds wherever this package is installed."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from edge.traffic.replay.report import ReplayReport


@pytest.fixture(scope="session")
def replay_capture() -> Callable[..., "ReplayReport"]:
    """replay_capture(capture, policy, *, role=None, host=None, check=True): replay traffic offline.

    `capture` may also be an access log.
    Returns the report. With `check`, the test fails if an outcome changes or nothing could be compared.
    """
    return _replay


def _replay(
    capture: str | PathLike[str],
    policy: str | PathLike[str],
    *,
    role: str | None = None,
    host: str | None = None,
    check: bool = True,
) -> "ReplayReport":
    # Imported here, so that a test run that does not use the fixture does not load these modules.
    from edge.policies import PolicyError, load_policy
    from edge.traffic import CaptureError
    from edge.traffic.replay.offline import replay_traffic
    from edge.traffic.replay.render import as_text
    from edge.traffic.replay.traffic import open_traffic

    try:
        loaded = load_policy(Path(policy))
        report = replay_traffic(open_traffic(Path(capture), host=host), loaded, role)
    except (CaptureError, PolicyError) as error:
        raise pytest.fail.Exception(str(error), pytrace=False) from None
    if check and (report.different or report.compared_nothing):
        pytest.fail(as_text(report), pytrace=False)
    return report
