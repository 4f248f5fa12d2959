"""The doctor's findings, and the rule that chooses the broken hop from them."""

from dataclasses import dataclass, field
from enum import StrEnum


class Hop(StrEnum):
    PUBLIC = "public address"
    EDGE = "edge"
    BACKEND = "cloud-api"
    LOGIN = "login check"
    # Only a heading in the output, never the broken hop: a missing feature breaks nothing else.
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
        # A message can quote a server's text. Replace control characters, so that the text cannot control the
        # terminal.
        message = "".join(each if each.isprintable() else "?" for each in message[:400])
        self.findings.append(Finding(hop, check, level, message, advice))

    @property
    def broken(self) -> Hop | None:
        failed = {finding.hop for finding in self.findings if finding.level is Level.FAIL}
        return next((hop for hop in (Hop.EDGE, Hop.BACKEND, Hop.PUBLIC, Hop.LOGIN) if hop in failed), None)
