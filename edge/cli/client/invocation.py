"""The state of one `hwlab-cli` process: its flags, the server's URL, the API key and the output format."""

import os
import shlex
import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from edge.cli.client.terminal.printing import print_stderr
from edge.client.api import Api
from edge.client.errors import ClientError
from edge.client.http import HttpTransport, normalize_base_url
from edge.client.json_client import JsonClient, RequestRecord
from edge.client.profiles import Profile, ProfileStore
from edge.client.transport import Transport

if TYPE_CHECKING:
    from edge.cli.client.terminal.screen import Screen

URL_VARIABLE = "HWLAB_RUNTIME_WEB_URL"
KEY_VARIABLE = "HWLAB_API_KEY"


@dataclass
class Flags:
    base_url: str | None = None
    profile: str | None = None
    built_in: bool = False
    data_dir: str | None = None
    format: str | None = None
    timeout_ms: int | None = None


class SourcedValue(NamedTuple):
    """A URL or an API key, and where it came from."""

    value: str
    source: str  # a flag, a variable, or `profile:NAME`


class Invocation:
    def __init__(self) -> None:
        self.flags = Flags()
        self.action = "client"
        self.client: JsonClient | None = None
        self.base_url: SourcedValue | None = None
        self.key: SourcedValue | None = None
        # The request that the envelope describes, if that is not the client's last request.
        self.main_request: RequestRecord | None = None
        # The turn, and the job as (pod id, job id), that may keep running after this command exits. After a
        # failure, the advice says how to re-attach to them.
        self.trace_id: str | None = None
        self.job: tuple[str, str] | None = None

    @property
    def text_output(self) -> bool:
        return self.flags.format == "text" if self.flags.format else sys.stdout.isatty()

    @cached_property
    def screen(self) -> "Screen":
        from edge.cli.client.terminal.screen import Screen

        return Screen(sys.stdout)

    @cached_property
    def profiles(self) -> ProfileStore:
        if folder := os.environ.get("HWLAB_CONFIG_DIR"):
            return ProfileStore(Path(folder) / "profiles")
        from platformdirs import user_config_path

        return ProfileStore(user_config_path("hwlab-cli") / "profiles")

    @property
    def profile_name(self) -> str:
        return self.flags.profile or os.environ.get("HWLAB_PROFILE") or "default"

    def find_base_url(self) -> SourcedValue | None:
        """The edge's URL, or None if it is not set or is empty.

        The first of these wins: --base-url, the profile in --profile, HWLAB_RUNTIME_WEB_URL, and the profile
        in HWLAB_PROFILE or else `default`.
        """
        if self.flags.base_url is not None:
            given = SourcedValue(self.flags.base_url, "--base-url")
        elif URL_VARIABLE in os.environ and not self.flags.profile:
            given = SourcedValue(os.environ[URL_VARIABLE], URL_VARIABLE)
        elif profile := self._profile():
            given = SourcedValue(profile.base_url, f"profile:{self.profile_name}")
        else:
            return None
        return SourcedValue(normalize_base_url(given.value), given.source) if given.value.strip() else None

    @cached_property
    def api(self) -> Api:
        if self.flags.built_in:
            from edge.cli.client.built_in import open_built_in

            transport, key = open_built_in(self.flags.data_dir)
            self.base_url = SourcedValue(transport.base_url, "--built-in")
            return self.connect(transport, SourcedValue(key, "built-in"))
        self.base_url = self.find_base_url()
        if self.base_url is None:
            if not os.environ.get(KEY_VARIABLE, "").strip():
                raise ClientError("api_key_required", "No API key and no URL are set.")
            raise ClientError("base_url_required", "No URL is set.")
        if self.flags.data_dir:
            self.notify(f"--data-dir is ignored without --built-in. Using {self.base_url.value}.")
        return self.connect(HttpTransport(self.base_url.value), self._find_key(self.base_url.value))

    def connect(self, transport: Transport, key: SourcedValue | None) -> Api:
        self.client = JsonClient(transport, key.value if key else None, timeout_ms=self.flags.timeout_ms)
        self.key = key
        return Api(self.client)

    def command_line(self, *words: str) -> str:
        """A `hwlab-cli client` command line for `words`, with the flags that select the current backend."""
        flags = self.flags
        backend_flags = [
            *(["--built-in"] if flags.built_in else []),
            *(["--data-dir", flags.data_dir] if flags.built_in and flags.data_dir else []),
            *(["--profile", flags.profile] if flags.profile else []),
            *(["--base-url", self.base_url.value] if flags.base_url and self.base_url else []),
        ]
        return shlex.join(["hwlab-cli", "client", *words, *backend_flags])

    def notify(self, text: str) -> None:
        """Print a notice on standard error, if the output is text or standard error is a terminal."""
        if self.text_output or sys.stderr.isatty():
            print_stderr(text)

    def close(self) -> None:
        if self.client:
            self.client.transport.close()

    def _profile(self) -> Profile | None:
        profile = self.profiles.load(self.profile_name)
        if profile is None and self.profile_name != "default":
            known = ", ".join(self.profiles.names()) or "none"
            raise ClientError(
                "profile_not_found", f"No profile is named {self.profile_name}. Saved: {known}."
            )
        return profile

    def _find_key(self, base_url: str) -> SourcedValue:
        variable = os.environ.get(KEY_VARIABLE, "").strip()
        if variable and not self.flags.profile:
            return SourcedValue(variable, KEY_VARIABLE)
        profile = self._profile()
        if profile is None:
            raise ClientError("api_key_required", "No API key is set.")
        if normalize_base_url(profile.base_url) != base_url:
            message = (
                f"The key of profile {self.profile_name} is for {profile.base_url}, "
                "and is sent to no other URL."
            )
            raise ClientError("api_key_required", message)
        return SourcedValue(profile.api_key, f"profile:{self.profile_name}")
