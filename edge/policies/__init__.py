"""The route policy: which requests the edge forwards, for whom, and under which limits.

A *route* pairs methods and a path *pattern* with a *rule*: who may call, and under which limits. Loading a
policy compiles all its patterns into one deterministic finite automaton, whose input is the segments of a
path. Each *state* stands for a set of paths that no pattern tells apart, and stores the decision for each
method. So two routes that tie are found at load time, and matching a request costs one lookup per segment.

A request is decided in two steps, and both are pure functions. `match` finds the route and says whether the
caller must be identified. `decide` then checks the route's conditions: the client's address, the page's
origin and the caller's roles.

Patterns have no regular expressions, so there are few enough states to visit them all. That is why `diff` and
`lint` are exact: they visit every state, and read the same stored decisions that `match` reads.

The subpackages, from the bottom layer up:

- `core`: the policy in memory, the automaton, `match` and `decide`. It does no I/O.
- `file`: turns a YAML file into a `Policy`, or into a list of problems with line numbers.
- `diff`: finds every difference in behaviour between two policies.
- `review`: the other `hwlab-edge policy` commands: check, explain, table, test and drift.

This directory also holds the shipped policy (hwlab-v02.yaml), its tests and the JSON Schema for editors.
"""

from edge.policies.core.conditions import RequestFacts
from edge.policies.core.decisions import Decision, Verdict
from edge.policies.core.decisions import behaviour as behaviour
from edge.policies.core.limits import RateLimit as RateLimit
from edge.policies.core.matching import Match, Policy, decide, match
from edge.policies.core.problems import PolicyError, Problem
from edge.policies.core.routes import Access as Access
from edge.policies.core.routes import Route
from edge.policies.file.load import SHIPPED_POLICY, load_policy, parse_policy

# The public API. The names imported `as` themselves are only for the other packages of `edge`.
__all__ = [
    "SHIPPED_POLICY",
    "Decision",
    "Match",
    "Policy",
    "PolicyError",
    "Problem",
    "RequestFacts",
    "Route",
    "Verdict",
    "decide",
    "load_policy",
    "match",
    "parse_policy",
]
