"""The cloud-api client. It prints nothing and holds none of the rules of a turn.

transport    carries bytes: `http` to an edge, `in_process` to a handler in this process
connection   adds the key, and turns an answer into JSON or a `ClientError`
dialect      sends a request to the route that this version of cloud-api has
api          the routes; with the core's `wire.ts`, the only place that knows a wire shape
core         the workbench's own TypeScript (`core.js`), run in an embedded engine
submit       sends a turn or a steer at most once
follow       gives the core's polling step a clock and a network
profiles     the addresses and keys that the user saved

It is synchronous and needs only the standard library and the engine, since a command that runs
for 100 ms cannot spend 300 ms importing an HTTP stack.
"""
