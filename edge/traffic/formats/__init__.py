"""Reading and writing capture files, and reading access logs.

Both capture formats become the same `Entry` objects, so no other package depends on the format. A file is
read one entry at a time, so it may be larger than memory. A broken entry becomes an `UnusableEntry` and
reading continues; a broken file raises `CaptureError`. The only output format is HAR.

- `entries` defines `Entry` and its parts.
- `source` opens a file and detects its format.
- `files` reads a capture. Start reading at `read_entries`.
- `har` reads HAR, with the incremental JSON parser in `jsonstream`.
- `flows` reads mitmproxy flow files.
- `codings` decompresses bodies, up to a size limit.
- `inference` works out the verdict and the caller of an entry that another tool saved.
- `writer` writes HAR.

An access log holds no bodies, so its lines become the smaller `LogLine`. `access_log` reads the lines, and
`log_lines` parses one.
"""
