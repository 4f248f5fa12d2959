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


class Delivery(NamedTuple):
    """How one request is forwarded. The diff, the shadow policy, replay and reloads all compare these."""

    backend: str = UPSTREAM
    keep_host: bool = False
    pass_login: bool = True
    tunnel: bool = False
    cors: bool = False

    def exceeds(self, other: "Delivery") -> bool:
        """Whether it has another backend than `other`, or a login, tunnel or CORS that `other` lacks."""
        gains = self.pass_login > other.pass_login or self.tunnel > other.tunnel or self.cors > other.cors
        return gains or self.backend != other.backend

    @property
    def manner(self) -> str:
        """As in " with CORS headers and no login". Empty for what a route does by default."""
        usual_login = self.pass_login == (self.backend == UPSTREAM)
        parts = {
            "CORS headers": self.cors,
            "the public Host": self.keep_host,
            "the login" if self.pass_login else "no login": not usual_login,
        }
        listed = " and ".join(part for part, applies in parts.items() if applies)
        return listed and f" with {listed}"

    def __str__(self) -> str:
        return f"{'tunnelled' if self.tunnel else 'forwarded'} to {self.backend}{self.manner}"
