from pathlib import Path

import pytest

from edge.client.errors import ClientError
from edge.client.profiles import Profile, ProfileStore

# A profile as the first release wrote it. Never edit that file: add another for a new format.
FORMAT_1 = Path(__file__).with_name("profile-format-1.json").read_text("utf-8")
SAVED = Profile("http://lab.test:19666", "hwl_live_k", "工程师")


def test_a_profile_has_mode_0600_even_if_it_replaces_a_world_readable_file(tmp_path):
    (tmp_path / "lab.json").touch(0o644)
    path = ProfileStore(tmp_path).save("Lab", SAVED)
    assert path.stat().st_mode & 0o777 == 0o600
    assert list(tmp_path.iterdir()) == [path]
    assert ProfileStore(tmp_path).load("lab") == SAVED


@pytest.mark.parametrize("text", [FORMAT_1, "\ufeff" + FORMAT_1.replace("\n", "\r\n")])
def test_the_first_format_opens(tmp_path, text):
    (tmp_path / "lab.json").write_bytes(text.encode())
    assert ProfileStore(tmp_path).load("lab") == SAVED


def test_what_is_written_is_still_the_first_format(tmp_path):
    assert ProfileStore(tmp_path).save("lab", SAVED).read_text("utf-8") == FORMAT_1


def test_a_newer_format_is_refused_and_kept(tmp_path):
    (tmp_path / "lab.json").write_text('{"version": 2}')
    with pytest.raises(ClientError, match="Upgrade"):
        ProfileStore(tmp_path).save("lab", SAVED)
    assert (tmp_path / "lab.json").read_text() == '{"version": 2}'


@pytest.mark.parametrize("data", [b"", b"[]", b'{"version": 1}', '["工程师"]'.encode("gbk"), b"[" * 60_000])
def test_the_error_for_a_damaged_profile_names_its_file(tmp_path, data):
    (tmp_path / "lab.json").write_bytes(data)
    with pytest.raises(ClientError, match=r"lab\.json"):
        ProfileStore(tmp_path).load("lab")


def test_a_failed_write_leaves_the_old_profile(tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    path = ProfileStore(tmp_path).save("lab", SAVED)
    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(ClientError, match="No space"):
        ProfileStore(tmp_path).save("lab", SAVED._replace(api_key="other"))
    assert (ProfileStore(tmp_path).load("lab"), list(tmp_path.iterdir())) == (SAVED, [path])


@pytest.mark.parametrize("name", ["../up", "a/b", ".hidden", "", "x" * 65])
def test_a_name_cannot_leave_the_folder(tmp_path, name):
    with pytest.raises(ClientError, match="name"):
        ProfileStore(tmp_path).save(name, SAVED)
