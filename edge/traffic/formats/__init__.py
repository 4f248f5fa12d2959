"""Reading and writing capture files.

Both input formats become the same `Entry` objects, so no other package depends on the format. A file is read
one entry at a time, so it may be larger than memory. A broken entry becomes an `UnusableEntry` and reading
continues; a broken file raises `CaptureError`. The only output format is HAR.

- `entries` defines `Entry` and its parts.
- `files` opens a capture and detects its format. Start reading at `read_entries`.
- `har` reads HAR, with the incremental JSON parser in `jsonstream`.
- `flows` reads mitmproxy flow files.
- `codings` decompresses bodies, up to a size limit.
- `inference` works out the verdict and the caller of an entry that another tool saved.
- `writer` writes HAR.
"""
