"""The gate decides on a request: forward it, refuse it, or let the edge serve it.

A *carrier* (the server, the mitmproxy addon or `authz`) creates a `RequestContext` (`context`) and calls
`Gate.admit`, which writes the decision into it. The gate never touches a body or a client's socket.

- Pure, with no I/O: `checks` (the steps, in order), `facts` (what the policy's conditions ask about),
  `guards` (further reasons to refuse), `headers` (what is dropped and added), `locations` (a backend's
  own address in a response), `address` (the client's IP address), `responses` (the edge's own errors),
  `cors`, `sign_in` (the redirect and the challenges of a 401), `advice` (warnings at start).
- Awaited: `admit` calls the login check (`edge.logins`) and the rate store (`rates`) between the steps.
  `admissions` lets a repeated request skip the pure steps.
- Logging: `shadow` (where a candidate policy disagrees), `summary` (what a reload changed), `printable`.
- Start and reload: `settings` (with `applications`), `build`, `servable`, `reload`.
- Interfaces that the server uses to reach a backend and a recorder: `upstream`, `recording`.
"""
