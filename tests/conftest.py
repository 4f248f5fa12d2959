import gc
import os
from contextlib import ExitStack

import pytest
from hypothesis import HealthCheck, settings

from tests.launch import fork_servers

# Use a fixed seed, so that a failure is reproducible. Set no deadline: the benchmarks measure speed.
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")

pytest_plugins = ["tests.edges"]

# These run first, so that none is left running alone at the end. Files that mostly wait alternate with
# files that mostly compute.
SLOWEST_FILES = [
    "server/test_tunnel_bytes.py",
    "policies/test_brute_force_conditions.py",
    "acceptance/test_turns.py",
    "server/downstream/test_closing.py",
    "policies/review/draft/test_properties.py",
    "acceptance/test_waiting.py",
    "policies/test_brute_force.py",
    "server/test_reload.py",
    "frontend_build/test_check.py",
    "server/test_tracing.py",
    "policies/test_pull_requests.py",
    "server/downstream/test_limits.py",
    "server/upstream/test_differential.py",
    "server/upstream/test_streaming.py",
]


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    # More workers than cores, because at any moment a few are waiting for a timeout.
    return min((os.cpu_count() or 1) + 3, 8)


def pytest_configure(config):
    if not hasattr(config, "workerinput"):  # xdist's workers share the servers of the main process.
        stack = ExitStack()
        stack.enter_context(fork_servers())
        config.add_cleanup(stack.close)


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    # The modules and tests that are loaded here live to the end, so searching them for garbage is wasted.
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.set_threshold(10_000)  # As in `serve`.
        gc.enable()


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    rank = {f"tests/{name}": number for number, name in enumerate(SLOWEST_FILES)}
    items.sort(key=lambda item: rank.get(item.nodeid.partition("::")[0], len(rank)))
