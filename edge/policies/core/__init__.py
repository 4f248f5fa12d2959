"""The policy in memory, and the decision for a request. Nothing here does I/O.

The expensive work is done once, when the automaton is built: each state stores the winning route's decision
for each method. A request then only follows one transition per path segment. Start at `matching`.

- `matching`: `Policy`, `match` and `decide`.
- `automaton`: builds the states and transitions from the routes, and finds routes that tie.
- `decisions`: `Verdict` and `Decision`.
- `conditions`: the winning route's checks of the client's address, the page's origin and the caller's roles.
- `routes`: `Route`, and the lists of known methods and warning codes.
- `patterns`: parses and compares path patterns such as `/v1/{pod}/{rest...}`.
- `paths`: splits a request target into decoded segments, and refuses unsafe or ambiguous paths.
- `readings`: the ways in which backends read a path with `%2F`, `;` or `%25`.
- `forwarding`: a route's backend, and the form in which a request goes there.
- `own_pages`: where the edge's own pages are.
- `limits`: a route's limits, and the syntax of sizes, durations and rates.
- `problems`: errors with a file position, and the step budget that bounds expensive work.
"""
