"""Builds the OpenAPI document from the route table that dispatch uses, so the two cannot differ."""

import re
from collections.abc import Sequence
from http import HTTPStatus

from pydantic.json_schema import models_json_schema

from edge import __version__
from edge.devapi.routes.table import LOGIN_COOKIE, ApiRoute
from edge.devapi.wire import Json

_SCHEMAS = "#/components/schemas/"
_CREDENTIALS = {
    "cookie": {"type": "apiKey", "in": "cookie", "name": LOGIN_COOKIE},
    "bearer": {"type": "http", "scheme": "bearer"},
    "apiKey": {"type": "apiKey", "in": "header", "name": "X-Api-Key"},
}


def build_openapi(routes: Sequence[ApiRoute]) -> Json:
    paths: dict[str, Json] = {}
    for route in routes:
        paths.setdefault(route.path, {})[route.method.lower()] = _operation(route)
    _, schemas = models_json_schema(
        [(route.body, "validation") for route in routes if route.body], ref_template=_SCHEMAS + "{model}"
    )
    return {
        "openapi": "3.1.0",
        "info": {"title": "hwlab cloud-api (built-in backend)", "version": __version__},
        "security": [{name: []} for name in _CREDENTIALS],
        "paths": paths,
        "components": {"schemas": schemas["$defs"], "securitySchemes": _CREDENTIALS},
    }


def _operation(route: ApiRoute) -> Json:
    locations = [(name, "path") for name in re.findall(r"\{(\w+)\}", route.path)]
    locations += [(name, "query") for name in route.query]
    operation: Json = {
        "operationId": route.handler.__name__,
        "summary": route.handler.__doc__ or "",
        "parameters": [
            {"name": name, "in": location, "required": location == "path", "schema": {"type": "string"}}
            for name, location in locations
        ],
        "responses": {
            **{str(status): {"description": HTTPStatus(status).phrase} for status in route.statuses},
            "default": {"description": "A refusal: {error: {code, message, details, audit}}"},
        },
    }
    if route.public:
        operation["security"] = []
    if route.body:
        media_types = ["application/json", *(["application/x-www-form-urlencoded"] if route.form else [])]
        schema = {"$ref": _SCHEMAS + route.body.__name__}
        operation["requestBody"] = {"content": {media_type: {"schema": schema} for media_type in media_types}}
    return operation
