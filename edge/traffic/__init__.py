"""Captures: yesterday's traffic as today's test.

A *capture* is a file of *entries*, each one request and its answer. `har` and `flows` read the two formats
into the same `Entry`, and `capture` picks the site's own entries and works out who sent each. An entry that
the edge recorded also has a *ruling*: its verdict, its route and its caller.

Every entry that is written, by `record` or by `redact`, passes `cleaning` and then `writer`; there is no
other way to the disk. Three things play a capture back: `offline` asks the real gate, `live` asks a running
edge, and `backend` stands in for cloud-api. The first two make a `Report`, in which whatever could not be
judged is *skipped*, with the reason, and never counts as a pass.

This module imports nothing, because pytest loads it in every project that has the package installed.
"""


class CaptureError(Exception):
    """A capture cannot be read, written or replayed. The message names the cause and quotes no secret."""
