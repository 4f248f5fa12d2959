"""The edge's HTTP/1.1 client for its one backend: `Pool`, which implements `edge.gate.upstream.Upstream`.

A general client spends half of a forwarded request's time on things that a proxy must not do anyway (cookies,
redirects, decoding, URL normalising). This one has four parts:

- `wire` turns a request into bytes and bytes into an answer. It has no I/O.
- An `ResponseReader` is what the caller waits on and reads from.
- A `UpstreamConnection` carries one exchange at a time, with back-pressure both ways and a clock for silence.
- The `Pool` lends an idle connection or opens a new one. It never queues.

A connection is reused only after a whole request and a whole, plainly framed answer with nothing behind it.
In any doubt it is closed. The usual small exchange costs one future, and no task or timer.
"""

from edge.server.upstream.pool import Pool

__all__ = ["Pool"]
