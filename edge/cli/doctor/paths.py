"""Chooses from the policy the paths that the doctor requests."""

import re
from collections.abc import Iterator
from urllib.parse import quote

from edge.cli.doctor.settings import DoctorSettings
from edge.logins.settings import SESSION_PATH, is_url, key_path
from edge.policies import Access, Policy, Route, match
from edge.policies.core.forwarding import UPSTREAM

# Fills a route's wildcards. A backend has nothing of this name, and its 404 shows that it runs.
_MADE_UP_SEGMENT = "hwlab-edge-doctor"
# Escaped three times. Every policy refuses it, also with `encoded_paths`, and the proxies leave it as it is.
ALWAYS_REFUSED = f"/{_MADE_UP_SEGMENT}%252541"
_CLOUD_API_ROOT = "/v1"
# Routes that other applications are unlikely to have.
_CLOUD_API_ROUTES = ("/v1/workbench/workspace", "/v1/agent/chat", "/v1/device-pods")
# Some applications end a login on a GET.
_SIGNS_OUT = re.compile(r"(log|sign)[-_]?(out|off)", re.IGNORECASE).search


def forwarding_route(policy: Policy, path: str) -> Route | None:
    """The route that forwards a GET of `path`, for the callers that it allows."""
    found = match(policy, "GET", path)
    return found.route if found.decision.forwarding else None


def passes_login_on(policy: Policy | None, path: str) -> bool:
    """Whether the edge would give a credential that is sent to `path` to a named backend."""
    route = forwarding_route(policy, path) if policy else None
    return route is not None and route.forwarding.backend != UPSTREAM and route.forwarding.pass_login


def _routes_cloud_api(policy: Policy) -> bool:
    """A route that takes every path is no sign of cloud-api."""
    route = forwarding_route(policy, f"{_CLOUD_API_ROOT}/workbench/workspace")
    return route is not None and route.forwarding.backend == UPSTREAM and any(route.pattern.segments)


def may_be_cloud_api(policy: Policy | None, settings: DoctorSettings) -> bool:
    fits = settings.id_from.startswith("actor.") or is_url(key_path(settings))
    return fits and (policy is None or _routes_cloud_api(policy))


def names_cloud_api_routes(policy: Policy) -> bool:
    """True for the shipped policy. `/v1/{rest...}` alone could be any application's."""
    return any(
        route.path.startswith(_CLOUD_API_ROUTES) and route.forwarding.backend == UPSTREAM
        for route in policy.routes
    )


def login_path(policy: Policy | None, settings: DoctorSettings) -> str | None:
    """The upstream's route that names the caller, if it should have one."""
    if not is_url(settings.session_path) and (
        settings.session_path != SESSION_PATH or not settings.verifies_jwts
    ):
        return settings.session_path
    if settings.key_path and not is_url(settings.key_path):
        return settings.key_path
    return SESSION_PATH if may_be_cloud_api(policy, settings) else None


def sample_paths(policy: Policy, settings: DoctorSettings) -> list[tuple[str, Route]]:
    """A path for each route that forwards a GET. The ones that need least and do least come first."""

    def rank(sample: tuple[str, Route]) -> tuple[bool, ...]:
        path, route = sample
        # A GET of a real path may start something, such as a sign-in.
        is_real = _MADE_UP_SEGMENT not in path
        return bool(route.networks), bool(route.roles), is_real, route.forwarding.websocket

    samples = _samples(policy, settings)
    return sorted(
        ((path, route) for path, route in samples if forwarding_route(policy, path) is route), key=rank
    )


def refuses_anonymous(policy: Policy, path: str) -> bool:
    """Whether a GET with no credential is refused from any network. Paths with no route are left out."""
    found = match(policy, "GET", path)
    return found.needs_caller or found.decision.code in ("route_denied", "method_not_allowed")


def refused_samples(policy: Policy, settings: DoctorSettings) -> list[str]:
    """A path for each protected or denied route, unless anyone may GET that path."""
    closed = (path for path, route in _samples(policy, settings) if route.access is not Access.PUBLIC)
    return [path for path in closed if refuses_anonymous(policy, path)]


def _samples(policy: Policy, settings: DoctorSettings) -> Iterator[tuple[str, Route]]:
    logout = match(policy, "GET", settings.logout_path).segments
    for route in policy.routes:
        segments = (*route.pattern.segments, *[None] * route.pattern.rest)
        path = "/" + "/".join(quote(each or _MADE_UP_SEGMENT, safe="") for each in segments)
        if segments != logout and not _SIGNS_OUT(path):
            yield path, route


def protected_path(policy: Policy | None, settings: DoctorSettings) -> str | None:
    """Where to test the edge's login check. None if the policy has no such route."""
    # nginx redirects /v1 to its `location /v1/`, and asks nobody.
    default = f"{_CLOUD_API_ROOT}/" if settings.proxy else _CLOUD_API_ROOT
    if settings.protected_path or policy is None:
        return settings.protected_path or default
    samples = sample_paths(policy, settings)
    if _routes_cloud_api(policy) and (root := forwarding_route(policy, _CLOUD_API_ROOT)):
        samples.insert(len(samples) if root.roles or root.networks else 0, (default, root))
    paths = [path for path, route in samples if route.access is Access.AUTHENTICATED]
    return min(paths, key=lambda path: passes_login_on(policy, path), default=None)
