"""The client side of the server: HTTP/1.1 on aiohttp's low-level server.

The `Listener` accepts sockets and reads PROXY headers. A `DownstreamConnection` passes its bytes through
`edge.http.framing`, so that aiohttp gets one request at a time, and enforces the `ConnectionLimits`. Only
`aiohttp_adapter` imports aiohttp.

For each request, the listener calls a handler with the `RequestContext`, a `BodyReader` and a
`ResponseWriter`. This package knows nothing about the policy or the backend.
"""
