"""Run the edge from a given folder: `python -P launch.py FOLDER TTL serve ...`.

TTL replaces the seconds for which a login is cached, unless it is "default". The edge has no flag for that.
Work on repeated requests is then kept at least as long.
"""

import sys
from pathlib import Path


def main() -> None:
    _, source, ttl, *arguments = sys.argv
    sys.path.insert(0, source)
    import edge

    # Python would fall back to the installed edge, and the benchmark would compare that with itself.
    if Path(edge.__file__).parents[1] != Path(source):
        sys.exit(f"the edge was imported from {edge.__file__}, not from {source}")
    if ttl != "default":
        from edge.logins import cache

        cache.TTL_SECONDS = int(ttl)
        if Path(source, "edge/repeat_cache.py").exists():
            from edge import repeat_cache

            repeat_cache.MAX_KEPT_SECONDS = max(repeat_cache.MAX_KEPT_SECONDS, int(ttl))
    from edge.cli.main import main as command

    command(arguments, prog_name="hwlab-edge")


if __name__ == "__main__":
    main()
