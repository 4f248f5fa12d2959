"""The doctor's findings, each hop's time, and the rule that chooses the broken hop."""

from dataclasses import dataclass, field
from enum import StrEnum

from edge.policies.core.forwarding import UPSTREAM

_MAX_TEXT_CHARS = 400
# Anything shorter is a common word, and hiding it would garble the report.
_MIN_SECRET_CHARS = 8


class Hop(StrEnum):
    """The JSON's names of the hops that every deployment has. `backend_hop` gives the others."""

    PUBLIC = "public address"
    EDGE = "edge"
    # --upstream, whichever application it is.
    BACKEND = "cloud-api"
    LOGIN = "login check"
    # Only a heading in the output, never the broken hop: a missing feature breaks nothing else.
    FEATURES = "features"


def backend_hop(name: str) -> str:
    return Hop.BACKEND if name == UPSTREAM else f"backend {name}"


class Level(StrEnum):
    OK = "ok"
    WARN = "warn"
    FAIL = "fail"
    SKIP = "skip"


@dataclass(frozen=True, slots=True)
class Finding:
    hop: str
    check: str
    level: Level
    message: str
    advice: str | None
    # As in the access line.
    code: str | None = None
    reason: str | None = None


@dataclass(slots=True)
class DoctorReport:
    slow_after: float
    secrets: tuple[str, ...] = field(default=(), repr=False)
    # The hops of the named backends.
    named: list[str] = field(default_factory=list)
    # What the last line must list as not tested, besides the backends that nothing reached.
    untested: list[str] = field(default_factory=list)
    is_cloud_api: bool = False
    findings: list[Finding] = field(default_factory=list)
    # The longest time that each hop took.
    seconds: dict[str, float] = field(default_factory=dict)

    def add(
        self,
        hop: str,
        check: str,
        level: Level,
        message: str,
        advice: str | None = None,
        *,
        code: str | None = None,
        reason: str | None = None,
    ) -> None:
        advice, code = advice and self._safe(advice), code and self._safe(code)
        self.findings.append(Finding(hop, check, level, self._safe(message), advice, code, reason))

    def _safe(self, text: str) -> str:
        """The text can quote a server, which must not control the terminal or repeat a credential."""
        for secret in self.secrets:
            if len(secret) >= _MIN_SECRET_CHARS:
                text = text.replace(secret, "[secret]")
        return "".join(each if each.isprintable() else "?" for each in text[:_MAX_TEXT_CHARS])

    def add_time(self, hop: str, seconds: float) -> None:
        self.seconds[hop] = max(seconds, self.seconds.get(hop, 0))

    def title(self, hop: str) -> str:
        return UPSTREAM if hop == Hop.BACKEND and not self.is_cloud_api else hop

    def has(self, hop: str, level: Level) -> bool:
        return any(each.hop == hop and each.level is level for each in self.findings)

    @property
    def hops(self) -> list[str]:
        """In the order of the output."""
        return [Hop.PUBLIC, Hop.EDGE, Hop.BACKEND, *self.named, Hop.LOGIN]

    @property
    def broken(self) -> str | None:
        causes_first = (Hop.EDGE, Hop.BACKEND, *self.named, Hop.PUBLIC, Hop.LOGIN)
        return next((hop for hop in causes_first if self.has(hop, Level.FAIL)), None)

    @property
    def slow(self) -> list[str]:
        return [hop for hop in self.hops if self.seconds.get(hop, 0) > self.slow_after]


def duration(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds >= 1 else f"{seconds * 1000:.0f} ms"
