"""One request's admission, whatever carries it.

A carrier hands `Gate.admit` a `Request` and gets an `RequestContext`: the policy's decision after the origin
check, the caller and the limits, with either the refusal to send or the headers that go on. The gate never
touches a body or a client's socket. `upstream` and `recording` are the interfaces that carriers plug into.
"""
