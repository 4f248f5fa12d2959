"""Where a route forwards to, and in which form."""

from typing import NamedTuple

# The name of the backend that `--upstream` gives.
UPSTREAM = "upstream"
BACKEND_NAME = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,62}$"


class Forwarding(NamedTuple):
    """Each field is a key of a route."""

    backend: str = UPSTREAM
    websocket: bool = False
    keep_host: bool = False
    pass_login: bool = True
    encoded_paths: bool = False

    @property
    def destination(self) -> "Forwarding":
        """Only the keys that affect every request. The other two affect upgrades and encoded paths."""
        return Forwarding(self.backend, keep_host=self.keep_host, pass_login=self.pass_login)

    def exceeds(self, other: "Forwarding") -> bool:
        """Whether a request, or its login, reaches a backend that it does not reach under `other`."""
        return self.backend != other.backend or self.pass_login > other.pass_login

    def as_strings(self) -> dict[str, str]:
        return {
            key: value if key == "backend" else str(value).lower() for key, value in self._asdict().items()
        }

    def unusual(self) -> dict[str, str]:
        """The keys that differ from those of a route that sets none, as text."""
        usual = Forwarding().as_strings()
        shown = {key: text for key, text in self.as_strings().items() if text != usual[key]}
        # A named backend gets no login by default, so a reviewer must see it when one does.
        return shown | ({"pass_login": "true"} if self.pass_login and self.backend != UPSTREAM else {})
