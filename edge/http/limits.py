"""The size limits of a request's or a response's head: its first line and its headers."""

MAX_HEAD_BYTES = 64 * 1024
MAX_LINE_BYTES = 32 * 1024
MAX_HEADER_COUNT = 128
