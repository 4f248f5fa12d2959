"""Stores named profiles. A profile is an edge's URL and the API key for that edge.

Each profile has its own file, which is replaced atomically. So two commands that run at once cannot lose each
other's changes, and a crash cannot leave a half-written file.
"""

import json
import os
import re
from pathlib import Path
from typing import NamedTuple

from edge.client.errors import ClientError

FORMAT_VERSION = 1
MAX_PROFILE_BYTES = 64 * 1024
_NAME = re.compile(r"\w[\w.-]{0,63}")


class Profile(NamedTuple):
    base_url: str
    api_key: str
    username: str | None = None


class ProfileStore:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def names(self) -> list[str]:
        return sorted(path.stem for path in self._folder.glob("*.json") if _NAME.fullmatch(path.stem))

    def path(self, name: str) -> Path:
        if not _NAME.fullmatch(name):
            message = "A profile's name is 1 to 64 letters, digits, dots, dashes or underscores."
            raise ClientError("invalid_profile_name", message)
        # Lower case, so that a name finds the same file whether or not the file system ignores case.
        return self._folder / f"{name.lower()}.json"

    def load(self, name: str) -> Profile | None:
        path = self.path(name)
        try:
            with path.open("rb") as file:
                data = file.read(MAX_PROFILE_BYTES + 1)
        except FileNotFoundError:
            return None
        except OSError as error:
            raise ClientError("profile_unreadable", f"Cannot read {path}: {error.strerror}.") from error
        return _parse(data, path)

    def save(self, name: str, profile: Profile) -> Path:
        import tempfile  # Imported late: every command loads this module, but few save a profile.

        path = self.path(name)
        self._refuse_if_newer_format(name)
        stored = {
            "version": FORMAT_VERSION,
            "baseUrl": profile.base_url,
            "apiKey": profile.api_key,
            "username": profile.username,
        }
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            # mkstemp creates the file with mode 0600, so the key is never readable by others.
            descriptor, temporary = tempfile.mkstemp(dir=self._folder, prefix=".draft-")
            try:
                with os.fdopen(descriptor, "w", encoding="utf-8") as file:
                    file.write(json.dumps(stored, indent=2) + "\n")
                    file.flush()
                    os.fsync(descriptor)
                Path(temporary).replace(path)
            finally:
                Path(temporary).unlink(missing_ok=True)
        except OSError as error:
            raise ClientError("profile_unwritable", f"Cannot write {path}: {error.strerror}.") from error
        return path

    def remove(self, name: str) -> bool:
        path = self.path(name)
        try:
            path.unlink()
        except FileNotFoundError:
            return False
        except OSError as error:
            raise ClientError("profile_unwritable", f"Cannot remove {path}: {error.strerror}.") from error
        return True

    def _refuse_if_newer_format(self, name: str) -> None:
        """Raise if a newer release wrote the existing profile. A damaged profile may be overwritten."""
        try:
            self.load(name)
        except ClientError as error:
            if error.code == "profile_too_new":
                raise


def _parse(data: bytes, path: Path) -> Profile:
    if len(data) > MAX_PROFILE_BYTES:
        raise _damaged_error(path, f"it is larger than {MAX_PROFILE_BYTES >> 10} KiB")
    try:
        stored = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise _damaged_error(path, f"it is not valid JSON ({error})") from error
    version = stored.get("version") if isinstance(stored, dict) else None
    if not isinstance(version, int) or version < 1:
        raise _damaged_error(
            path, f'its "version" is missing, or not a whole number such as {FORMAT_VERSION}'
        )
    if version > FORMAT_VERSION:
        message = (
            f"{path} has format {version}, and this release reads up to {FORMAT_VERSION}. Upgrade hwlab-cli."
        )
        raise ClientError("profile_too_new", message)
    for field in ("baseUrl", "apiKey"):
        if not isinstance(stored.get(field), str) or not stored[field].strip():
            raise _damaged_error(path, f'it lacks "{field}"')
    username = stored.get("username")
    return Profile(stored["baseUrl"].strip(), stored["apiKey"].strip(), str(username) if username else None)


def _damaged_error(path: Path, cause: str) -> ClientError:
    message = f"Cannot use {path}: {cause}. `hwlab-cli client auth login` writes it again."
    return ClientError("profile_unreadable", message)
