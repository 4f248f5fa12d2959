"""What HTTP itself says, with no I/O.

`framing` cuts a client's bytes into requests, `chunks` undoes the chunked coding, `limits` bounds a head,
and `media` knows which responses are streams.
"""
