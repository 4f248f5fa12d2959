"""Coverage-guided fuzzing of the parsers, with atheris. Nothing here opens a socket.

A *target* is a module of `targets`. It has:

- `SEEDS`, the first inputs, and `WORDS`, which the mutator puts into them.
- `check(data)`, which runs the parser and its oracles. It raises on a fault, and otherwise returns whether
  the parser accepted the input, so that a target which compares nothing is noticed.
- `parse(data)`, the parser alone, if its time is to be checked on long inputs.

`__main__` starts one `worker` process for each target, because libFuzzer ends the process when it stops.
"""

# Each target, with the packages whose coverage guides it. Instrumenting all of `edge` would slow every start.
TARGETS = {
    "framing": ("edge.http", "h11._readers"),
    "ranges": ("edge.http",),
    "networks": ("edge.http", "ipaddress"),
    "origins": ("edge.http",),
    "paths": ("edge.policies.core",),
    "question": ("edge.authz.question", "edge.gate.address", "edge.http"),
    "log_files": ("edge.traffic.formats",),
    "log_lines": ("edge.traffic.formats",),
    "log_reports": ("edge.traffic", "edge.policies.review.draft"),
    "policy": ("edge.policies.file", "edge.policies.core"),
    "tests_file": ("edge.policies.file", "edge.policies.review"),
    "invariants": ("edge.policies.review", "edge.policies.diff.addresses"),
    "openapi": ("edge.policies.review",),
}
