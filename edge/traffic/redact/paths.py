"""A logged path as a report may print it. Logs are not redacted, and reports go into pull requests."""

import re

from edge.gate.printable import printable_path
from edge.traffic.redact.providers import PROVIDER_TOKEN
from edge.traffic.redact.secrets import KNOWN_FORMATS

_HIDDEN = "..."
# The value of a parameter such as `;jsessionid=`, and the segment after a word that announces a secret.
_BY_PLACE = re.compile(
    r"((?:;|%3B)[\w.-]++(?:=|%3D)|(?:token|reset|invite|verify|confirm|secret)s?/)[^/;]++",
    re.IGNORECASE,
)
_LONG_RUNS = re.compile(r"[A-Za-z0-9]{16,}").findall


def reported_path(target: str) -> str:
    """Ids stay, also UUIDs and hashes. Text of mixed case and digits goes: few ids look like that."""
    return "/".join(map(_segment, _BY_PLACE.sub(rf"\1{_HIDDEN}", printable_path(target)).split("/")))


def _segment(text: str) -> str:
    if len(text) < 16:
        return text
    mixed = any(
        not (run.islower() or run.isupper() or run.isalpha() or run.isdigit()) for run in _LONG_RUNS(text)
    )
    return _HIDDEN if mixed or KNOWN_FORMATS.search(text) or PROVIDER_TOKEN.search(text) else text
