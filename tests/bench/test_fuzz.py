"""The fuzz targets keep up with the parsers. Only the seeds are run, so atheris is not needed."""

from importlib import import_module

import pytest

from bench.fuzz import TARGETS


@pytest.mark.parametrize("name", TARGETS)
def test_the_seeds_pass_the_oracles_and_most_are_accepted(name):
    target = import_module(f"bench.fuzz.targets.{name}")
    assert 2 * sum(map(target.check, target.SEEDS)) > len(target.SEEDS)
