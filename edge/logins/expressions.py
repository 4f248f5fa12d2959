"""Reading a caller from a JSON document with JMESPath: a login service's response, or a token's claims."""

from collections.abc import Mapping
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError, ParseError
from jmespath.functions import Functions

from edge.logins.caller import Caller

# A caller's roles are cached, and may be sent to the backend in one header.
MAX_ROLES = 256
MAX_ROLES_CHARS = 8000


class UnreadableCaller(ValueError):
    """The document cannot be read as a caller. The message quotes nothing from the document."""


class Expression:
    def __init__(self, text: str) -> None:
        """Raises `ValueError`, with a message for whoever wrote `text`."""
        self.text = text
        try:
            self._compiled = jmespath.compile(text)
            _check_calls(self._compiled.parsed)
        except ParseError as error:
            place = min(error.lex_position + 1, len(text))
            raise ValueError(f"is not a JMESPath expression: see character {place} of {text!r}") from None
        except (JMESPathError, RecursionError):
            raise ValueError("must be a JMESPath expression, such as user.id") from None

    def search(self, document: object) -> object:
        try:
            return self._compiled.search(document)
        # The library lets Python's own errors through, as for `'a' < 1`. Its messages quote the document.
        except Exception as error:
            raise UnreadableCaller(f"the expression {self.text} failed ({type(error).__name__})") from None


def _check_calls(node: object) -> None:
    """The library finds an unknown function only when it is called, which would be at someone's sign-in."""
    if not isinstance(node, Mapping):
        return
    if node["type"] == "function_expression":
        table: Mapping[str, Any] = Functions.FUNCTION_TABLE
        if (name := node["value"]) not in table:
            raise ValueError(f"JMESPath has no function {name}()")
        wanted, given = table[name]["signature"], len(node["children"])
        if given < len(wanted) or (given > len(wanted) and not wanted[-1].get("variadic")):
            raise ValueError(f"{name}() is given {given} arguments, but takes {len(wanted)}")
    for child in node["children"]:
        _check_calls(child)


class CallerReader:
    def __init__(self, id_from: str, roles_from: str) -> None:
        self.id_from, self.roles_from = Expression(id_from), Expression(roles_from)

    def __call__(self, document: object) -> Caller | None:
        """None if the document names nobody. Raises `UnreadableCaller`."""
        if (caller_id := read_id(self.id_from, document)) is None:
            return None
        return Caller(caller_id, _roles(self.roles_from.search(document)))


def read_id(expression: Expression, document: object) -> str | None:
    found = expression.search(document)
    # `active && id` gives false for a user who is not active.
    if found is None or found is False or found == "":
        return None
    if found is True or not isinstance(found, str | int):
        raise UnreadableCaller(f"{expression.text} is neither a string nor a whole number")
    return str(found)


def _roles(found: object) -> tuple[str, ...]:
    listed = found if isinstance(found, list) else [found]
    roles = tuple(dict.fromkeys(role for role in listed if role and isinstance(role, str)))
    # Keeping only the first ones would make access depend on the order of the list.
    if len(roles) > MAX_ROLES or sum(map(len, roles)) > MAX_ROLES_CHARS:
        raise UnreadableCaller(
            f"the caller has over {MAX_ROLES} roles, or {MAX_ROLES_CHARS} characters of roles"
        )
    return roles
