"""Reading an access log, one line at a time."""

from collections.abc import Iterator
from io import TextIOWrapper

from edge.policies.core.paths import SURROGATE
from edge.traffic import CaptureError
from edge.traffic.formats.log_lines import LOG_FORMATS, LogLine, parse_line
from edge.traffic.formats.source import LINE_PADDING, Source, is_json_array, log_encoding

MAX_LINE_CHARS = 2**18
TOO_LONG = f"a line of more than {MAX_LINE_CHARS:,} characters"
NOT_UTF8 = "a line that is not UTF-8"
CUT_SHORT = "the last line, which is cut short"


def read_log(source: Source) -> Iterator[tuple[int, LogLine | str]]:
    """Yield each line's number, with its request or the reason why it has none. Blank lines are left out.

    Raises `CaptureError`, also at the end if no line was a request.
    """
    encoding = log_encoding(source.head)
    errors = "replace" if encoding == "utf-16" else "surrogateescape"
    number, found = 0, False
    with source.reading(), TextIOWrapper(source.stream, encoding, errors) as file:
        if is_json_array(source.head):
            raise CaptureError("it is a JSON array; a log has one object on each line, as jq -c '.[]' writes")
        while text := file.readline(MAX_LINE_CHARS + 1):
            number += 1
            line: LogLine | str
            if text[-1] != "\n" and len(text) > MAX_LINE_CHARS:
                while text and text[-1] != "\n":
                    text = file.readline(MAX_LINE_CHARS)
                line = TOO_LONG
            elif not (stripped := text.strip(LINE_PADDING)):
                continue
            elif text[-1] != "\n" and (source.cut_short or _ends_inside_a_field(stripped)):
                line = CUT_SHORT
            elif not stripped.isascii() and SURROGATE.search(stripped):
                line = NOT_UTF8
            else:
                line = parse_line(stripped)
            found = found or type(line) is LogLine
            yield number, line
        if not found:
            raise CaptureError(
                "it is neither HAR nor a mitmproxy flow file, and no line of it is a request in an access "
                f"log's format: {LOG_FORMATS}"
            )


def _ends_inside_a_field(text: str) -> bool:
    if text.startswith("{"):
        return not text.endswith("}")
    return text.replace("\\\\", "").replace('\\"', "").count('"') % 2 == 1 and not text.endswith(('"', "ms"))
