"""The rules of HTTP itself, with no I/O and no knowledge of the policy.

- `messages`: a request's head and a response, as values.
- `headers`, `media`, `encodings`, `origins`, `ranges`: reading header values and URLs.
- `navigation`: whether a request is a browser's navigation.
- `framing`, `chunks`, `limits`: splitting a client's bytes into requests, and the size limits of a head.
- `proxy_header`: the PROXY protocol.
"""
