"""Asks `hwlab-edge authz` about a request, as its proxy would."""

from dataclasses import replace

from edge.authz.proxies import PROXIES
from edge.cli.doctor.probe import ProbeResult, get
from edge.cli.doctor.settings import DoctorSettings
from edge.logins.credentials import Credential


async def ask(
    settings: DoctorSettings,
    origin: str,
    path: str,
    credential: Credential | None = None,
    accept: str = "application/json",
) -> ProbeResult:
    """The answer to a question about a GET of `path`. A 200 is the edge's own, and not a backend's."""
    assert settings.proxy
    proxy = PROXIES[settings.proxy]
    headers = {"Accept": accept, proxy.method: "GET", proxy.target: path}
    answer = await get(f"{origin}/", settings.timeout, credential, more_headers=headers)
    # For nginx, the refusal that the client would get is in headers.
    if (status := answer.headers.get("x-edge-status", "")).isdecimal() and len(status) == 3:
        body = answer.headers.get("x-edge-body", "").encode(errors="replace")
        return replace(answer, status=int(status), body=body)
    return answer
