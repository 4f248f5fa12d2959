"""The settings of the edge's own pages."""

from pathlib import Path

from pydantic import Field

import edge
from edge.gate.settings import GateSettings

_PACKAGE = Path(edge.__file__).parent
# A wheel holds the bundle inside the package; a checkout holds it beside the package.
SHIPPED_BUNDLE = _PACKAGE / "static" if (_PACKAGE / "static").is_dir() else _PACKAGE.parent / "static"

STRICT_CSP = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; font-src 'self'; "
    "media-src 'self'; connect-src 'self'; manifest-src 'self'; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'"
)


class PageSettings(GateSettings):
    static: Path = SHIPPED_BUNDLE
    immutable: tuple[str, ...] = ()
    csp: str = Field(default=STRICT_CSP, pattern=r"^[ -~]+$")
    revision: str = "unknown"
    environment: str = "unknown"
