"""Reading the bundle's folder: which files are served, and how many there may be."""

from collections.abc import Iterator
from pathlib import Path

from edge.gate.settings import StartError

MAX_FILES = 10_000
MAX_BYTES = 128 * 1024 * 1024


def read_files(folder: Path) -> Iterator[tuple[tuple[str, ...], bytes]]:
    if not (folder / "index.html").is_file():
        raise StartError(
            f"there is no bundle: {folder / 'index.html'} is missing. "
            "Build it with `python -m frontend_build build`, or name another folder with --static"
        )
    try:
        for parts, path in sorted(_find_files(folder.resolve())):
            yield parts, path.read_bytes()
    except OSError as error:
        raise StartError(f"cannot read {error.filename} in the bundle: {error.strerror}") from error


def _find_files(root: Path) -> Iterator[tuple[tuple[str, ...], Path]]:
    entries = size = 0
    folders = [root]
    while folders:
        for path in folders.pop().iterdir():
            # Skip hidden files, such as `.git`, `.env` and the `..data` directories of a mounted ConfigMap.
            if path.name.startswith(".") and path.name != ".well-known":
                continue
            if not path.resolve().is_relative_to(root):
                if path == root / "index.html":
                    raise StartError(f"{path} is a link that leaves the bundle; copy the file instead")
            elif path.is_dir():
                folders.append(path)
            elif path.is_file():
                size += path.stat().st_size
                yield path.relative_to(root).parts, path
            if (entries := entries + 1) > MAX_FILES or size > MAX_BYTES:
                raise StartError(
                    f"the bundle in {root} has more than {MAX_FILES:,} files or {MAX_BYTES >> 20} MiB"
                )
