"""Sanitizes everything that `hwlab-cli` prints, so that no control character reaches the terminal."""

import json
import os
import re
import sys
from typing import Any

# Escape sequences for colours (CSI) and window titles (OSC). The whole sequence is removed, so that a
# compiler's coloured output stays readable.
_SEQUENCES = re.compile(r"\x1b\[[0-?]{0,64}[ -/]?[@-~]|\x1b\][^\x07\x1b\n]{0,2048}(?:\x07|\x1b\\)")
# C0 controls except tab and newline, DEL, C1 controls, bidirectional text controls, and lone surrogates.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def sanitize(text: object) -> str:
    """Remove escape sequences, normalize line ends, and replace other control characters with U+FFFD."""
    lines = str(text).replace("\r\n", "\n").replace("\r", "\n")
    return _CONTROLS.sub("\ufffd", _SEQUENCES.sub("", lines))


def as_json(value: Any, indent: int | None = 2) -> str:
    """Serialize `value` with control characters as escapes. Other text, such as Chinese, is not escaped."""
    text = json.dumps(value, ensure_ascii=False, indent=indent)
    return _CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def print_stdout(text: object) -> None:
    print(sanitize(text), flush=True)


def print_stderr(text: object) -> None:
    print(sanitize(text), file=sys.stderr, flush=True)


def prepare_streams() -> None:
    """Write UTF-8 whatever the locale, except to a terminal that is set to a Chinese encoding."""
    for name in ("stdin", "stdout", "stderr"):
        # A job runner may start this process with a standard stream closed.
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, os.O_RDWR), "r" if name == "stdin" else "w"))
    for stream in (sys.stdout, sys.stderr):
        chinese_terminal = stream.isatty() and stream.encoding.lower().startswith(("gb", "big5"))
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(encoding=stream.encoding if chinese_terminal else "utf-8", errors="replace")
