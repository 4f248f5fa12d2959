"""The `hwlab-edge policy` commands that examine one policy. To compare two, see `edge.policies.diff`.

Each command computes its result as data from a loaded `Policy`, with the same automaton and decision
functions that serve requests. Nothing here prints: `edge.cli.policy` does.

- `lint`: the warnings of `policy check`.
- `explain`: the reason for one request's verdict.
- `table`: the table of who can reach what.
- `testfile`, `expectations`: read and run a file of tests and invariants, for `policy test`.
- `claims`: compares a decision with what a test or an invariant says.
- `invariants`: the prover. `scope_walk` finds the classes of paths in an invariant's scope.
- `draft`: derives a first policy from operations and requests.
- `drift`: compares a policy with a backend's operations.
- `operations`: says who can reach each operation, and which ones a diff affects.
- `templates`: follows an operation's path through an automaton.
- `openapi`: reads those operations from an OpenAPI document.
- `partial_parse`: parses only the needed keys of a large JSON or YAML file, for `openapi`.
- `reports`: formats the results of check, explain, test and drift.
"""
