"""HTTP/1.1 towards clients, on aiohttp's low-level server. It is given a handler and knows nothing behind it.

The `Listener` accepts sockets and reads PROXY headers. A `DownstreamConnection` passes its bytes through
`edge.http.framing`, so that aiohttp gets one request at a time, and enforces the `ConnectionLimits`. Only
`aiohttp_adapter` imports aiohttp.

For each request, the handler gets its `RequestContext`, a `BodyReader` and a `ResponseWriter`.
"""
