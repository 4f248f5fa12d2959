"""A route's limits, and the parsing and formatting of sizes, durations and rates with their units."""

import re
from dataclasses import dataclass
from fractions import Fraction
from math import ceil
from typing import NamedTuple

from edge.policies.core.problems import quoted

_BYTES = {"GiB": 2**30, "GB": 10**9, "MiB": 2**20, "MB": 10**6, "KiB": 2**10, "KB": 10**3, "B": 1}
_SECONDS = {
    "h": Fraction(3600),
    "m": Fraction(60),
    "min": Fraction(60),
    "s": Fraction(1),
    "ms": Fraction(1, 1000),
}
_PERIODS = {"second": 1, "minute": 60, "hour": 3600, "day": 86400}
_SHORT_PERIODS = {"s": "second", "sec": "second", "min": "minute", "h": "hour"}


def _any_case(*words: str) -> str:
    # JSON Schema patterns have no case-insensitive flag, and editors should accept what the loader accepts.
    return "|".join("".join(f"[{char.lower()}{char.upper()}]" for char in word) for word in words)


_NUMBER = r"([0-9]{1,12}(?:\.[0-9]{1,3})?) ?"
SIZE = rf"^{_NUMBER}({_any_case(*_BYTES)})$"
DURATION = rf"^(?:{_any_case('none')}|{_NUMBER}({_any_case(*_SECONDS)}))$"
RATE = rf"^(?:{_any_case('none')}|([1-9][0-9]{{0,8}}) ?/ ?({_any_case(*_PERIODS, *_SHORT_PERIODS)}))$"


@dataclass(frozen=True, slots=True)
class RateLimit:
    count: int
    seconds: int

    def exceeds(self, other: "RateLimit") -> bool:
        """Whether this limit allows some traffic that `other` refuses, in a burst or over time."""
        return self.count * ceil(other.seconds / self.seconds) > other.count

    def __str__(self) -> str:
        return f"{self.count}/{next(name for name, length in _PERIODS.items() if length == self.seconds)}"


class Limits(NamedTuple):
    """The settings that a route applies to a request that it forwards."""

    max_body: int
    idle_timeout: float | None
    rate_limit: RateLimit | None
    rate_per: str | None  # "address" or "user"; None if there is no rate limit
    compress: bool

    def as_strings(self) -> dict[str, str]:
        return {
            "max_body": format_size(self.max_body),
            "idle_timeout": "none" if self.idle_timeout is None else f"{self.idle_timeout:.15g}s",
            "rate_limit": f"{self.rate_limit} per {self.rate_per}" if self.rate_limit else "none",
            "compress": str(self.compress).lower(),
        }

    def exceeds(self, other: "Limits") -> bool:
        """Whether at least one limit is higher than in `other`, or is set only in `other`."""
        idle, rate = self.idle_timeout, self.rate_limit
        return (
            self.max_body > other.max_body
            or (other.idle_timeout is not None and (idle is None or idle > other.idle_timeout))
            or (other.rate_limit is not None and (rate is None or rate.exceeds(other.rate_limit)))
        )


def format_size(size: int) -> str:
    unit = next((unit for unit, factor in _BYTES.items() if size and size % factor == 0), "B")
    return f"{size // _BYTES[unit]}{unit}"


def parse_size(value: object) -> int:
    if isinstance(value, str) and value.lower() in ("none", "unlimited"):
        raise ValueError("a body always has a limit; write a large one, as in 100GiB")
    found = _match_or_raise(SIZE, value, "a size: a unit is needed, as in 64KiB or 1MiB")
    factor = next(factor for unit, factor in _BYTES.items() if unit.lower() == found[2].lower())
    return int(Fraction(found[1]) * factor)


def parse_duration(value: object) -> float | None:
    found = _match_or_raise(
        DURATION, value, "a duration: a unit is needed, as in 90s, 10m or 1h; or write none"
    )
    if found[1] is None:
        return None
    if not Fraction(found[1]):
        raise ValueError("a timeout of zero would end every request; write none to have no timeout")
    return float(Fraction(found[1]) * _SECONDS[found[2].lower()])


def parse_rate(value: object) -> RateLimit | None:
    found = _match_or_raise(
        RATE, value, "a rate: write 1 or more per second, minute, hour or day, as in 10/minute; or none"
    )
    if found[1] is None:
        return None
    period = found[2].lower()
    return RateLimit(int(found[1]), _PERIODS[_SHORT_PERIODS.get(period, period)])


def _match_or_raise(regex: str, value: object, expected: str) -> re.Match[str]:
    if isinstance(value, str) and (found := re.fullmatch(regex, value)):
        return found
    raise ValueError(f"{quoted(value)} is not {expected}")
