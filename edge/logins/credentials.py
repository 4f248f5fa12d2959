"""Finding the credentials in a request's headers, and removing all but the one that was checked."""

import re
from collections.abc import Iterable
from typing import NamedTuple

COOKIE = "hwlab_session"
MAX_LOGIN_COOKIES = 8
CREDENTIAL_HEADERS = frozenset({"cookie", "authorization", "x-api-key"})

# Matches a login cookie inside another cookie, or in another letter case. Some backends would accept it,
# because they also split cookies at spaces or commas, or ignore case. Such a cookie is dropped.
_HIDDEN_LOGIN = re.compile(rf'(?:^|[\s,"]){COOKIE}\s*=', re.IGNORECASE)


class Credential(NamedTuple):
    """`header` is the one that carried it: `Cookie`, `Authorization` or `X-Api-Key`."""

    header: str
    secret: str

    def as_header(self) -> tuple[str, str]:
        prefix = {"Cookie": f"{COOKIE}=", "Authorization": "Bearer "}.get(self.header, "")
        return self.header, prefix + self.secret

    def __repr__(self) -> str:
        return f"<credential in {self.header}>"


class PresentedCredentials:
    """The credentials of one request.

    Cookies are parsed here and not by `http.cookies`. It stops at values with JSON or unbalanced quotes,
    which other applications on the same host do set, and it cannot hold two cookies of the same name.
    """

    __slots__ = ("_pairs", "cookies", "keys")

    def __init__(self, headers: Iterable[tuple[str, str]]) -> None:
        self.keys: list[Credential] = []
        self.cookies: list[Credential] = []
        self._pairs: list[str | Credential] = []
        for name, value in headers:
            name = name.lower()
            if name == "cookie":
                self._read_cookies(value)
            elif name == "authorization":
                scheme, _, key = value.partition(" ")
                if scheme.lower() == "bearer" and (key := key.strip()):
                    self.keys.append(Credential("Authorization", key))
            elif name == "x-api-key" and value:
                self.keys.append(Credential("X-Api-Key", value))

    def _read_cookies(self, line: str) -> None:
        for pair in line.split(";"):
            pair = pair.strip(" \t")
            name, _, value = pair.partition("=")
            if name.rstrip() == COOKIE:
                cookie = Credential("Cookie", value.lstrip())
                if cookie.secret and cookie not in self.cookies[:MAX_LOGIN_COOKIES]:
                    self.cookies.append(cookie)
                    self._pairs.append(cookie)
            elif pair and not _HIDDEN_LOGIN.search(pair):
                self._pairs.append(pair)

    def problem(self) -> str | None:
        """Why these credentials cannot be checked, or None if they can."""
        if len(self.keys) > 1 and len({key.secret for key in self.keys}) > 1:
            return "The request carries two different API keys; send one."
        if len(self.cookies) > MAX_LOGIN_COOKIES:
            return (
                f"The request carries more than {MAX_LOGIN_COOKIES} login cookies; clear this site's cookies."
            )
        return None

    def only(self, checked: Credential | None) -> list[tuple[str, str]]:
        """The credential headers to forward: `checked`, plus the cookies of other applications."""
        pairs = []
        for pair in self._pairs:
            if isinstance(pair, str):
                pairs.append(pair)
            elif pair == checked:
                pairs.append(f"{COOKIE}={pair.secret}")
        headers = [("Cookie", "; ".join(pairs))] if pairs else []
        if checked is not None and checked.header != "Cookie":
            headers.append(checked.as_header())
        return headers


def issued_cookie(set_cookie: str) -> Credential | None:
    """The login cookie that a `Set-Cookie` header sets, or None."""
    name, _, value = set_cookie.partition(";")[0].partition("=")
    return Credential("Cookie", value.strip()) if name.strip() == COOKIE and value.strip() else None
