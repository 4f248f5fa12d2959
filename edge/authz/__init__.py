"""The gate beside another proxy: nginx's `auth_request`, Caddy's `forward_auth`, Traefik's `forwardAuth`.

For each client's request, the proxy sends a *question*: a request of its own, whose headers describe the
client's. The response to it is the *answer*. The proxy forwards the client's request only after a 2xx.

`proxies` has each proxy's header names. `question` reads the client's request from them, and `answer` writes
the verdict. `gaps` has what cannot be enforced from here. `handler` joins these to the gate and the server.
"""
