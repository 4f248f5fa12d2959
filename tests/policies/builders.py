"""Functions that build policies and decide requests, to keep tests short."""

import json

import pytest

from edge.policies import PolicyError, decide, match, parse_policy


def route(request, access="authenticated", **more):
    """A route entry, as in `route("GET,POST /a")`. With only a path, the entry has no `methods` key."""
    methods, _, path = request.rpartition(" ")
    return {"path": path, "access": access, **({"methods": methods.split(",")} if methods else {}), **more}


def text_of(routes, **defaults):
    """The text of a policy file. Route N, counted from 0, has the id rN and is on line 4 + N."""
    lines = (json.dumps({"id": f"r{number}", **entry}) for number, entry in enumerate(routes))
    return f"version: 1\ndefaults: {json.dumps(defaults)}\nroutes:\n" + "".join(
        f"- {line}\n" for line in lines
    )


def policy_of(*routes, **defaults):
    return parse_policy(text_of(routes, **defaults), "p.yaml")


def problems_of(data):
    with pytest.raises(PolicyError) as caught:
        parse_policy(data, "p.yaml")
    return [str(problem) for problem in caught.value.problems]


def ask(policy, request, role=None):
    return decide(match(policy, *request.split(" ", 1)), role)
