"""Hypothesis strategies that the property tests share."""

from functools import lru_cache

from hypothesis import strategies as st


@lru_cache(maxsize=None, typed=True)
def one_from(*values):
    """`sampled_from`, for use inside `composite`: making a new strategy takes longer than drawing from it."""
    return st.sampled_from(values)
