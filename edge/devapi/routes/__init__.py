"""The route table, `ROUTES`.

`auth`, `service`, `keys`, `sessions`, `turns` and `pods` each define the handlers of one subject, and the
models of their request bodies. `table` has the types that they share, and `openapi` describes a route table.

Some names here are public. In the OpenAPI document, a handler's name is the `operationId`, its docstring is
the `summary`, and a body model's name is the schema's name. `dialects` also refers to handlers by name.
"""

from edge.devapi.routes import auth, keys, pods, service, sessions, turns
from edge.devapi.routes.openapi import build_openapi
from edge.devapi.wire import Json

ROUTES = tuple(route for module in (auth, service, keys, sessions, turns, pods) for route in module.routes)


def openapi_document() -> Json:
    """Describe every route, with its parameters, request body, statuses and credentials, as OpenAPI 3.1."""
    return build_openapi(ROUTES)
