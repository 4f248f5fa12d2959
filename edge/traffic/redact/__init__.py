"""Removing secrets from captures.

A secret is replaced with a *mask*, such as `REDACTED-1a2b3c4d`. It is found in one of four ways: by its
location (a cookie), by its name (a `password` field), by its format (a JWT), or because the same value was
seen before. Data that cannot be searched is dropped.

- `secrets` has the names and patterns that mark a secret, and `providers` the formats of well-known tokens.
- `scripts` tells a secret from code, where those patterns match too much. `literals` finds the strings and
  comments for it.
- `masker` masks secrets in text, code and JSON, through the `encodings`, and remembers them.
- `redactor` applies that search to each part of an entry: URL, headers and bodies.
- `redactor_process` runs a `Redactor` in a child process, for the recorder.
- `file` redacts a whole capture file, for `hwlab-edge redact`.
"""
