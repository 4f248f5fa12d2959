"""Routes that list, create, revoke and regenerate API keys."""

from sqlite3 import Row
from typing import Annotated

from pydantic import Field

from edge.devapi import accounts
from edge.devapi.routes.table import ApiRoutes, Body, NewId, RouteRequest
from edge.devapi.wire import Answer, ApiError, Json, id_conflict, json_response, new_id, now

routes = ApiRoutes()

MAX_KEYS = 100


class NewKey(Body):
    name: Annotated[str, Field(max_length=200, pattern=r"\S")]
    request_id: NewId | None = None


@routes.add("GET", "/v1/api-keys")
def list_keys(request: RouteRequest) -> Answer:
    """The caller's keys, the default one first."""
    keys = request.db.all("SELECT * FROM api_keys WHERE user_id = ? ORDER BY rowid", request.user_id)
    return json_response({"ok": True, "keys": [_view(key) for key in keys]})


@routes.add("GET", "/v1/api-keys/{keyId}")
def get_key(request: RouteRequest) -> Answer:
    """One key. The id `default` means the caller's default key."""
    return json_response({"ok": True, "key": _view(_key(request))})


@routes.add("POST", "/v1/api-keys", 201)
def create_key(request: RouteRequest, body: NewKey) -> Answer:
    """Create a key. Only this response has its secret. A repeat with the same `requestId` creates none."""
    # Key ids are unique across all users. So hash the user's id with `requestId`, instead of using
    # `requestId` directly: an id conflict must reveal nothing about another user's keys.
    name, seed = body.name.strip(), f"{request.user_id} {body.request_id or new_id('req')}"
    key_id = f"key_{accounts.digest(seed)[:24]}"
    if earlier := request.db.one("SELECT * FROM api_keys WHERE id = ?", key_id):
        if earlier["name"] != name:
            raise id_conflict("requestId")
        return json_response({"ok": True, "duplicate": True, "key": _view(earlier)}, 201)
    sql = "SELECT count(*) FROM api_keys WHERE user_id = ? AND revoked_at IS NULL"
    if request.db.value(sql, request.user_id) >= MAX_KEYS:
        raise ApiError(409, "too_many_keys", f"You have {MAX_KEYS} active keys; revoke one first.")
    key, secret = accounts.add_key(request.db, request.user_id, key_id, name)
    return json_response({"ok": True, "duplicate": False, "key": _view(key, secret)}, 201)


@routes.add("POST", "/v1/api-keys/{keyId}/revoke")
def revoke_key(request: RouteRequest) -> Answer:
    """Revoke a key permanently."""
    key = _key(request)
    if key["secret"]:
        raise ApiError(409, "default_key", "The default key cannot be revoked; regenerate it instead.")
    request.db.update("api_keys", {"id": key["id"]}, revoked_at=key["revoked_at"] or now())
    return json_response({"ok": True, "key": _view(_key(request))})


@routes.add("POST", "/v1/api-keys/{keyId}/regenerate")
def regenerate_key(request: RouteRequest) -> Answer:
    """Give a key a new secret. The old one stops working."""
    key = _key(request)
    if key["revoked_at"]:
        raise ApiError(409, "key_revoked", "This key is revoked; create a new one.")
    secret, columns = accounts.generate_key(default=bool(key["secret"]))
    request.db.update("api_keys", {"id": key["id"]}, **columns)
    return json_response({"ok": True, "key": _view(_key(request), secret)})


def _key(request: RouteRequest) -> Row:
    key_id = request.path["keyId"]
    sql = "SELECT * FROM api_keys WHERE user_id = ? AND (id = ? OR ? AND secret IS NOT NULL)"
    if (key := request.db.one(sql, request.user_id, key_id, key_id == "default")) is None:
        raise ApiError(404, "key_not_found", "You have no API key with this id.")
    return key


def _view(key: Row, secret: str | None = None) -> Json:
    return {
        **{name: key[name] for name in ("id", "name", "prefix")},
        "isDefault": bool(key["secret"]),
        "status": "revoked" if key["revoked_at"] else "active",
        "createdAt": key["created_at"],
        "revokedAt": key["revoked_at"],
        "secret": secret or key["secret"],
    }
