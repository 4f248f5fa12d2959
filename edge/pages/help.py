"""/help: the routes that one visitor may reach, as HTML or JSON."""

from base64 import b64encode
from collections.abc import Callable
from functools import cached_property
from hashlib import sha256
from typing import Any
from urllib.parse import quote

from cachetools import LRUCache
from jinja2 import Environment, PackageLoader, StrictUndefined

from edge import __version__
from edge.gate.context import RequestContext
from edge.gate.responses import SERVICE_ID, json_response
from edge.gate.settings import GateSettings
from edge.gate.sign_in import RETURN
from edge.http.messages import Headers, Response
from edge.policies import Policy, Route
from edge.policies.core.patterns import Pattern

_DESCRIPTIONS = {
    "health": "Which deployment of the edge responded.",
    "live": "The same, under the name that probes use.",
    "help": "This summary of the routes.",
}
_BUNDLE = {"path": "/", "description": "The workbench, and every other address that no route claims."}
_MAX_CACHED = 32


class HelpPage:
    """Bound to one policy. `security` gives the security headers for a Content-Security-Policy."""

    def __init__(self, policy: Policy, settings: GateSettings, security: Callable[[str], Headers]) -> None:
        self.policy = policy
        self._settings = settings
        self._security = security
        winners = {decision.route for state in policy.states for decision in state.decisions.values()}
        self._routes = [route for route in policy.routes if route in winners]
        self._responses = LRUCache[object, Response](_MAX_CACHED)

    def respond(self, context: RequestContext) -> Response:
        roles = context.caller.roles if context.caller else None
        routes = [
            each for each in self._routes if each.takes_caller(roles) and each.takes_address(context.client)
        ]
        html = "text/html" in context.request.headers.get("Accept", "")
        key = html, roles, tuple(route.id for route in routes)
        if key not in self._responses:
            summary = self._summarise(routes, roles)
            self._responses[key] = (
                self._html(summary) if html else json_response(summary, headers=[("Vary", "Accept")])
            )
        return self._responses[key]

    def _summarise(self, routes: list[Route], roles: tuple[str, ...] | None) -> dict[str, Any]:
        pages = self.policy.pages
        own = [
            {"path": str(path), "description": _DESCRIPTIONS[str(path.segments[-1])]}
            for path in pages.patterns()
        ]
        return {
            "serviceId": SERVICE_ID,
            "version": __version__,
            "policyDigest": self.policy.digest,
            "signedIn": roles is not None,
            "local": [_BUNDLE, *own] if pages.bundle else own,
            "routes": [
                {
                    "id": route.id,
                    "methods": list(route.methods),
                    "path": route.path,
                    "access": route.access.value,
                    # Only the visitor's own: the names of other roles are not theirs to see.
                    "roles": sorted(route.roles.intersection(roles or ())),
                    "rateLimit": str(route.rate_limit) if route.rate_limit else None,
                    "description": route.description,
                }
                for route in routes
            ],
        }

    @cached_property
    def _templates(self) -> Environment:
        return Environment(
            loader=PackageLoader("edge.pages", "."), autoescape=True, undefined=StrictUndefined
        )

    def _html(self, summary: dict[str, Any]) -> Response:
        style = self._templates.get_template("help.css").render()
        own_path = quote(str(Pattern((*self.policy.pages.prefix, "help"))), safe="")
        sign_in = (self._settings.sign_in_url or "").replace(RETURN, own_path)
        page = self._templates.get_template("help.html.jinja").render(
            summary,
            style=style,
            cookie=self._settings.cookie_name,
            bundle=self.policy.pages.bundle,
            sign_in=sign_in,
        )
        style_hash = b64encode(sha256(style.encode()).digest()).decode()
        csp = f"default-src 'none'; style-src 'sha256-{style_hash}'; img-src data:; frame-ancestors 'none'"
        headers = [
            ("Content-Type", "text/html; charset=utf-8"),
            ("Cache-Control", "no-store"),
            ("Vary", "Accept"),
        ]
        return Response(200, [*headers, *self._security(csp)], page.encode())
