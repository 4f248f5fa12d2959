"""Runs all the checks. Those of the public address and of the edge are here."""

from functools import partial
from urllib.parse import quote, urlsplit

from edge.cli.doctor import paths
from edge.cli.doctor.backends import BackendCheck, named_backends
from edge.cli.doctor.deployment import Deployment, ReachedEdge
from edge.cli.doctor.features import check_features
from edge.cli.doctor.logins import check_logins
from edge.cli.doctor.probe import ProbeResult, get, without_query
from edge.cli.doctor.questions import ask
from edge.cli.doctor.report import DoctorReport, Hop, Level, backend_hop, duration
from edge.cli.doctor.settings import DoctorSettings
from edge.gate.responses import SERVICE_ID
from edge.http.networks import parse_address
from edge.logins.cache import TTL_SECONDS
from edge.logins.identify import CHECK_SECONDS
from edge.policies import SHIPPED_POLICY, Policy, PolicyError, load_policy
from edge.policies.core.forwarding import UPSTREAM

# What a working edge says about a /health that its policy has moved.
_POLICY_REFUSALS = ("route_not_found", "route_denied", "network_denied", "unauthenticated")
_MOVED_ADVICE = "If the policy moves /health with `pages`, give --policy or --pages-prefix."
# Bounds the routes that are tried in search of a refusal, beside a proxy.
_MAX_ROUTES = 8
_SLOW_LOGIN_ADVICE = (
    f"Each user waits this long whenever the cached result expires, after {TTL_SECONDS} s. "
    f"At {CHECK_SECONDS:g} s, users get 503."
)


async def check_hops(settings: DoctorSettings) -> DoctorReport:
    key = settings.api_key and settings.key_credential(settings.api_key).secret
    report = DoctorReport(settings.slow_after, tuple(filter(None, (key, settings.cookie))))
    given = _load_policy(report, settings)
    health_path = _health_path(settings, given)
    own = await _reach(settings, settings.url, health_path, given) if settings.url else None
    # Beside a proxy, only the admin port says which policy runs, and the public URL is searched with it.
    policy = _running_policy(report, settings, given, own) if settings.proxy else None
    public = await _check_public(report, settings, health_path, policy)
    edge = _check_edge(report, settings, own, public, policy)
    if not settings.proxy:
        policy = _running_policy(report, settings, given, edge)
    # Beside a proxy, requests go through that proxy. The admin port takes none.
    if edge and (_is_admin_port_of_authz(edge.health) or (public and edge.only_answers)):
        edge = public
    if edge and not policy:
        message = "Named backends were not tested through the edge: the doctor does not have its policy."
        report.add(Hop.EDGE, "named-backends", Level.SKIP, message, "Give --policy.")
        report.untested.append("named backends (give --policy)")
    deployment = Deployment(settings, report, edge, policy)
    names = named_backends(deployment)
    report.named = list(map(backend_hop, names))
    backends = [BackendCheck(deployment, name) for name in (UPSTREAM, *names)]
    for backend in backends:
        await backend.without_login()
    accepted = await check_logins(deployment, backends[0].login_base)
    for backend in backends:
        await backend.with_login(accepted)
    _warn_of_slow_hops(report)
    await check_features(deployment)
    return report


def _warn_of_slow_hops(report: DoctorReport) -> None:
    for hop in report.slow:
        if not report.has(hop, Level.FAIL):
            message = f"It is slow: {duration(report.seconds[hop])}, which is over {report.slow_after:g} s."
            report.add(hop, "slow", Level.WARN, message, _SLOW_LOGIN_ADVICE if hop == Hop.LOGIN else None)


def _load_policy(report: DoctorReport, settings: DoctorSettings) -> Policy | None:
    try:
        return load_policy(settings.policy) if settings.policy else None
    except PolicyError as error:
        # Not a usage error: a running edge keeps its last valid policy, and can still be tested.
        message = f"--policy does not load, so the doctor goes without it: {error.problems[0]}"
        report.add(Hop.EDGE, "policy-file", Level.WARN, message, "Run `hwlab-edge policy check` on it.")
        return None


def _running_policy(
    report: DoctorReport, settings: DoctorSettings, given: Policy | None, edge: ReachedEdge | None
) -> Policy | None:
    """The policy that the edge runs, if the doctor has it. Another one would lead to the wrong backends."""
    if (digest := edge and _digest(edge.health)) is None:
        if given and (edge or settings.proxy):
            message = "--policy is used unverified: the doctor cannot see which policy the edge runs."
            advice = "Give the admin port in --url." if settings.proxy else None
            report.add(Hop.EDGE, "policy-file", Level.SKIP, message, advice)
        return given
    policy = given or load_policy(SHIPPED_POLICY)
    if policy.digest == digest:
        return policy
    if given:
        message = f"--policy has the digest {given.digest}, and is not the policy that the edge runs."
        report.add(Hop.EDGE, "policy-file", Level.WARN, message, "The doctor chooses no path from it.")
    return None


def _health_path(settings: DoctorSettings, policy: Policy | None) -> str:
    from_policy = "".join(f"/{quote(each, safe='')}" for each in policy.pages.prefix) if policy else ""
    return f"{(settings.pages_prefix or from_policy).rstrip('/')}/health"


def _is_health(response: ProbeResult) -> bool:
    return response.status == 200 and response.json.get("serviceId") == SERVICE_ID


def _is_admin_port_of_authz(health: ProbeResult) -> bool:
    return _is_health(health) and "authz" in health.json


def _is_edge(settings: DoctorSettings, response: ProbeResult) -> bool:
    if settings.proxy:
        # A page is the application's or the proxy's, even if it looks like the edge's.
        return response.is_refusal
    return response.is_edge_page or response.edge_error in _POLICY_REFUSALS


def _add_not_edge(
    report: DoctorReport,
    hop: Hop,
    settings: DoctorSettings,
    tried: ReachedEdge,
    policy: Policy | None,
    advice: str,
) -> None:
    """Adds the finding for a URL whose response is not the edge's."""
    response, level = tried.health, Level.FAIL
    if 0 < response.status < 500 and not response.edge_error:
        if settings.proxy and not (policy or settings.protected_path or tried.only_answers):
            # The proxy may ask only about paths that the doctor does not know.
            level, advice = Level.WARN, f"Give --policy or --protected-path. {advice}"
        elif tried.path == "/health":
            advice += f" {_MOVED_ADVICE}"
    other = ", which is not the edge" if response.status and not response.edge_error else ""
    message = f"{tried.url}{without_query(tried.path)} {response.description}{other}."
    report.add(hop, "reach", level, message, advice)


async def _check_public(
    report: DoctorReport, settings: DoctorSettings, path: str, policy: Policy | None
) -> ReachedEdge | None:
    add_finding = partial(report.add, Hop.PUBLIC)
    if (url := settings.public_origin) is None:
        add_finding("reach", Level.SKIP, "Not tried. Give --public-origin.")
        return None
    if settings.proxy:
        tried = await _find_refusal(settings, url, policy)
    else:
        tried = ReachedEdge(url, path, await get(url + path, settings.timeout))
    health = tried.health
    report.add_time(Hop.PUBLIC, health.seconds)
    if _is_edge(settings, health):
        add_finding("reach", Level.OK, f"{url} leads to the edge.")
        _check_client_address(report, health)
    else:
        advice = (
            "Check frps, that frpc is Ready, and that it sends its PROXY header to the port that trusts it."
        )
        if settings.proxy:
            advice = f"Check that {settings.proxy} runs, and that it asks `hwlab-edge authz`."
        if "certificate" in health.summary:
            advice = "Renew the certificate or, if a private CA signed it, set SSL_CERT_FILE to that CA."
        _add_not_edge(report, Hop.PUBLIC, settings, tried, policy, advice)
    host = urlsplit(url).hostname or ""
    address = parse_address(host)
    if url.startswith("http:") and host != "localhost" and not (address and address.is_loopback):
        advice = "Serve HTTPS with --tls-cert, or terminate TLS in front of the tunnel."
        add_finding(
            "https", Level.WARN, "It is plain HTTP: cookies and keys cross the network unencrypted.", advice
        )
    return tried if _is_edge(settings, health) else None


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


def _check_edge(
    report: DoctorReport,
    settings: DoctorSettings,
    own: ReachedEdge | None,
    public: ReachedEdge | None,
    policy: Policy | None,
) -> ReachedEdge | None:
    """`own` is what was found at --url."""
    add_finding = partial(report.add, Hop.EDGE)
    edge = own or public
    if own:
        report.add_time(Hop.EDGE, own.health.seconds)
        if not (_is_admin_port_of_authz(own.health) or _is_edge(settings, own.health)):
            advice = "Check that it runs, and read its log. If it listens elsewhere, give --url."
            if own.health.edge_error == "bad_request":
                advice = "If it is `hwlab-edge authz`, give the doctor the same --for."
            _add_not_edge(report, Hop.EDGE, settings, own, policy, advice)
            return public
    if edge is None:
        advice = "Give --url, to tell a broken tunnel from a stopped edge."
        add_finding("reach", Level.SKIP, "Not reached, so the fault may also be here.", advice)
        return None
    if settings.proxy and not _is_health(edge.health):
        advice = "To see its version and policy, give its admin port in --url."
        add_finding("reach", Level.OK, f"The edge answers for {settings.proxy} at {edge.url}.", advice)
        return edge
    if not _is_health(edge.health):
        message = (
            f"{edge.url} is the edge, but its version is unknown: {edge.path} {edge.health.description}."
        )
        add_finding("reach", Level.WARN, message, f"{_MOVED_ADVICE} Beside another proxy, give --for.")
        return edge
    add_finding("reach", Level.OK, f"{edge.url} runs {_identity(edge.health)}.")
    if public and _is_health(public.health) and _identity(public.health) != _identity(edge.health):
        advice = "Unless a rolling update is in progress, the tunnel leads to another deployment."
        add_finding("same", Level.WARN, f"The public address runs {_identity(public.health)}.", advice)
    match edge.health.json:
        case {"policy": {"reloadError": str(error)}}:
            add_finding(
                "policy",
                Level.WARN,
                f"The policy: {error}.",
                "Run `hwlab-edge policy check` on the file, and `policy test` if it has tests.",
            )
    return edge


async def _reach(settings: DoctorSettings, url: str, path: str, policy: Policy | None) -> ReachedEdge:
    if not settings.proxy:
        return ReachedEdge(url, path, await get(url + path, settings.timeout))
    # The policy's `pages` does not move the admin port's /health.
    health = await get(f"{url}/health", settings.timeout)
    if _is_admin_port_of_authz(health) or not health.status:
        return ReachedEdge(url, "/health", health)
    if health.edge_error == "bad_request":
        return ReachedEdge(url, "/", await ask(settings, url, paths.ALWAYS_REFUSED), only_answers=True)
    return await _find_refusal(settings, url, policy)


async def _find_refusal(settings: DoctorSettings, url: str, policy: Policy | None) -> ReachedEdge:
    """Only a refusal shows the edge behind a proxy, which may serve some paths with no question."""
    samples = paths.refused_samples(policy, settings)[:_MAX_ROUTES] if policy else []
    candidates = (paths.ALWAYS_REFUSED, paths.protected_path(policy, settings), *samples)
    tried = []
    for path in dict.fromkeys(filter(None, candidates)):
        response = await get(url + path, settings.timeout)
        tried.append(ReachedEdge(url, path, response))
        if response.is_refusal or not response.status:
            return tried[-1]
    # A failure says more than a fallback page, and a route's path more than the made-up one.
    return max(reversed(tried), key=lambda each: (each.health.status >= 500, bool(each.health.edge_error)))


def _digest(health: ProbeResult) -> object:
    return policy.get("digest") if isinstance(policy := health.json.get("policy"), dict) else None


def _identity(health: ProbeResult) -> str:
    named = [f"{name} {health.json.get(name)}" for name in ("version", "revision", "environment")]
    return ", ".join([*named, f"policy {_digest(health)}"])
