"""One run of the command: where it talks to, as whom, and in which format it answers."""

import os
import shlex
import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from edge.cli.client.terminal.printing import note
from edge.client.api import Api
from edge.client.errors import ClientError
from edge.client.http import HttpTransport, normal_address
from edge.client.json_client import Connection, Exchange
from edge.client.profiles import Profile, Profiles
from edge.client.transport import Transport

if TYPE_CHECKING:
    from edge.cli.client.terminal.screen import Screen

ADDRESS_VARIABLE = "HWLAB_RUNTIME_WEB_URL"
KEY_VARIABLE = "HWLAB_API_KEY"


@dataclass
class Flags:
    base_url: str | None = None
    profile: str | None = None
    built_in: bool = False
    data_dir: str | None = None
    format: str | None = None
    timeout_ms: int | None = None


class Setting(NamedTuple):
    value: str
    source: str  # a flag, a variable, or `profile:NAME`


class Invocation:
    def __init__(self) -> None:
        self.flags = Flags()
        self.action = "client"
        self.connection: Connection | None = None
        self.address: Setting | None = None
        self.key: Setting | None = None
        # The request that the envelope describes, where that is not the last one.
        self.exchange: Exchange | None = None
        # What may outlive this command, so that a failure can say how to get back to it.
        self.trace_id: str | None = None
        self.job: tuple[str, str] | None = None

    @property
    def for_people(self) -> bool:
        return self.flags.format == "text" if self.flags.format else sys.stdout.isatty()

    @cached_property
    def screen(self) -> "Screen":
        from edge.cli.client.terminal.screen import Screen

        return Screen(sys.stdout)

    @cached_property
    def profiles(self) -> Profiles:
        if folder := os.environ.get("HWLAB_CONFIG_DIR"):
            return Profiles(Path(folder) / "profiles")
        from platformdirs import user_config_path

        return Profiles(user_config_path("hwlab-cli") / "profiles")

    @property
    def profile_name(self) -> str:
        return self.flags.profile or os.environ.get("HWLAB_PROFILE") or "default"

    def find_address(self) -> Setting | None:
        """The flag, then a profile named by flag, the variable, and the usual profile. Empty means none."""
        if self.flags.base_url is not None:
            given = Setting(self.flags.base_url, "--base-url")
        elif ADDRESS_VARIABLE in os.environ and not self.flags.profile:
            given = Setting(os.environ[ADDRESS_VARIABLE], ADDRESS_VARIABLE)
        elif profile := self._profile():
            given = Setting(profile.base_url, f"profile:{self.profile_name}")
        else:
            return None
        return Setting(normal_address(given.value), given.source) if given.value.strip() else None

    @cached_property
    def api(self) -> Api:
        if self.flags.built_in:
            from edge.cli.client.built_in import open_built_in

            transport, key = open_built_in(self.flags.data_dir)
            self.address = Setting(transport.base_url, "--built-in")
            return self.connect(transport, Setting(key, "built-in"))
        self.address = self.find_address()
        if self.address is None:
            if not os.environ.get(KEY_VARIABLE, "").strip():
                raise ClientError("api_key_required", "No API key and no address are set.")
            raise ClientError("base_url_required", "No address is set.")
        return self.connect(HttpTransport(self.address.value), self._find_key(self.address.value))

    def connect(self, transport: Transport, key: Setting | None) -> Api:
        self.connection = Connection(transport, key.value if key else None, timeout_ms=self.flags.timeout_ms)
        self.key = key
        return Api(self.connection)

    def command(self, *words: str) -> str:
        """A command line that reaches the same backend as this one."""
        flags = self.flags
        where = [
            *(["--built-in"] if flags.built_in else []),
            *(["--data-dir", flags.data_dir] if flags.built_in and flags.data_dir else []),
            *(["--profile", flags.profile] if flags.profile else []),
            *(["--base-url", self.address.value] if flags.base_url and self.address else []),
        ]
        return shlex.join(["hwlab-cli", "client", *words, *where])

    def remark(self, text: str) -> None:
        """Something for a person, kept out of the way of a script."""
        if self.for_people or sys.stderr.isatty():
            note(text)

    def close(self) -> None:
        if self.connection:
            self.connection.transport.close()

    def _profile(self) -> Profile | None:
        profile = self.profiles.load(self.profile_name)
        if profile is None and self.profile_name != "default":
            known = ", ".join(self.profiles.names()) or "none"
            raise ClientError(
                "profile_not_found", f"No profile is named {self.profile_name}. Saved: {known}."
            )
        return profile

    def _find_key(self, address: str) -> Setting:
        variable = os.environ.get(KEY_VARIABLE, "").strip()
        if variable and not self.flags.profile:
            return Setting(variable, KEY_VARIABLE)
        profile = self._profile()
        if profile is None:
            raise ClientError("api_key_required", "No API key is set.")
        if normal_address(profile.base_url) != address:
            message = (
                f"The key of profile {self.profile_name} is for {profile.base_url}, and goes nowhere else."
            )
            raise ClientError("api_key_required", message)
        return Setting(profile.api_key, f"profile:{self.profile_name}")
