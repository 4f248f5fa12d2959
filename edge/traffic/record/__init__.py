"""Recording the traffic of a running edge (`--record`).

A request never waits for the recorder. If the recorder cannot keep up, it drops data, counts the loss and
logs it. An exchange passes through three stages:

- On the event loop, its heads and body chunks are only copied into memory. `pending` holds one exchange, and
  `backlog` keeps all of them within one memory limit.
- When the exchange has ended, the writer thread in `recording` decodes its bodies and sends it to a child
  process, which redacts it (`edge.traffic.redact.redactor_process`).
- The same thread appends the redacted entry to the HAR file.

The entry point is `recording.Recording`.
"""
