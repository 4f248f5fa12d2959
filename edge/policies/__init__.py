"""The route policy: one pure decision, shared by the server and by every review command.

A *route* pairs methods and a path *pattern* with a *rule*: who may call, under which limits. Loading
compiles the patterns into an automaton with one state for each *place*, a class of paths that no route
tells apart. Every place holds its answer for each method, so a tie is found at load and a match costs one
lookup a segment. `match` finds a request's route, and `decide` judges a caller against it.

Patterns have no regular expressions, so the places are finite. That is why `diff` and `lint` are exact:
they visit every place, and ask the same functions that the server asks.
"""

from edge.policies.core.decisions import Decision, Verdict
from edge.policies.core.decisions import behaviour as behaviour
from edge.policies.core.limits import RateLimit as RateLimit
from edge.policies.core.matching import Match, Policy, decide, match
from edge.policies.core.problems import PolicyError, Problem
from edge.policies.core.routes import Access as Access
from edge.policies.core.routes import Route
from edge.policies.file.load import SHIPPED_POLICY, load_policy, parse_policy

# The public API. The names imported `as` themselves are for the edge's other packages alone.
__all__ = [
    "SHIPPED_POLICY",
    "Decision",
    "Match",
    "Policy",
    "PolicyError",
    "Problem",
    "Route",
    "Verdict",
    "decide",
    "load_policy",
    "match",
    "parse_policy",
]
