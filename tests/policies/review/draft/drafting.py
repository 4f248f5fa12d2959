"""Builds drafts from short descriptions of their sources."""

from edge.policies import RequestFacts, Verdict, decide, match, parse_policy
from edge.policies.review.draft.build import build_draft
from edge.policies.review.draft.collect import Collector, Observation
from edge.policies.review.drift import drift
from edge.policies.review.lint import lint
from edge.policies.review.openapi import OpenApiOperation

USER, ADMIN = ("user",), ("admin",)


def seen(request, status=200, who=(), **more):
    return Observation(*request.split(" ", 1), status, who, **more)


def anonymous(request, status=200, **more):
    return seen(request, status, None, **more)


class Drafted:
    """A text such as "GET /a/{id}" is an operation, and a public one if it ends with " !".

    Every draft must load with no warning.
    """

    def __init__(self, *evidence, exact=False, base_path="", name="source"):
        collector, self.operations = Collector(), []
        for text in (each for each in evidence if isinstance(each, str)):
            self.operations.append(OpenApiOperation(*text.removesuffix(" !").split(" ", 1)))
            collector.add_operation(self.operations[-1], text.endswith(" !"), base_path)
        collector.add_requests(each for each in evidence if not isinstance(each, str))
        self.text, self.summary, self.omissions = build_draft(collector, [name], exact)
        self.policy = parse_policy(self.text, "draft.yaml")
        assert lint(self.policy) == [], self.text

    @property
    def routes(self):
        return sorted(f"{','.join(route.methods)} {route.path}" for route in self.policy.routes)

    @property
    def drift(self):
        return drift(self.policy, self.operations)

    def decide(self, request, who=USER, **facts):
        return decide(match(self.policy, *request.split(" ", 1)), who, RequestFacts(**facts))

    def forwards(self, request, who=USER, **facts):
        return self.decide(request, who, **facts).verdict is Verdict.FORWARD

    def route(self, request):
        return self.decide(request).route

    def line(self, request):
        return self.text.splitlines()[self.route(request).line - 1]
