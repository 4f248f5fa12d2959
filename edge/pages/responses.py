"""Building the response to a request whose verdict is `local`."""

from base64 import b64encode
from hashlib import sha256
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from edge import __version__
from edge.gate.admit import Gate
from edge.gate.context import RequestContext
from edge.gate.responses import SERVICE_ID, error_response, json_response
from edge.http.messages import Headers, Response
from edge.pages.bundle import Bundle
from edge.pages.settings import PageSettings
from edge.policies import Policy

_LOCAL = {
    "/": "The workbench, and every other address that no route claims.",
    "/health": "Which deployment of the edge responded.",
    "/health/live": "The same, under the name that probes use.",
    "/help": "This summary of the routes.",
}


class Pages:
    def __init__(self, settings: PageSettings, gate: Gate) -> None:
        """Raises `StartError` if there is no bundle."""
        self._settings = settings
        self._gate = gate
        self.bundle = Bundle(settings.static, self._security(settings.csp))
        self._help: tuple[Policy, Response, Response] | None = None

    def respond(self, context: RequestContext) -> Response:
        request = context.request
        if context.match.segments in (("health",), ("health", "live")):
            return self.health(context.client)
        if context.match.segments == ("help",):
            if self._help is None or self._help[0] is not self._gate.policy:
                self._help = self._make_help(self._gate.policy)
            return self._help[1] if "text/html" in request.headers.get("Accept", "") else self._help[2]
        return self.bundle.respond(request, context.match.segments) or error_response(
            404, "route_not_found", "The bundle has no such file.", context.id
        )

    def health(self, client: str | None = None) -> Response:
        """`client` is the IP address that the edge sees, which shows whether a tunnel hides the real one."""
        policy = self._gate.policy
        return json_response(
            {
                "ok": True,
                "status": "ok",
                "serviceId": SERVICE_ID,
                "version": __version__,
                "revision": self._settings.revision,
                "environment": self._settings.environment,
                "policy": {
                    "digest": policy.digest,
                    "routes": len(policy.routes),
                    "reloadError": self._gate.reload_error,
                },
                "bundle": {"digest": self.bundle.digest},
                "client": client,
            }
        )

    def _make_help(self, policy: Policy) -> tuple[Policy, Response, Response]:
        summary = _summarise(policy)
        templates = Environment(
            loader=PackageLoader("edge.pages", "."), autoescape=True, undefined=StrictUndefined
        )
        style = templates.get_template("help.css").render()
        page = templates.get_template("help.html.jinja").render(summary, style=style)
        style_hash = b64encode(sha256(style.encode()).digest()).decode()
        csp = f"default-src 'none'; style-src 'sha256-{style_hash}'; img-src data:; frame-ancestors 'none'"
        headers = [
            ("Content-Type", "text/html; charset=utf-8"),
            ("Cache-Control", "no-store"),
            ("Vary", "Accept"),
        ]
        html = Response(200, [*headers, *self._security(csp)], page.encode())
        return policy, html, json_response(summary, headers=[("Vary", "Accept")])

    def _security(self, csp: str) -> Headers:
        headers = [
            ("Content-Security-Policy", csp),
            ("X-Content-Type-Options", "nosniff"),
            ("X-Frame-Options", "DENY"),
            # With `no-referrer`, our own forms would be posted with `Origin: null`, which the gate refuses.
            ("Referrer-Policy", "same-origin"),
            ("Cross-Origin-Resource-Policy", "same-origin"),
            ("Permissions-Policy", "camera=(), geolocation=(), microphone=()"),
        ]
        # Over plain HTTP, browsers ignore both headers, and log an error about the second.
        if (self._settings.public_origin or "").startswith("https:"):
            headers += [
                ("Strict-Transport-Security", "max-age=15552000"),
                ("Cross-Origin-Opener-Policy", "same-origin"),
            ]
        return headers


def _summarise(policy: Policy) -> dict[str, Any]:
    return {
        "serviceId": SERVICE_ID,
        "version": __version__,
        "policyDigest": policy.digest,
        "local": [{"path": path, "description": text} for path, text in _LOCAL.items()],
        "routes": [
            {
                "id": route.id,
                "methods": list(route.methods),
                "path": route.path,
                "access": route.access.value,
                "roles": sorted(route.roles),
                "rateLimit": str(route.rate_limit) if route.rate_limit else None,
                "description": route.description,
            }
            for route in policy.routes
        ],
    }
