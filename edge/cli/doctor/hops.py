"""Checks each hop in order, from the public address to cloud-api, and then the logins and features."""

from functools import partial
from typing import NamedTuple
from urllib.parse import urlsplit

from edge.cli.doctor.features import check_features
from edge.cli.doctor.logins import check_backend_logins, check_through_edge
from edge.cli.doctor.probe import ProbeResult, get
from edge.cli.doctor.report import DoctorReport, Hop, Level
from edge.cli.doctor.settings import DoctorSettings
from edge.gate.responses import SERVICE_ID
from edge.http.networks import parse_address
from edge.logins.settings import is_url, key_path
from edge.logins.tokens import LEEWAY_SECONDS

MAX_SKEW_SECONDS = 10


class _ReachedEdge(NamedTuple):
    """A URL at which the edge responded, and its response to /health there."""

    url: str
    health: ProbeResult


async def check_hops(settings: DoctorSettings) -> DoctorReport:
    report = DoctorReport()
    public = await _check_public(report, settings)
    edge = await _check_edge(report, settings, public)
    backend = await _check_backend(report, settings, edge)
    can_check_logins = backend or is_url(settings.session_path) or is_url(key_path(settings))
    if can_check_logins:
        await check_backend_logins(report, settings, backend)
    if edge and can_check_logins and report.broken is not Hop.BACKEND:
        await check_through_edge(report, settings, edge.url)
    else:
        report.add(Hop.LOGIN, "edge", Level.SKIP, "The edge's own check needs both the edge and cloud-api.")
    if backend and not any(each.check == "key" and each.level is Level.FAIL for each in report.findings):
        # Check the features through the edge if it works, because its policy can also refuse a route.
        await check_features(report, settings, edge.url if edge and not report.broken else backend)
    return report


def _is_edge(health: ProbeResult) -> bool:
    return health.status == 200 and health.json.get("serviceId") == SERVICE_ID


def _not_edge(settings: DoctorSettings, origin: str, health: ProbeResult, advice: str) -> tuple[str, str]:
    """The message and the advice for an origin whose /health is not the edge's."""
    url = settings.health_url(origin)
    if 0 < health.status < 500 and settings.pages_prefix == "/":
        advice += " If the policy moves /health with `pages`, give --pages-prefix."
    if health.edge_error:
        return f"{url} answered {health.status} {health.edge_error}.", advice
    return f"{url} {health.summary}{', which is not the edge' if health.status else ''}.", advice


async def _check_public(report: DoctorReport, settings: DoctorSettings) -> _ReachedEdge | None:
    add_finding = partial(report.add, Hop.PUBLIC)
    if (url := settings.public_origin) is None:
        add_finding("reach", Level.SKIP, "Not tried. Give --public-origin.")
        return None
    health = await get(settings.health_url(url), settings.timeout)
    if _is_edge(health):
        add_finding("reach", Level.OK, f"{url} leads to the edge.")
        _check_client_address(report, health)
    else:
        advice = (
            "Check frps, that frpc is Ready, and that it sends its PROXY header to the port that trusts it."
        )
        if "certificate" in health.summary:
            advice = "Renew the certificate or, if a private CA signed it, set SSL_CERT_FILE to that CA."
        add_finding("reach", Level.FAIL, *_not_edge(settings, url, health, advice))
    host = urlsplit(url).hostname or ""
    address = parse_address(host)
    if url.startswith("http:") and host != "localhost" and not (address and address.is_loopback):
        advice = "Serve HTTPS with --tls-cert, or terminate TLS in front of the tunnel."
        add_finding(
            "https", Level.WARN, "It is plain HTTP: cookies and keys cross the network unencrypted.", advice
        )
    return _ReachedEdge(url, health) if _is_edge(health) else None


def _check_client_address(report: DoctorReport, health: ProbeResult) -> None:
    add_finding = partial(report.add, Hop.PUBLIC, "client-address")
    seen = parse_address(str(health.json.get("client")))
    if seen is None:
        add_finding(Level.SKIP, "The edge does not say which address it sees.")
    elif seen == parse_address(health.local_address or ""):
        add_finding(Level.OK, f"The edge sees this machine's own address, {seen}.")
    elif seen.is_global:
        add_finding(Level.OK, f"The edge sees {seen}, which should be this network's public address.")
    else:
        add_finding(
            Level.WARN,
            f"The edge sees this machine as {seen}. If that is the tunnel's address, "
            "all visitors share it, and share its rate limits.",
            "Set transport.proxyProtocolVersion in frpc, and --proxy-protocol and --trusted-proxy here.",
        )


async def _check_edge(
    report: DoctorReport, settings: DoctorSettings, public: _ReachedEdge | None
) -> _ReachedEdge | None:
    add_finding = partial(report.add, Hop.EDGE)
    edge = public
    if settings.url:
        health = await get(settings.health_url(settings.url), settings.timeout)
        if not _is_edge(health):
            advice = "Check that it runs, and read its log. If it listens elsewhere, give --url."
            add_finding("reach", Level.FAIL, *_not_edge(settings, settings.url, health, advice))
            return public
        edge = _ReachedEdge(settings.url, health)
    if edge is None:
        advice = "Give --url, to tell a broken tunnel from a stopped edge."
        add_finding("reach", Level.SKIP, "Not reached, so the fault may also be here.", advice)
        return None
    add_finding("reach", Level.OK, f"{edge.url} runs {_deployment(edge.health)}.")
    if public and _deployment(public.health) != _deployment(edge.health):
        advice = "Unless a rolling update is in progress, the tunnel leads to another deployment."
        add_finding("same", Level.WARN, f"The public address runs {_deployment(public.health)}.", advice)
    match edge.health.json:
        case {"policy": {"reloadError": str(error)}}:
            add_finding(
                "policy",
                Level.WARN,
                f"The policy: {error}.",
                "Run `hwlab-edge policy check` on the file, and `policy test` if it has tests.",
            )
    return edge


def _deployment(health: ProbeResult) -> str:
    facts = health.json
    digest = policy.get("digest") if isinstance(policy := facts.get("policy"), dict) else None
    named = [f"{name} {facts.get(name)}" for name in ("version", "revision", "environment")]
    return ", ".join([*named, f"policy {digest}"])


async def _check_backend(
    report: DoctorReport, settings: DoctorSettings, edge: _ReachedEdge | None
) -> str | None:
    """Check cloud-api through the edge and directly. Return the most direct URL at which it responds."""
    add_finding = partial(report.add, Hop.BACKEND)
    urls = {"edge": edge.url if edge else None, "direct": settings.upstream}
    reached = None
    path = settings.protected_path if is_url(settings.session_path) else settings.session_path
    for check, url in urls.items():
        if url is None:
            continue
        response = await get(url + path, settings.timeout)
        how = f"Through the edge, {path}" if check == "edge" else url + path
        if response.edge_error and not response.edge_error.startswith("upstream_"):
            add_finding(
                check,
                Level.SKIP,
                f"{how} is refused with {response.edge_error}, so cloud-api was not tested.",
            )
        elif response.status == 0 or response.status >= 500:
            advice = "Check that cloud-api runs, the edge's --upstream, and the NetworkPolicy between them."
            code = f": {response.edge_error}" if response.edge_error else ""
            add_finding(check, Level.FAIL, f"{how} {response.summary}{code}.", advice)
        else:
            add_finding(check, Level.OK, f"{how} {response.summary}.")
            reached = url, response
    if reached is None:
        if not any(urls.values()):
            add_finding("direct", Level.SKIP, "Not reached. Give --upstream, to test it without the edge.")
        return None
    _check_clock(report, reached[1], edge)
    return reached[0]


def _check_clock(report: DoctorReport, response: ProbeResult, edge: _ReachedEdge | None) -> None:
    add_finding = partial(report.add, Hop.BACKEND, "clock")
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
