"""HTTP/1.1 towards clients, on aiohttp's low-level server. It is given a handler and knows nothing behind it.

The `Listener` accepts sockets and reads PROXY headers. A `Connection` lets aiohttp parse, and holds each
client to the `Limits`. The handler gets an `Exchange`: one request, and the means to answer it.
"""
