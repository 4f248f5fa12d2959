"""The most that the head of a request or a response may hold."""

MAX_HEAD_BYTES = 64 * 1024
MAX_LINE_BYTES = 32 * 1024
MAX_HEADER_COUNT = 128
