"""The route table. Each module adds the routes of one subject, with the shapes of their requests."""

from edge.devapi.routes import auth, keys, pods, service, sessions, turns
from edge.devapi.routes.openapi import build_openapi
from edge.devapi.wire import Json

ROUTES = tuple(route for module in (auth, service, keys, sessions, turns, pods) for route in module.routes)


def openapi_document() -> Json:
    """Every route, with its parameters, request body, statuses and credentials, as OpenAPI 3.1."""
    return build_openapi(ROUTES)
