"""A soak test on loopback: mixed traffic while backends fail, the policy reloads and clients disconnect.

Traffic passes one of two *gates*: `serve`, or nginx with `authz`. Every request has an id, its *mark*, in its
query, so that its headers can be the same as the last request's. `backend` writes what it receives to a
journal, and repeats the mark in the response. `clients` and `tunnels` record what they send and get, and
`faults` when each policy was in force. At the end, `audit` compares all of that with the model in `rules`.
"""
