"""Tells ids and secrets from words, by the look of one decoded segment."""

import re
from functools import lru_cache

from edge.policies.review.draft.words import is_resource_word

MAX_WORD_CHARS = 64

_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE).search
_RUNS = re.compile(r"[A-Za-z0-9]{7,}").findall
_HEX = re.compile(r"[0-9a-f]+|[0-9A-F]+").fullmatch
# A word has few pieces for its length, as in `getUserName` or `oauth2client`. Random text has many.
_PIECES = re.compile(r"[A-Z]?[a-z]+|[A-Z]+|[0-9]+").findall
_DIGITS = re.compile(r"[0-9]+").findall
_VOWELS = re.compile(r"[aeiouy]", re.IGNORECASE).findall
# An address, a pair such as `sig=...`, or a query that was encoded into the path.
_PERSONAL = re.compile(r".@.+\.|[=?&#]").search
_NUMBERED = re.compile(
    r"""[^A-Za-z]*[0-9][^A-Za-z]*\Z      # 7, 2024-05-01, 10.0.0.1
    | [0-9]+[-_.]                        # 12.diff, 42-a-title
    | v[0-9]+\.[0-9]+\.[0-9]             # a release, not an API's version
    | .*[0-9]{4}                         # order20240501
    | (?!(?:sha|utf|ipv|x|top)[-_]).*[-_:][0-9]+\Z   # pod-1
    | [a-z]{2,8}_(?![a-z]+[0-9]{1,3}\Z)(?=[A-Za-z]*[0-9])[A-Za-z0-9]{5,}\Z   # trc_01H9Z, but not user_oauth2
    """,
    re.VERBOSE,
).match


def looks_random(segment: str) -> bool:
    """Whether the segment looks random, so that it may be a secret."""
    if len(segment) > MAX_WORD_CHARS or _UUID(segment) or any(map(_is_random, _RUNS(segment))):
        return True
    # base64url, which its dashes and underscores cut into short runs.
    mixed = len(segment) >= 16 and not segment.islower() and not segment.isupper()
    return mixed and len(_PIECES(segment)) * 3 > len(segment)


def _is_random(run: str) -> bool:
    numbers = len(_DIGITS(run))
    if _HEX(run) and (len(run) >= 16 or (numbers and not run.isdigit())):
        return True
    if numbers and len(run) >= 8 and (pieces := len(_PIECES(run))) >= 5 and pieces * 4 > len(run):
        return True
    if len(run) < 16:
        return False
    one_case = run.islower() or run.isupper()
    return numbers >= 2 or len(_VOWELS(run)) * 4 < len(run) or (one_case and len(run) >= 24)


def is_id(segment: str) -> bool:
    """Whether a segment of a request is a value, and not a part of the route."""
    # The length is checked first, so that the cache holds no long segment.
    return len(segment) > MAX_WORD_CHARS or segment.isdigit() or _is_short_id(segment)


@lru_cache(maxsize=16_384)
def _is_short_id(segment: str) -> bool:
    if len(segment) < 16 and segment.isalpha():
        return False
    looks_like_one = _NUMBERED(segment) or _PERSONAL(segment) or looks_random(segment)
    return bool(looks_like_one) and not is_resource_word(segment)
