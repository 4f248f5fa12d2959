"""Runs the steps of a draft, and checks the result with the real loader and `lint`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from edge.policies.core.decisions import Verdict
from edge.policies.core.matching import Policy, decide, match
from edge.policies.core.own_pages import OwnPages
from edge.policies.core.problems import PolicyError
from edge.policies.file.load import parse_policy
from edge.policies.review.draft import prepare
from edge.policies.review.draft.collect import Collector
from edge.policies.review.draft.comments import CHECK, counted, invariant_hint, listed, route_comment
from edge.policies.review.draft.fold import fold
from edge.policies.review.draft.routes import DraftRoute, make_routes
from edge.policies.review.draft.shapes import masked_path
from edge.policies.review.draft.spellings import merge_spellings, pages_prefix
from edge.policies.review.draft.tallies import DraftError, Tallies
from edge.policies.review.draft.text import write_draft
from edge.policies.review.drift import drift
from edge.policies.review.lint import lint

# A log that shows more kinds of path than this has names that `names` did not recognise.
_MAX_SEEN_PATTERNS = 2000


class Draft(NamedTuple):
    text: str
    summary: str
    # What the sources show succeeding, and the draft does not forward. The text has these too.
    omissions: list[str]


def build_draft(sources: Collector, names: Sequence[str], exact: bool = False) -> Draft:
    """`names` are those of the source files. `sources` is used up. Raises DraftError."""
    catch_all = prepare.has_catch_all(sources.succeeded)
    samples = sources.encoded + Counter(
        {
            (key.method, each.sample, key.who): each.requests
            for key, each in sources.succeeded.items()
            if each.sample
        }
    )
    succeeded = _endpoints(sources, exact)
    pages = OwnPages(pages_prefix(succeeded, sources.pages_prefix), bundle=sources.served_bundle)
    routes = make_routes(succeeded, sources.refused, sources.failed, pages)
    if not sources.requests and any(route.resolves_tie for route in routes):
        _deny_unreachable(routes, pages, sources)
    policy = _settle_warnings(routes, pages, sources)
    for (method, target, who), count in samples.items():
        decision = decide(match(policy, method, target), who)
        if decision.verdict is not Verdict.FORWARD:
            sources.leave_out(f"{method} {masked_path(target)}", _why_not(decision.code), count)
    omissions = list(_omissions(sources, routes))
    head = [*_head(sources, names, routes, catch_all), *omissions]
    text, _ = write_draft(routes, pages, head, sources.base_paths)
    _load(text)
    return Draft(text, _summary(sources, routes), omissions)


def _endpoints(sources: Collector, exact: bool) -> Tallies:
    for most in (None, 1000, 100):
        sources.generalise(most)
        if len({key.pattern for key in sources.succeeded if not key.documented}) <= _MAX_SEEN_PATTERNS:
            break
    if not sources.succeeded:
        reasons = [f"{key[0]}: {key[1]}" for key in sources.left_out if key]
        raise DraftError(
            "the sources show nothing that succeeded and that a policy can forward"
            + (f" ({reasons[0]})" if reasons else "")
        )
    succeeded = prepare.join_head_to_get(merge_spellings(sources.succeeded))
    succeeded = prepare.close_doubtful(succeeded, sources.refused, sources.lost_refusals)
    if not exact:
        succeeded = fold(succeeded, sources.refused, sources.base_paths)
    # The wider patterns may have new conflicts of case, and may now contain a HEAD.
    succeeded = prepare.join_head_to_get(merge_spellings(prepare.join_encoded(succeeded)))
    succeeded = prepare.close_doubtful(succeeded, sources.refused, sources.lost_refusals)
    return dict(sorted(succeeded.items(), key=lambda item: item[0].order))


def _load(text: str) -> Policy:
    try:
        return parse_policy(text, "draft")
    except PolicyError as error:
        raise DraftError(f"the draft would not load: {error.problems[0].message}") from None


def _deny_unreachable(routes: list[DraftRoute], pages: OwnPages, sources: Collector) -> None:
    """Two routes may overlap where no operation is, as those for `/a/{x}.png` and `/{y}.png/b` do."""
    text, by_id = write_draft(routes, pages, (), sources.base_paths)
    for unused in drift(_load(text), sources.operations).unused:
        by_id[unused.id].terms = None


def _settle_warnings(routes: list[DraftRoute], pages: OwnPages, sources: Collector) -> Policy:
    """Change `routes` until `lint` has no warning."""
    while True:
        text, by_id = write_draft(routes, pages, (), sources.base_paths)
        policy = _load(text)
        if not (warnings := lint(policy)):
            return policy
        by_line = {route.line: by_id[route.id] for route in policy.routes}
        useless = [
            by_line[each.problem.line]
            for each in warnings
            if not _is_accepted(each.code, by_line[each.problem.line])
        ]
        if useless:
            # One at a time, because two routes may each be redundant only while the other is there.
            routes.remove(useless[0])
            continue
        for code, problem in warnings:
            by_line[problem.line].accept_warnings.append(code)


def _is_accepted(code: str, route: DraftRoute) -> bool:
    """The other warnings mean that the route can go."""
    if code == "redundant":
        # `make_routes` kept it on purpose.
        return route.terms is not None and not route.resolves_tie
    # These follow from the evidence. The route's comment asks for a check.
    return code in ("loosens-roles", "misses-method")


def _why_not(code: str | None) -> str:
    if code == "ambiguous_path":
        return "its encoding or letter case could also select another route"
    return (
        "without a login, because a public route would open more"
        if code == "unauthenticated"
        else ("a route for another method or path decides it")
    )


def _omissions(sources: Collector, routes: list[DraftRoute]) -> Iterator[str]:
    for key in sorted(filter(None, sources.left_out)):
        times = f" ({count:,} times)" if (count := sources.left_out[key]) > 1 else ""
        yield f"Not forwarded: {key[0]}{times}: {key[1]}."
    if more := sources.left_out[None]:
        yield f"Not forwarded: {more:,} more requests or operations."
    if closed := sum(route.is_kept_closed for route in routes):
        yield f"Not open without a login, although a source shows it so: {counted(closed, 'route')}."


def _head(
    sources: Collector, names: Sequence[str], routes: list[DraftRoute], catch_all: bool
) -> Iterator[str]:
    yield f"A draft from {listed(names)}: {_amounts(sources)}. Before you serve it:"
    yield "- Make the sign-in routes public, with the files they load. A public write needs a rate_limit."
    yield f"- Read each {CHECK}, add roles, and delete what nobody should reach."
    if hint := invariant_hint(routes):
        yield hint
    if sources.preflights:
        yield f"- The edge answered {counted(sources.preflights, 'preflight')}. Check the routes' origins."
    if any(route.seen.folded for route in routes):
        yield "- A route that folds paths also opens unlisted ones below it. --exact folds nothing."
    if not any(route.seen.body_size for route in routes):
        yield "- The sources show no body sizes. Set max_body where a body may be over 1MiB."
    if any(route.is_limited for route in routes):
        yield "- A rate_limit allows in one minute all that the busiest client ever sent. Lower it."
    if catch_all:
        yield (
            "- A scanner's usual probe got 200, so the site may have one page for every path. "
            "Then a 200 does not show that a path exists: doubt each GET that has few requests."
        )
    if failures := sources.failures:
        statuses = listed(str(status or "no response") for status in failures)
        yield f"No route comes from the {counted(failures.total(), 'request')} that failed ({statuses})."


def _amounts(sources: Collector) -> str:
    amounts = (len(sources.operations), "operation"), (sources.requests, "request")
    return " and ".join(counted(count, noun) for count, noun in amounts if count)


def _summary(sources: Collector, routes: list[DraftRoute]) -> str:
    public = sum(bool(route.terms and route.terms.public) for route in routes)
    folded = sum(bool(route.seen.folded) for route in routes)
    checks = sum(f". {CHECK}: " in route_comment(route) for route in routes)
    return (
        f"Drafted {counted(len(routes), 'route')} from {_amounts(sources)}: "
        f"{public:,} public, {folded:,} folded, {checks:,} marked {CHECK}."
    )
