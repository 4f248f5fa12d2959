"""Finding and decoding the encodings that may hide a secret in text."""

import json
import re
from base64 import b64decode
from contextlib import suppress
from urllib.parse import quote

from edge.traffic.formats.codings import GZIP_MAGIC, Undecodable, decode
from edge.traffic.redact.secrets import KEY_PREFIX

# The limit on the decompressed size of all gzip data embedded in one entry's text. Data beyond it is masked.
MAX_DECOMPRESSED_BYTES = 2**20

BASE64 = re.compile(r"[\w+/-]{12,}+(?:(?<=[\w+/-]{60})\r?\n[\w+/-]++)*+={0,2}", re.ASCII)
_HEX = re.compile(r"(?:[0-9a-fA-F]{2})++")
_PRINTABLE = re.compile(rb"[ -~]{12,}")
PERCENT_ENCODED = re.compile(r"""(?<![^\s"'<>&?=/])[^\s"'<>&?=/%]*+%[^\s"'<>&?=/]++""")
QUOTED = re.compile(r'"(?:[^"\\\r\n]|\\.)*+"?')


class BinaryDecoder:
    """Decodes hex, base64 and the gzip data inside them, for one entry."""

    def __init__(self) -> None:
        self._decompressed_bytes = 0

    def decode_run(self, run: str) -> str:
        """Return the text that a hex or base64 string encodes, or the string itself if it encodes no text."""
        return "\n".join(filter(None, map(self._text_in, _possible_decodings(run)))) or run

    def _text_in(self, data: bytes) -> str:
        try:
            if data.startswith(GZIP_MAGIC):
                data, whole = decode(data, "gzip", MAX_DECOMPRESSED_BYTES - self._decompressed_bytes)
                self._decompressed_bytes += len(data)
                if not whole:
                    raise Undecodable
            return data.decode()
        except UnicodeDecodeError:
            return b"\n".join(_PRINTABLE.findall(data)).decode()
        except Undecodable:
            # Treat data that cannot be searched as a secret: return text that looks like an API key, so that
            # the data is masked.
            return f"{KEY_PREFIX}unreadable"


def percent_encode(text: str) -> str:
    return quote(text, safe="", errors="replace")


def unescape(quoted: str) -> str:
    with suppress(ValueError):
        return str(json.loads(quoted)) if "\\" in quoted else quoted
    return quoted


def _possible_decodings(run: str) -> list[bytes]:
    letters = "".join(run.rstrip("=").split())
    if _HEX.fullmatch(letters):
        return [bytes.fromhex(letters)]
    # Other characters may precede the base64 data, so try all four alignments.
    starts = (letters[at:] for at in range(4))
    return [b64decode(each[: -1 if len(each) % 4 == 1 else None] + "==", altchars=b"-_") for each in starts]
