"""The responses that the edge serves itself, and where a policy puts them."""

from enum import StrEnum
from typing import NamedTuple

from edge.policies.core.patterns import Pattern


class Page(StrEnum):
    BUNDLE = "bundle"
    HEALTH = "health"
    HELP = "help"
    PREFLIGHT = "preflight"


class OwnPages(NamedTuple):
    """A policy's `pages` key. `line` is 0 if the file does not have it."""

    prefix: tuple[str, ...] = ()
    help: bool = True
    bundle: bool = True
    line: int = 0

    def patterns(self) -> dict[Pattern, Page]:
        pages: dict[tuple[str, ...], Page] = {("health",): Page.HEALTH, ("health", "live"): Page.HEALTH}
        if self.help:
            pages["help",] = Page.HELP
        return {Pattern((*self.prefix, *segments)): page for segments, page in pages.items()}
