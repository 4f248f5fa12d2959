import json
import os
import time

from edge.cli.output import AccessLog, BackgroundWriter


def test_a_role_that_is_not_valid_unicode_does_not_lose_its_access_line(capfd):
    log = AccessLog()
    log({"actorId": "usr_a", "roles": ["管理员", "\ud800"]})
    log.close()
    assert json.loads(capfd.readouterr().out)["roles"] == ["管理员", "\\ud800"]


def test_a_slow_reader_of_a_non_blocking_pipe_gets_every_line_complete():
    lines = [b"%099d\n" % number for number in range(3000)]
    reading, writing = os.pipe()
    os.set_blocking(writing, False)
    with os.fdopen(reading, "rb", buffering=0) as pipe:
        writer = BackgroundWriter(writing, len(lines), "%d")
        for line in lines:
            writer.write(line)
        time.sleep(0.3)
        os.set_blocking(reading, False)
        received, deadline = b"", time.monotonic() + 10
        while len(received) < 100 * len(lines) and time.monotonic() < deadline:
            received += pipe.read(1 << 16) or b""
        writer.close()
        os.close(writing)
    assert received.splitlines(keepends=True) == lines
