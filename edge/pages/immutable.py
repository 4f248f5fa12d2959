"""Which files of the bundle never change, so that browsers may keep them without asking again."""

import logging
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase

from edge.pages.media_types import PAGES, media_type_of
from edge.pages.settings import SHIPPED_BUNDLE

log = logging.getLogger(__name__)


def find_immutable(files: Mapping[tuple[str, ...], bytes], globs: Sequence[str]) -> set[tuple[str, ...]]:
    """Logs a warning for each glob that has no effect."""
    found = {parts for parts, content in files.items() if _is_workbench_asset(parts, content)}
    for glob in globs:
        matched = [parts for parts in files if _matches("/".join(parts), glob)]
        # A page names the current versions of the other files, so a kept page would hide every deploy.
        kept = [parts for parts in matched if media_type_of(parts[-1]) not in PAGES]
        if not matched:
            log.warning(
                "--immutable %r matches no file. Give a path inside the --static folder, such as 'assets/*'",
                glob,
            )
        elif not kept:
            log.warning("--immutable %r matches only HTML pages, which are never immutable", glob)
        found.update(kept)
    return found


def _matches(path: str, glob: str) -> bool:
    glob = glob.removeprefix("./").removeprefix("/")
    # In other tools `**/` also matches no folder at all, but fnmatch would insist on its slash.
    return fnmatchcase(path, glob) or fnmatchcase(path, glob.replace("**/", ""))


def _is_workbench_asset(parts: tuple[str, ...], content: bytes) -> bool:
    """Our build puts a content hash in each name under `assets/`. An edited copy no longer fits its name."""
    try:
        return parts[0] == "assets" and SHIPPED_BUNDLE.joinpath(*parts).read_bytes() == content
    except OSError:
        return False
