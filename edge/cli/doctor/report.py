"""What the doctor found."""

from dataclasses import dataclass, field
from enum import StrEnum


class Hop(StrEnum):
    PUBLIC = "public address"
    EDGE = "edge"
    BACKEND = "cloud-api"
    LOGIN = "login check"
    # No hop, but a heading: a feature that is missing breaks nothing else.
    FEATURES = "features"


class Level(StrEnum):
    OK = "ok"
    WARN = "warn"
    FAIL = "fail"
    SKIP = "skip"


@dataclass(frozen=True, slots=True)
class Finding:
    hop: Hop
    check: str
    level: Level
    message: str
    advice: str | None


@dataclass(slots=True)
class DoctorReport:
    findings: list[Finding] = field(default_factory=list)

    def add(self, hop: Hop, check: str, level: Level, message: str, advice: str | None = None) -> None:
        # Messages quote servers, whose words a terminal must not obey.
        message = "".join(each if each.isprintable() else "?" for each in message[:400])
        self.findings.append(Finding(hop, check, level, message, advice))

    @property
    def broken(self) -> Hop | None:
        failed = {finding.hop for finding in self.findings if finding.level is Level.FAIL}
        return next((hop for hop in (Hop.EDGE, Hop.BACKEND, Hop.PUBLIC, Hop.LOGIN) if hop in failed), None)
