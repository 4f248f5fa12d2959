"""What the doctor knows of a deployment once it has looked for the edge."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from edge.cli.doctor.probe import ProbeResult, get
from edge.cli.doctor.questions import ask
from edge.cli.doctor.report import DoctorReport
from edge.cli.doctor.settings import DoctorSettings
from edge.logins.credentials import Credential
from edge.policies import Policy


class ReachedEdge(NamedTuple):
    """A URL at which the edge responded, and the response that showed it: /health, or else a refusal."""

    url: str
    path: str
    health: ProbeResult
    # It is the port of `hwlab-edge authz`, which answers a proxy's questions and forwards nothing.
    only_answers: bool = False


@dataclass(frozen=True, slots=True)
class Deployment:
    settings: DoctorSettings
    report: DoctorReport
    edge: ReachedEdge | None
    # None if the doctor does not have the policy that the edge runs.
    policy: Policy | None

    @property
    def forwarding_url(self) -> str | None:
        """Where a request reaches a backend by way of the edge."""
        return self.edge.url if self.edge and not self.edge.only_answers else None

    def beyond_edge(self, seconds: float) -> float:
        """Take off the time to reach the edge, so that a slow tunnel does not make every hop look slow."""
        return max(0, seconds - self.edge.health.seconds) if self.edge else seconds

    async def through_edge(
        self, path: str, credential: Credential | None = None, accept: str = "application/json"
    ) -> ProbeResult:
        assert self.edge
        if self.edge.only_answers:
            response = await ask(self.settings, self.edge.url, path, credential, accept)
        else:
            url = self.edge.url + path
            response = await get(url, self.settings.timeout, credential, more_headers={"Accept": accept})
        return replace(response, seconds=self.beyond_edge(response.seconds))
