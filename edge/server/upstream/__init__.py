"""The backend side of the server: `Pool`, an HTTP/1.1 client that implements `gate.upstream.Upstream`.

A general-purpose client spends half of a forwarded request's time on things that a proxy must not do anyway
(cookies, redirects, decompression, URL normalisation). This one has five parts:

- `wire` encodes a request and finds the parts of a response, and `heads` parses its head. They have no I/O.
- A `ResponseReader` is what the forwarder waits on and reads from.
- An `UpstreamConnection` carries one request at a time, with back-pressure both ways and an idle timeout.
- The `Pool` takes an idle connection or opens a new one. It never queues requests. Each backend has one.

A connection is reused only after a complete request and a complete response that has unambiguous framing and
no bytes after it. Otherwise it is closed. A typical small request needs one future, and no task or timer.
"""

from edge.server.upstream.pool import Pool

__all__ = ["Pool"]
