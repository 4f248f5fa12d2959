"""User accounts, and authentication by password, login cookie or API key."""

import hashlib
import secrets
from dataclasses import dataclass, field
from sqlite3 import Row

from edge.devapi.database import Database
from edge.devapi.wire import Json, new_id, now

SEEDED_USERS = {"admin": "Admin", "engineer": "Engineer", "user-a": "User A", "user-b": "User B"}


@dataclass(frozen=True, slots=True)
class Account:
    """An account that the first start created (a seeded account), with its generated password and API key."""

    username: str
    password: str = field(repr=False)
    api_key: str = field(repr=False)
    role: str


@dataclass(frozen=True, slots=True)
class AuthenticatedUser:
    user: Row
    method: str  # "cookie" or "api-key"
    expires_at: str | None  # when the login expires; None for an API key


def seed(db: Database) -> None:
    if db.one("SELECT 1 FROM users") is None:
        for username, display_name in SEEDED_USERS.items():
            role = "admin" if username == "admin" else "user"
            add_user(db, username, display_name, role, password=secrets.token_hex(10))


def seeded_accounts(db: Database) -> tuple[Account, ...]:
    rows = db.all(
        "SELECT username, password, secret, role FROM users JOIN api_keys ON user_id = users.id "
        "WHERE password IS NOT NULL AND secret IS NOT NULL ORDER BY users.rowid"
    )
    return tuple(Account(*row) for row in rows)


def add_user(db: Database, username: str, display_name: str, role: str, **credentials: str) -> Row:
    names = {"username": username, "display_name": display_name, "role": role}
    user = db.insert("users", id=new_id("usr"), created_at=now(), **names, **credentials)
    db.insert("workspaces", user_id=user["id"], id=new_id("wsp"), revision=1, updated_at=now())
    add_key(db, user["id"], new_id("key"), "Default", default=True)
    return user


def actor(user: Row) -> Json:
    """The user as JSON. cloud-api calls this object an actor."""
    return {
        "id": user["id"],
        "username": user["username"],
        "displayName": user["display_name"],
        "role": user["role"],
        "status": "active",
    }


def digest(secret: str) -> str:
    # Every secret here is long and random, so a slow password hash would add no protection.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def add_key(db: Database, user_id: str, key_id: str, name: str, *, default: bool = False) -> tuple[Row, str]:
    secret, columns = generate_key(default=default)
    key = db.insert("api_keys", id=key_id, user_id=user_id, name=name, created_at=now(), **columns)
    return key, secret


def generate_key(*, default: bool) -> tuple[str, dict[str, str | None]]:
    """Return a new secret and its `api_keys` columns. Only a default key's secret is stored in plain text."""
    secret = f"hwl_live_{secrets.token_hex(20)}"
    return secret, {"digest": digest(secret), "prefix": secret[:12], "secret": secret if default else None}


def by_password(db: Database, username: str, password: str) -> Row | None:
    user = db.one("SELECT * FROM users WHERE username = ? AND password IS NOT NULL", username.strip().lower())
    if user is None or not secrets.compare_digest(digest(user["password"]), digest(password)):
        return None
    return user


def by_key(db: Database, secret: str) -> AuthenticatedUser | None:
    user = db.one(
        "SELECT users.* FROM api_keys JOIN users ON user_id = users.id "
        "WHERE digest = ? AND revoked_at IS NULL",
        digest(secret),
    )
    return None if user is None else AuthenticatedUser(user, "api-key", None)


def by_cookie(db: Database, token: str) -> AuthenticatedUser | None:
    user = db.one(
        "SELECT users.*, expires_at FROM logins JOIN users ON user_id = users.id "
        "WHERE digest = ? AND expires_at > ?",
        digest(token),
        now(),
    )
    return None if user is None else AuthenticatedUser(user, "cookie", user["expires_at"])


def start_login(db: Database, user: Row, seconds: float) -> tuple[AuthenticatedUser, str]:
    token = secrets.token_urlsafe(32)
    db.run("DELETE FROM logins WHERE expires_at <= ?", now())
    login = db.insert("logins", digest=digest(token), user_id=user["id"], expires_at=now(plus=seconds))
    return AuthenticatedUser(user, "cookie", login["expires_at"]), token


def end_login(db: Database, token: str) -> None:
    db.run("DELETE FROM logins WHERE digest = ?", digest(token))
