"""Building the response to a request whose verdict is `local`."""

from edge.gate.admit import Gate
from edge.gate.context import RequestContext
from edge.gate.cors import preflight_response
from edge.gate.responses import error_response
from edge.http.messages import Headers, Response
from edge.pages.bundle import Bundle
from edge.pages.health import Health
from edge.pages.help import HelpPage
from edge.pages.settings import PageSettings
from edge.policies.core.own_pages import Page


class Pages:
    def __init__(self, settings: PageSettings, gate: Gate) -> None:
        """Raises `StartError` if there is no bundle."""
        self._settings = settings
        self._gate = gate
        self.bundle = Bundle(settings.static, self._security(settings.csp), settings.immutable)
        self.health = Health(settings, gate, self.bundle.digest)
        self._help: HelpPage | None = None

    def respond(self, context: RequestContext) -> Response:
        request, page = context.request, context.decision.page
        if page is Page.HEALTH:
            return self.health.respond(context.client)
        if page is Page.PREFLIGHT:
            return context.with_added_headers(preflight_response(request))
        if page is Page.HELP:
            if self._help is None or self._help.policy is not self._gate.policy:
                self._help = HelpPage(self._gate.policy, self._settings, self._security)
            return context.with_added_headers(self._help.respond(context))
        return self.bundle.respond(request, context.match.segments) or error_response(
            404, "route_not_found", "The bundle has no such file.", context.id
        )

    def _security(self, csp: str) -> Headers:
        headers = [
            ("Content-Security-Policy", csp),
            ("X-Content-Type-Options", "nosniff"),
            ("X-Frame-Options", "DENY"),
            # With `no-referrer`, our own forms would be posted with `Origin: null`, refused on plain HTTP.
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
