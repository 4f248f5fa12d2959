"""A log is recognised whatever a client has put in its lines."""

import io
import tarfile

import pytest

from edge.traffic import CaptureError
from edge.traffic.replay.traffic import is_traffic, open_traffic
from tests.traffic.logs import caddy, combined, save_log


def targets(path):
    return [seen.target for seen in open_traffic(path).requests()]


@pytest.mark.parametrize("separator", ["\x85", "\u2028", "\u2029"])
def test_a_unicode_line_separator_in_a_header_does_not_end_the_line(tmp_path, separator):
    log = save_log(tmp_path, caddy("GET /a", headers={"User-Agent": f"one{separator}two"}))
    assert is_traffic(log)
    assert targets(log) == ["/a"]


def test_the_word_ustar_where_tar_has_it_makes_no_archive(tmp_path):
    target = "/" + "a" * (256 - combined("GET /a").index("/a ")) + "ustar"
    log = save_log(tmp_path, combined(f"GET {target}"))
    assert log.read_bytes()[257:263] == b"ustar "
    assert targets(log) == [target]


@pytest.mark.parametrize("form", [tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_each_form_of_tar_is_named(tmp_path, form):
    with tarfile.open(path := tmp_path / "logs", "w", format=form) as archive:
        archive.addfile(tarfile.TarInfo("access.log"), io.BytesIO())
    with pytest.raises(CaptureError, match="it is a tar archive"):
        targets(path)


@pytest.mark.parametrize("space", ["", "\n"])
def test_a_json_array_of_records_is_refused_with_the_fix(tmp_path, space):
    log = save_log(tmp_path, f"[{space}{caddy()},{space}{caddy()}{space}]")
    assert is_traffic(log)
    with pytest.raises(CaptureError, match="it is a JSON array; a log has one object on each line, as jq"):
        targets(log)
