"""OpenTelemetry tracing, which the standard `OTEL_*` variables turn on.

`start` reads whether they do, and imports no OpenTelemetry unless they do. `sdk` sets up the SDK. `spans`
makes each request's spans, and `propagation` reads and writes the headers that join them to the client's and
the backend's.
"""
