"""The Python client of cloud-api, which `hwlab-cli` and `hwlab-edge doctor` use.

It prints nothing. It also contains none of the rules of a turn (when to steer, when to poll, how a trace
becomes rows). Those are in *the core*, the TypeScript that the workbench runs too, so the two clients cannot
disagree. This package gives the core a network and a clock.

A request passes through these modules, from the top down:

api          one method for each route; only it and the core's `wire.ts` know the requests' formats
json_client  adds the API key, and turns a response into JSON or a `ClientError`
dialect      chooses the route that this version of cloud-api has
transport    the interface that sends bytes: `http` to an edge, `in_process` to a handler in this process

The other modules:

core         runs the built core (`core.js`) in QuickJS, an embedded JavaScript engine
submit       sends a turn or a steer, so that cloud-api receives it at most once
follow       polls a turn until it ends
retry        retries a read after a transient failure
profiles     stores the URLs and API keys that the user saved
errors       `ClientError`

The package is synchronous, and needs only the standard library and QuickJS: importing an HTTP library can
take 300 ms, which is too long for a command that runs for 100 ms.
"""
