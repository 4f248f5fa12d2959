"""Checks that the edge sees the requests that its policy refuses.

A proxy asks the edge only where its configuration says so. So each route is probed on its own.
"""

from functools import partial

from edge.cli.doctor import paths
from edge.cli.doctor.deployment import Deployment
from edge.cli.doctor.probe import ProbeResult, without_query
from edge.cli.doctor.report import Hop, Level
from edge.policies import Access, Policy, match

MAX_PROBES = 100
_MAX_NAMED = 3
# In the error pages of nginx and of Traefik. Caddy's have no body.
_PROXY_PAGES = (b"<center>nginx", b"404 page not found")


async def check_bypass(deployment: Deployment, sent: dict[str, ProbeResult]) -> None:
    """`sent` has the responses to the requests with no credential that were already made, by path."""
    policy, proxy, report = deployment.policy, deployment.settings.proxy, deployment.report
    add = partial(report.add, Hop.LOGIN, "bypass")
    if proxy and not (policy and deployment.forwarding_url):
        needed = {"--policy": policy, "--public-origin": deployment.settings.public_origin}
        advice = " and ".join(flag for flag, value in needed.items() if not value)
        question = f"whether {proxy} asks the edge about each route"
        add(Level.SKIP, f"Not tested: {question}.", f"Give {advice}." if advice else None)
        report.untested.append(question)
        proxy = None
    if policy is None:
        return
    responses = {path: each for path, each in sent.items() if paths.refuses_anonymous(policy, path)}
    summary = await _probe_routes(deployment, policy, responses) if proxy else None
    unrefused = {path: each for path, each in responses.items() if not each.is_refusal}
    if served := {path: each for path, each in unrefused.items() if _was_served(policy, path, each)}:
        advice = (
            "Make the proxy send these paths to the edge, or ask it: in nginx, each location needs "
            "auth_request. If it does, the edge runs another policy."
        )
        add(Level.FAIL, f"Requests with no credential bypass the policy: {_listed(served)}.", advice)
    elif unrefused and summary:
        advice = f"Unless that is {proxy}'s own response, these paths bypass the policy."
        add(Level.WARN, f"With no credential, the edge was not seen to refuse: {_listed(unrefused)}.", advice)
    elif summary:
        add(Level.OK, f"The edge refuses a GET with no credential on {summary}.")


async def _probe_routes(deployment: Deployment, policy: Policy, responses: dict[str, ProbeResult]) -> str:
    """Adds to `responses`. Returns how many routes were probed, for a message."""
    total, probed = sum(route.access is not Access.PUBLIC for route in policy.routes), 0
    for path in paths.refused_samples(policy, deployment.settings)[:MAX_PROBES]:
        if path not in responses:
            responses[path] = await deployment.through_edge(path)
        # Each further request might also wait for the whole timeout.
        if not responses[path].status:
            break
        probed += 1
    if left := total - probed:
        deployment.report.untested.append(f"{left} route{'s' * (left > 1)} for a bypass")
    return f"{probed} of {total} protected or denied routes (the limit is {MAX_PROBES})"


def _was_served(policy: Policy, path: str, response: ProbeResult) -> bool:
    """False for a response that may be the proxy's own refusal, redirect or failure."""
    if 200 <= response.status < 300:
        return True
    route = match(policy, "GET", path).route
    if route is None or route.access is Access.DENY:
        return False
    is_proxys = not response.body or any(text in response.body for text in _PROXY_PAGES)
    return 400 <= response.status < 500 and response.status not in (401, 403, 429) and not is_proxys


def _listed(responses: dict[str, ProbeResult]) -> str:
    named = [f"{without_query(path)} {response.summary}" for path, response in responses.items()]
    more = [f"and {len(named) - _MAX_NAMED} more"] if len(named) > _MAX_NAMED else []
    return ", ".join(named[:_MAX_NAMED] + more)
