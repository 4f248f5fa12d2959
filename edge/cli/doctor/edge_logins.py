"""Sends credentials to a protected path of the edge, and explains its responses."""

from functools import partial

from edge.cli.doctor import paths
from edge.cli.doctor.attempts import Attempt
from edge.cli.doctor.bypass import check_bypass
from edge.cli.doctor.deployment import Deployment
from edge.cli.doctor.probe import ProbeResult, without_query
from edge.cli.doctor.report import Hop, Level, duration
from edge.gate.sign_in import sign_in_path
from edge.logins.caller import Login
from edge.logins.credentials import Credential
from edge.logins.identify import CHECK_SECONDS
from edge.logins.reasons import Reason
from edge.policies import Access

_CHECK_THE_FLAGS = "Check the edge's --session-path, --key-path and JWT settings."


def where_logged(response: ProbeResult) -> str:
    if request_id := response.headers.get("x-request-id"):
        return f"The reason is in the access line of request {request_id}."
    return "The edge's log has the reason."


def timed_out(response: ProbeResult) -> bool:
    """The time of the edge's 503 is only about its timeout, because the way to the edge is taken off."""
    return response.edge_error == "auth_unavailable" and response.seconds > 0.8 * CHECK_SECONDS


def lets_in(response: ProbeResult) -> bool:
    """Whether the login check passed, whatever the route or the backend then made of the caller."""
    return response.edge_error == "role_required" or (response.status > 0 and response.was_forwarded)


class EdgeLogins:
    def __init__(self, deployment: Deployment) -> None:
        self._deployment = deployment
        self._add = partial(deployment.report.add, Hop.LOGIN)
        self.path = paths.protected_path(deployment.policy, deployment.settings)
        self._shown = without_query(self.path or "")
        self._asks_for_login = False

    async def check_without_credential(self) -> None:
        """Only a path that is seen to need a login is sent a credential."""
        if self._deployment.edge is None or self.path is None:
            why = (
                "The policy has no protected route to GET" if self._deployment.edge else "No URL leads to it"
            )
            self._add("edge", Level.SKIP, f"The edge's own check was not tested. {why}.")
            await check_bypass(self._deployment, {})
            return
        response = await self._deployment.through_edge(self.path)
        await check_bypass(self._deployment, {self.path: response})
        code = response.edge_error
        if code == "unauthenticated":
            self._asks_for_login = True
            message = f"With no credential, {self._shown} {response.description}."
            self._add("no-credential", Level.OK, message, code=code, reason=Reason.NO_CREDENTIAL)
            await self._check_sign_in(self.path)
        elif code == "network_denied":
            self._explain_network(self._deployment.edge.health.json.get("client"))
        elif not response.status:
            self._add("edge", Level.FAIL, f"With no credential, {self._shown} {response.summary}.")
        else:
            message = f"{self._shown} {response.description}, which does not test the edge's login check."
            advice = None
            if not (policy := self._deployment.policy):
                advice = "Give --policy, or in --protected-path a route that needs a login."
            elif not (
                (route := paths.forwarding_route(policy, self.path)) and route.access is Access.AUTHENTICATED
            ):
                advice = "Give in --protected-path a route that needs a login."
            self._add("edge", Level.SKIP, message, advice, code=code)

    def _explain_network(self, client: object) -> None:
        policy = self._deployment.policy
        route = paths.forwarding_route(policy, self.path or "") if policy else None
        seen = f": the edge sees it as {client}" if client else ""
        message = f"{self._shown} is not open to this machine's network (403 network_denied){seen}."
        advice = f"The route {route.id} is for {route.audience_and_networks}. " if route else ""
        advice += "No login was checked. If that address is a proxy's, give the edge --trusted-proxy."
        self._add("edge", Level.WARN, message, advice, code="network_denied")

    async def _check_sign_in(self, protected: str) -> None:
        deployment, settings = self._deployment, self._deployment.settings
        if not (settings.sign_in_url and deployment.edge):
            return
        add = partial(self._add, "sign-in")
        redirect = await deployment.through_edge(protected, accept="text/html")
        # A page on another origin is not requested.
        path = sign_in_path(settings.sign_in_url, settings.public_origin or deployment.edge.url)
        page = await deployment.through_edge(path, accept="text/html") if path else None
        if page and page.edge_error and not page.was_forwarded:
            advice = "Nobody can sign in there. Give it a public route."
            add(Level.WARN, f"The sign-in page {path} {page.description}.", advice, code=page.edge_error)
        elif "location" not in redirect.headers:
            message = f"A browser with no login is not sent to sign in: {self._shown} {redirect.description}."
            add(Level.WARN, message, "Check that the edge has --sign-in-url too.")
        else:
            target = without_query(redirect.headers["location"])
            add(Level.OK, f"A browser with no login is sent to {target}.")

    async def send(self, credential: Credential, is_real: bool) -> ProbeResult | None:
        """None if it was not sent."""
        if not (self._asks_for_login and self.path):
            return None
        if is_real and paths.passes_login_on(self._deployment.policy, self.path):
            kind = "cookie" if credential.header == "Cookie" else "key"
            message = f"The {kind} was not sent to {self._shown}, whose route passes it to a named backend."
            self._add(f"edge-{kind}", Level.SKIP, message, "Give another --protected-path.")
            return None
        response = await self._deployment.through_edge(self.path, credential)
        # If it was forwarded, its time includes the backend's.
        if response.edge_error in ("unauthenticated", "auth_unavailable", "role_required"):
            self._deployment.report.add_time(Hop.LOGIN, response.seconds)
        return response

    async def time_check(self, credential: Credential, first: ProbeResult) -> None:
        """The login is cached for a second request, so the time that this saves is the login check's."""
        if first.was_forwarded and self.path:
            second = await self._deployment.through_edge(self.path, credential)
            self._deployment.report.add_time(Hop.LOGIN, first.seconds - second.seconds)

    def judge_made_up(self, attempt: Attempt, response: ProbeResult, reason: Reason | None) -> None:
        """`reason` is what the doctor's own check found."""
        add = partial(self._add, attempt.edge_check, code=response.edge_error)
        if response.edge_error == "unauthenticated":
            add(Level.OK, f"The edge rejects {attempt.name} at {self._shown}.")
        elif lets_in(response):
            add(Level.FAIL, f"The edge accepts {attempt.name} at {self._shown}.", "Anyone can sign in.")
        else:
            self._not_checked(attempt, response, reason)

    def judge_real(
        self, attempt: Attempt, response: ProbeResult, reason: Reason | None, login: Login | None
    ) -> None:
        """`reason` and `login` are what the doctor's own check found."""
        add = partial(self._add, attempt.edge_check, code=response.edge_error)
        if response.edge_error == "role_required":
            said = str(response.json.get("error", {}).get("message", ""))
            message = f"The edge takes {attempt.name}, but {self._shown} {response.description}. {said}"
            advice = "Give the user that role, or check --roles-from and --jwt-roles-from."
            lacks = (Reason.WRONG_ROLE if login.caller.roles else Reason.NO_ROLE) if login else None
            add(Level.WARN, message, advice, reason=lacks)
        elif lets_in(response) and response.status >= 500:
            message = f"The edge takes {attempt.name}, but then {self._shown} {response.description}."
            add(Level.WARN, message, "The fault is with that route's backend.")
        elif lets_in(response):
            add(Level.OK, f"The edge takes {attempt.name}.", code=None)
        elif response.edge_error == "unauthenticated":
            if reason and not reason.startswith("check_"):
                add(Level.FAIL, f"The edge does not take {attempt.name} either.", reason=reason)
                return
            advice = "The doctor's check takes it, so the edge has other login settings. " * bool(login)
            if attempt.check == "cookie" and not login:
                advice += "Check --cookie-name. "
            advice += where_logged(response)
            add(Level.FAIL, f"With {attempt.name}, {self._shown} {response.description}.", advice)
        else:
            self._not_checked(attempt, response, reason)

    def _not_checked(self, attempt: Attempt, response: ProbeResult, reason: Reason | None) -> None:
        add = partial(self._add, attempt.edge_check, code=response.edge_error)
        what = f"{self._shown} {response.description}"
        if response.edge_error == "auth_unavailable" or not response.status:
            shared = reason if reason and reason.startswith("check_") else None
            if timed_out(response):
                what += f" after {duration(response.seconds)}, so its check seems to time out"
            advice = None if shared else f"{where_logged(response)} {_CHECK_THE_FLAGS}"
            add(Level.FAIL, f"The edge cannot check {attempt.name}: {what}.", advice, reason=shared)
        else:
            add(Level.WARN, f"With {attempt.name}, {what}, so the edge's verdict on it is unknown.")
