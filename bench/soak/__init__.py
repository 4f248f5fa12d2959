"""A soak test on loopback: mixed traffic while the backend fails, the policy reloads and clients disconnect.

Every request has a unique id, its *mark*, in the `X-Mark` header. `backend` logs the mark of each request
that it receives, and repeats it in the response. `clients` records the responses. `__main__` injects the
faults, and at the end compares the backend's log with the clients' records.
"""
