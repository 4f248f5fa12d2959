"""Finding the credentials in a request's headers, and removing all but the one that was checked."""

import re
from collections.abc import Iterable
from typing import NamedTuple

COOKIE = "hwlab_session"
MAX_LOGIN_COOKIES = 8
CREDENTIAL_HEADERS = frozenset({"cookie", "authorization", "x-api-key"})

# A browser that has signed in with one of these schemes sends it by itself, as it sends a cookie.
_AMBIENT_SCHEMES = frozenset({"basic", "digest", "negotiate", "ntlm"})


class CredentialNames:
    """What a login is called: the name of its cookie, and the `Authorization` schemes of keys."""

    def __init__(self, cookie: str = COOKIE, key_schemes: Iterable[str] = ()) -> None:
        self.cookie = cookie
        # As they were given, without the `Bearer` that always counts.
        self.extra_schemes = tuple(scheme for scheme in key_schemes if scheme.lower() != "bearer")
        self.key_schemes = frozenset({"bearer", *map(str.lower, self.extra_schemes)})
        # Matches a login cookie inside another cookie, or in another letter case. Some backends would accept
        # it, because they also split cookies at spaces or commas, or ignore case. Such a cookie is dropped.
        self.hidden_cookie = re.compile(rf'(?:^|[\s,"]){re.escape(cookie)}\s*=', re.IGNORECASE)


DEFAULT_NAMES = CredentialNames()


class Credential(NamedTuple):
    """`header` is the one that carried it: `Cookie`, `Authorization` or `X-Api-Key`."""

    header: str
    secret: str
    # The cookie's name, or the scheme of `Authorization`. Empty for `hwlab_session` and for `Bearer`.
    name: str = ""

    def as_header(self) -> tuple[str, str]:
        if self.header == "Cookie":
            return self.header, f"{self.name or COOKIE}={self.secret}"
        if self.header == "Authorization":
            return self.header, f"{self.name or 'Bearer'} {self.secret}"
        return self.header, self.secret

    def __repr__(self) -> str:
        return f"<credential in {self.header}>"


def login_cookie(value: str, name: str = COOKIE) -> Credential:
    return Credential("Cookie", value, "" if name == COOKIE else name)


def typed_key(text: str, names: CredentialNames, like: Credential | None = None) -> Credential:
    """A key that a user gave to a command, with or without its scheme.

    A bare key gets the scheme of `like`, or else the first of `names`, but never one that needs a password.
    """
    if keys := PresentedCredentials([("Authorization", text)], names).keys:
        return keys[0]
    schemes = [like.name] if like and like.header == "Authorization" else []
    usable = (each for each in (*schemes, *names.extra_schemes) if each.lower() not in _AMBIENT_SCHEMES)
    return Credential("Authorization", text, next(usable, ""))


class PresentedCredentials:
    """The credentials of one request.

    Cookies are parsed here and not by `http.cookies`. It stops at values with JSON or unbalanced quotes,
    which other applications on the same host do set, and it cannot hold two cookies of the same name.
    """

    __slots__ = ("_pairs", "cookies", "keys", "other_schemes")

    def __init__(self, headers: Iterable[tuple[str, str]], names: CredentialNames = DEFAULT_NAMES) -> None:
        self.keys: list[Credential] = []
        self.cookies: list[Credential] = []
        # The `Authorization` headers that hold no key, such as an application's own token.
        self.other_schemes: tuple[tuple[str, str], ...] = ()
        self._pairs: list[str | Credential] = []
        for header, value in headers:
            name = header.lower()
            if name == "cookie":
                self._read_cookies(value, names)
            elif name == "authorization":
                scheme, *rest = value.split(maxsplit=1) or [""]
                if scheme.lower() not in names.key_schemes:
                    self.other_schemes += ((header, value),)
                elif rest:
                    scheme = "" if scheme.lower() == "bearer" else scheme
                    self.keys.append(Credential("Authorization", rest[0].rstrip(), scheme))
            elif name == "x-api-key" and value:
                self.keys.append(Credential("X-Api-Key", value))

    def _read_cookies(self, line: str, names: CredentialNames) -> None:
        for pair in line.split(";"):
            pair = pair.strip(" \t")
            name, _, value = pair.partition("=")
            if name.rstrip() == names.cookie:
                cookie = login_cookie(value.lstrip(), names.cookie)
                if cookie.secret and cookie not in self.cookies[:MAX_LOGIN_COOKIES]:
                    self.cookies.append(cookie)
                    self._pairs.append(cookie)
            elif pair and not names.hidden_cookie.search(pair):
                self._pairs.append(pair)

    @property
    def has_explicit_key(self) -> bool:
        """Whether the request has a key that another site's page could not have made a browser send."""
        return bool(self.keys) and self.keys[0].name.lower() not in _AMBIENT_SCHEMES

    def problem(self) -> str | None:
        """Why these credentials cannot be checked, or None if they can."""
        if len(self.keys) > 1 and len({key.secret for key in self.keys}) > 1:
            return "The request carries two different API keys; send one."
        if len(self.cookies) > MAX_LOGIN_COOKIES:
            return (
                f"The request carries more than {MAX_LOGIN_COOKIES} login cookies; clear this site's cookies."
            )
        return None

    def only(self, checked: Credential | None, renewed: Credential | None = None) -> list[tuple[str, str]]:
        """The credential headers to forward: `checked`, plus the cookies of other applications.

        `renewed` is the cookie that the login check issued in place of `checked`.
        """
        pairs = []
        for pair in self._pairs:
            if isinstance(pair, str):
                pairs.append(pair)
            elif pair == checked:
                pairs.append(f"{pair.name or COOKIE}={(renewed or pair).secret}")
        headers = [("Cookie", "; ".join(pairs))] if pairs else []
        if checked is not None and checked.header != "Cookie":
            headers.append(checked.as_header())
        return headers

    def without_login(self) -> list[tuple[str, str]]:
        """The credential headers for a backend that must not hold the login: only its own credentials."""
        return [*self.only(None), *self.other_schemes]


def set_cookie_name(set_cookie: str) -> str:
    return set_cookie.partition(";")[0].partition("=")[0].strip()


def issued_cookie(set_cookie: str, name: str = COOKIE) -> Credential | None:
    """The login cookie that a `Set-Cookie` header sets, or None."""
    value = set_cookie.partition(";")[0].partition("=")[2].strip()
    return login_cookie(value, name) if value and set_cookie_name(set_cookie) == name else None
