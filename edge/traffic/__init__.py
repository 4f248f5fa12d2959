"""Recording HTTP traffic, removing its secrets, and replaying it as a test.

A *capture* is a file of *entries*. An entry is one request and its response (an *exchange*). An entry that
the edge recorded also has a `GateInfo`: the gate's verdict, the route and the caller.

- `formats` reads HAR and mitmproxy flow files into `Entry` objects, and writes HAR. It also reads
  access logs, which are enough for an offline replay.
- `redact` removes the secrets from an entry.
- `record` writes the traffic of a running edge to a capture.
- `replay` plays a capture back: through the gate offline, against a running edge, or as a backend.
- `pytest_plugin` offers the offline replay to other projects as a pytest fixture.

`record` and `replay` may import `redact` and `formats`, but not each other. Two rules hold everywhere:

- An entry is redacted before it is written. Both `--record` and `hwlab-edge redact` pass each entry through
  `Redactor` and then to `HarFile`, and no other code writes a capture.
- An entry that a replay cannot compare is reported as *skipped*, with the reason. It never counts as a pass.

This module imports nothing, because pytest loads it in every project that has the package installed.
"""


class CaptureError(Exception):
    """A capture cannot be read, written or replayed. The message names the cause and quotes no secret."""
