"""The response of `/health`, on the public port and on the admin port."""

from dataclasses import dataclass

from edge import __version__
from edge.gate.admit import Gate
from edge.gate.responses import SERVICE_ID, json_response
from edge.http.messages import Response
from edge.pages.settings import PageSettings


@dataclass(frozen=True, slots=True)
class Health:
    settings: PageSettings
    gate: Gate
    # The digest of the bundle. None if this process serves none.
    bundle: str | None
    # The proxy that this process answers, if it is `hwlab-edge authz`.
    authz: str | None = None

    def respond(self, client: str | None = None) -> Response:
        """`client` is the IP address that the edge sees, which shows whether a tunnel hides the real one."""
        policy = self.gate.policy
        return json_response(
            {
                "ok": True,
                "status": "ok",
                "serviceId": SERVICE_ID,
                "version": __version__,
                "revision": self.settings.revision,
                "environment": self.settings.environment,
                "policy": {
                    "digest": policy.digest,
                    "routes": len(policy.routes),
                    "reloadError": self.gate.reload_error,
                },
                "bundle": {"digest": self.bundle},
                "client": client,
            }
            | ({"authz": self.authz} if self.authz else {})
        )
