"""The front door of a cloud hardware lab. `docs/architecture.md` maps the packages."""

__version__ = "0.1.0"
