"""Routes about the service itself: its status, its OpenAPI document, its provider profiles and its users."""

from dataclasses import asdict

from edge import __version__
from edge.devapi import accounts
from edge.devapi.routes.openapi import build_openapi
from edge.devapi.routes.table import ApiRoutes, RouteRequest
from edge.devapi.wire import SERVICE_ID, Answer, ApiError, Json, json_response, now

routes = ApiRoutes()


def health() -> Json:
    build = {"serviceId": SERVICE_ID, "version": __version__, "environment": "demo", "builtIn": True}
    return {"ok": True, "status": "ok", **build, "time": now()}


@routes.add("GET", "/v1")
def get_status(request: RouteRequest) -> Answer:
    """Whether the service is up."""
    return json_response(health())


@routes.add("GET", "/v1/openapi.json")
def get_openapi(request: RouteRequest) -> Answer:
    """This OpenAPI document."""
    return json_response(build_openapi(request.routes))


@routes.add("GET", "/v1/agent/provider-profiles")
def list_profiles(request: RouteRequest) -> Answer:
    """The provider profiles that a new agent session can use."""
    profiles = [asdict(profile) for profile in request.options.profiles.values()]
    return json_response({"ok": True, "defaultProfile": profiles[0]["id"], "profiles": profiles})


@routes.add("GET", "/v1/admin/users")
def list_users(request: RouteRequest) -> Answer:
    """All users, for admins only. It gives counts of their sessions and running turns, but no content."""
    if request.user["role"] != "admin":
        raise ApiError(403, "admin_required", "Only an admin may list users.")
    rows = request.db.all(
        "SELECT users.*, count(sessions.id) AS total, total(status = 'running') AS running "
        "FROM users LEFT JOIN sessions ON user_id = users.id GROUP BY users.id ORDER BY users.rowid"
    )
    users = [
        {
            **accounts.actor(row),
            "signInMethod": "oidc" if row["issuer"] else "password",
            "issuer": row["issuer"],
            "createdAt": row["created_at"],
            "sessionCount": row["total"],
            "runningTurnCount": int(row["running"]),
        }
        for row in rows
    ]
    return json_response({"ok": True, "users": users})
