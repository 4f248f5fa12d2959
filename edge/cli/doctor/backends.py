"""Checks the upstream and each named backend: directly, and through the edge."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from edge.cli.doctor import paths
from edge.cli.doctor.deployment import Deployment
from edge.cli.doctor.probe import ProbeResult, get, without_query
from edge.cli.doctor.report import Hop, Level, backend_hop
from edge.logins.caller import CheckUnavailable
from edge.logins.credentials import Credential
from edge.logins.introspection import read_login_response
from edge.logins.settings import ID_FROM
from edge.logins.tokens import LEEWAY_SECONDS
from edge.policies import Access
from edge.policies.core.forwarding import UPSTREAM

MAX_SKEW_SECONDS = 10
# Bounds the requests to one backend, if the edge refuses this caller on route after route.
_MAX_PATHS = 4


def named_backends(deployment: Deployment) -> list[str]:
    routes = deployment.policy.routes if deployment.policy else ()
    in_policy = (route.forwarding.backend for route in routes if route.access is not Access.DENY)
    return [name for name in dict.fromkeys([*deployment.settings.backend, *in_policy]) if name != UPSTREAM]


class BackendCheck:
    """Two steps, because a protected route can be tried only after the login check has taken a credential."""

    def __init__(self, deployment: Deployment, name: str) -> None:
        self._deployment = deployment
        self._name, self._hop = name, backend_hop(name)
        self._add = partial(deployment.report.add, self._hop)
        settings = deployment.settings
        self._url = settings.upstream if name == UPSTREAM else settings.backend.get(name)
        self._flag = "--upstream" if name == UPSTREAM else f"--backend {name}=URL"
        self._login_path = paths.login_path(deployment.policy, settings) if name == UPSTREAM else None
        self._done_through_edge = deployment.forwarding_url is None
        self._obstacle = "the doctor knows no route that forwards a GET to it."
        # The most direct response of the backend, and the path that it is for.
        self._reached: tuple[str, ProbeResult] | None = None
        # The origin at which anyone gets its login route: its own, or else the edge's.
        self.login_base: str | None = None

    async def without_login(self) -> None:
        if not self._done_through_edge:
            await self._through_edge(self._paths(Access.PUBLIC), None)
        if self._url:
            path = next(iter([self._login_path] if self._login_path else self._paths(None)), "/")
            response = await get(self._url + path, self._deployment.settings.timeout)
            if self._judge("direct", self._url + path, path, response):
                self.login_base = self._url
        if self._name == UPSTREAM:
            self._deployment.report.is_cloud_api = self._is_cloud_api()

    async def with_login(self, credentials: Sequence[Credential]) -> None:
        deployment = self._deployment
        usable = [
            path
            for path in self._paths(Access.AUTHENTICATED)
            if not paths.passes_login_on(deployment.policy, path)
        ]
        # With no policy, a 502 may be that of the named backend that is known to be down.
        if not deployment.policy and any(
            deployment.report.has(h, Level.FAIL) for h in deployment.report.named
        ):
            usable = []
        for credential in credentials:
            if not self._done_through_edge:
                await self._through_edge(usable, credential)
        if not self._done_through_edge:
            self._skip_edge(needs_login=bool(usable) and not credentials)
        elif not (deployment.forwarding_url or self._url):
            self._add("direct", Level.SKIP, f"Not reached. Give {self._flag}, to test it without the edge.")
        if self._reached and self._name == UPSTREAM:
            _check_clock(deployment, self._reached[1])

    def _paths(self, access: Access | None) -> list[str]:
        """The paths that lead to this backend. With no policy, there are only guesses for the upstream."""
        policy, settings = self._deployment.policy, self._deployment.settings
        protected = paths.protected_path(policy, settings)
        first = list(filter(None, (self._login_path, protected)))
        if policy is None:
            guesses = [protected] if protected and access is Access.AUTHENTICATED else first
            return guesses if self._name == UPSTREAM else []
        routes = {path: paths.forwarding_route(policy, path) for path in first}
        routes.update(paths.sample_paths(policy, settings))
        return [
            path
            for path, route in routes.items()
            if route and route.forwarding.backend == self._name and access in (None, route.access)
        ]

    async def _through_edge(self, candidates: list[str], credential: Credential | None) -> None:
        deployment = self._deployment
        for path in candidates[:_MAX_PATHS]:
            response = await deployment.through_edge(path, credential)
            if credential and response.status and response.was_forwarded:
                # The login is now cached, so this time is the backend's alone.
                again = await deployment.through_edge(path, credential)
                response = again if again.was_forwarded else response
            if not response.was_forwarded:
                self._obstacle = f"{without_query(path)} {response.description}."
                continue
            self._done_through_edge = True
            if _is_failure(response) and not (deployment.policy or path == self._login_path):
                self._fail_unknown_backend(path, response)
                return
            works = self._judge("edge", f"Through the edge, {path}", path, response)
            if works and path == self._login_path and not credential:
                self.login_base = deployment.forwarding_url
            return

    def _fail_unknown_backend(self, path: str, response: ProbeResult) -> None:
        """With no policy, the path may lead to a named backend. So it gets a hop of its own."""
        report, shown = self._deployment.report, without_query(path)
        report.named.append(hop := backend_hop(f"of {shown}"))
        report.add_time(hop, response.seconds)
        message = f"Through the edge, {shown} {response.description}, so this path's backend has failed."
        advice = "Give --policy, to see whether that is the upstream or a named backend."
        report.add(hop, "edge", Level.FAIL, message, advice, code=response.edge_error)

    def _judge(self, check: str, what: str, path: str, response: ProbeResult) -> bool:
        self._deployment.report.add_time(self._hop, response.seconds)
        message = f"{without_query(what)} {response.description}."
        if _is_failure(response):
            advice = (
                f"Check that it runs, the edge's {self._flag}, and any firewall or NetworkPolicy between."
            )
            self._add(check, Level.FAIL, message, advice, code=response.edge_error)
            return False
        if not response.was_forwarded:
            self._add(
                check, Level.SKIP, message, f"That URL is an edge. Give the backend's own in {self._flag}."
            )
            return False
        self._add(check, Level.OK, message)
        self._reached = self._reached if check == "edge" and self._reached else (path, response)
        return True

    def _skip_edge(self, needs_login: bool) -> None:
        wanted = [] if self._deployment.policy else ["--policy"]
        if needs_login:
            wanted.append("a valid HWLAB_API_KEY or HWLAB_SESSION_COOKIE")
        if not self._url:
            wanted.append(self._flag)
        obstacle = self._obstacle
        if self._deployment.policy and not self._paths(Access.PUBLIC):
            if needs_login:
                obstacle = "its routes need a login."
            elif any(paths.passes_login_on(self._deployment.policy, path) for path in self._paths(None)):
                obstacle = "its routes would pass your credential on to it."
        advice = f"Give {', or '.join(wanted)}." if wanted else None
        self._add("edge", Level.SKIP, f"Not tested through the edge: {obstacle}", advice)

    def _is_cloud_api(self) -> bool:
        """Its login route shows it. If that was not reached, the policy and the settings must."""
        deployment = self._deployment
        if not paths.may_be_cloud_api(deployment.policy, deployment.settings):
            return False
        if not self._reached or self._reached[0] != self._login_path:
            policy = deployment.policy
            return (
                bool(policy and paths.names_cloud_api_routes(policy))
                and deployment.settings.id_from == ID_FROM
            )
        response = self._reached[1]
        with suppress(CheckUnavailable):
            read_login_response(response.status, response.body)
            return response.body.lstrip().startswith(b"{")
        return False


def _is_failure(response: ProbeResult) -> bool:
    return response.status == 0 or response.status >= 500


def _check_clock(deployment: Deployment, response: ProbeResult) -> None:
    add_finding, edge = partial(deployment.report.add, Hop.BACKEND, "clock"), deployment.edge
    if response.clock_ahead is None:
        add_finding(Level.SKIP, "Its response has no Date header, so its clock is unknown.")
        return
    skew = response.clock_ahead - ((edge.health.clock_ahead or 0) if edge else 0)
    reference = "the edge's" if edge else "this machine's"
    if abs(skew) <= MAX_SKEW_SECONDS:
        add_finding(Level.OK, f"Its clock is within {MAX_SKEW_SECONDS} s of {reference}.")
    else:
        add_finding(
            Level.WARN,
            f"Its clock is {abs(skew):.0f} s {'ahead of' if skew > 0 else 'behind'} {reference}.",
            f"Synchronize both with NTP. Beyond {LEEWAY_SECONDS} s, valid tokens are refused.",
        )
