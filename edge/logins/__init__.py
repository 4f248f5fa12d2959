"""Who is calling.

A request *presents* credentials (`credentials`). A *check* (`introspection`, `tokens`) turns one credential
into a `Login`, or says that it is invalid, or raises `CheckUnavailable`.
`cache` keeps each answer for a few seconds,
`failures` stops junk from flooding the backend, and `Logins` picks the one credential that goes on.
"""
