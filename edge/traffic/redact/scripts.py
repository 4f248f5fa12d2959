"""Telling a secret from code, in scripts and style sheets.

In a log, `token=abc` holds a secret. In a script it assigns a variable, and masking `abc` breaks the script.
So in code, a name marks a secret only in a literal or a comment, and whatever else the patterns for text find
must look random. In doubt, a literal is masked: a leak is worse than a changed string. The code is not
parsed: it may be cut short, or be TypeScript inside a source map.
"""

import re
from collections.abc import Callable

from edge.logins.credentials import COOKIE
from edge.traffic.redact.literals import Literals
from edge.traffic.redact.secrets import MIN_PHRASE_CHARS, PASSWORD_WORDS, SECRET_WORDS, SecretPattern

_CODE_TYPE = re.compile(
    r"(?:text|application)/(?:x-)?(?:(?:java|ecma|type|j)script|jsx|babel)|text/css|module"
)
_CODE_PATH = re.compile(r"\.(?:[cm]?js|css)$")
_UNSPECIFIC_TYPES = ("", "text/plain", "application/octet-stream", "x-unknown")
# Group 1 is the start tag, group 2 the element's name, and group 3 its content.
EMBEDDED_CODE = re.compile(r"(<(script|style)\b[^<>]*+>)(.*?)(?=</\2|\Z)", re.IGNORECASE | re.DOTALL)
_TYPE_ATTRIBUTE = re.compile(r"""\stype\s?=\s?["']?([^\s"'>;]*+)""", re.IGNORECASE)

# A name, a sign and a literal. Inside another literal, its quotes are escaped.
_NAMED_LITERAL = re.compile(
    rf"""(?P<name>{SECRET_WORDS})(?:\\{{0,7}}+["'`]\]?)?\s{{0,16}}+(?::\s?string\s?(?==))?"""
    r"""(?P<sign>[=!]==?|\|\||\?\?|(?<=["'`]),|[:=])"""
    r"""\s{0,32}+(?P<quote>\\{0,7}+["'`])(?P<value>(?:(?!(?P=quote))(?:[^\\\r\n]|\\.))++)(?=(?P=quote)|\Z)""",
    re.IGNORECASE,
)
_LOOK_BACK_CHARS = 64
# Before a colon, these show that the name is no object's key: `a ? b.token : "x"`, `case "token": "x"`.
_NOT_A_KEY = re.compile(r"""(?:\?\s*+|\bcase\s++)\\*+["'`]?[\w$.-]*+\Z""")
# Any literal under these names is a secret. Under a plain `token` or `credentials`, words are not.
_SURE_NAME = re.compile(
    rf"(?:{PASSWORD_WORDS}|^pass|^pwd|{COOKIE}|secret|[\w-]key"
    r"|(?:access|api|auth|bearer|refresh|session|[cx]srf)[_-]?token)\Z",
    re.IGNORECASE,
)
# In `"token="+a+"&b"`, the first quote ends a literal, and what follows it is code.
_CODE_BETWEEN_LITERALS = re.compile(
    r"""(?![\w+/]++=++$)\s*+(?:[+,;:)\]}?|&.=<>/'"`\\]|!=).*(?:[(){}\[;'"`]|[+,:=?|&]\s?$)|\s*+[+,:]\s*+$"""
)
# The same in code that is itself quoted, as for `eval`.
_CONCATENATION = re.compile(r"""\\*+["']?\s*+(?:\+|\.concat\()[\w$.,+()\[\] ]*[+,(]\s?\\{0,7}+["']?$""")
_PLACEHOLDER = re.compile(
    r"\$\{[\w .:-]++\}|\{\{[\w .|-]++\}\}|\{%[\w .|-]++%\}|<%=?[\w .-]++%>"
    r"|^(?:[a-z_-]*+\.\.\.|<[\w -]++>|\{\w*+\}|\$[A-Z_]++|\$\d|%s)$"
)
_SECRET_WORD = re.compile(SECRET_WORDS, re.IGNORECASE)
# A sentence, a constant's name, a path or a selector.
_DESCRIPTION = re.compile(r"[A-Z][^ _]*+ |[A-Z]++_[A-Z_]++$|[/#.]|\S++(?: \S++){5}")
# What a form's field or a header that holds a secret is called.
_LABEL_WORDS = {
    *("pass", "password", "passphrase", "secret", "token", "key", "api", "access", "client", "x"),
    *("your", "new", "current", "old", "confirm", "field", "input", "widget", "string"),
    *("null", "undefined", "true", "false"),
}
_NAME_PART = re.compile(r"[A-Z]++(?![a-z])|[A-Z]?[a-z]++|\d++")
_ESCAPED_CHARACTER = re.compile(r"\\{1,4}+(?:u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2})")
_LAST_NAME = re.compile(r"(?<![\w-])([\w-]*+)(?:[=:：] {0,2})?\Z")
_DIGIT_IN_WORD = re.compile(r"[A-Za-z]\d|\d[A-Za-z]|\d{3}")
_WORD = re.compile(r"[A-Z]?[a-z]{3,}+")
# Too long or too hard to pronounce for a word.
_NOT_A_WORD = re.compile(r"[a-z]{16}|[A-Z]{16}|[b-df-hj-np-tv-xz]{7}|[B-DF-HJ-NP-TV-XZ]{7}")
_JOINED_WORDS = re.compile(r"(?:(?:[A-Z]?[a-z]++|[A-Z]++)(?:[-_.]|$))++")
_DIGITS = re.compile(r"\d++")
_LONG_RUN = re.compile(r"[A-Za-z0-9]{12,}+|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}")
_TOKEN_START = re.compile(r"(?![+.=])[\w.~+/=%-]*+", re.ASCII)
_TOKEN_LIKE = re.compile(r"\w[\w.~+/-]*+", re.ASCII)
_CODE_SIGN = re.compile(r"""["'`(){}]|^\$""")
# The start of a token that may also be the start of a class name in CSS, or of a property's path.
_AMBIGUOUS_PREFIX = re.compile(r"sk-|\w{2,4}\.")


def is_code(media_type: str, url: str = "") -> bool:
    if media_type in _UNSPECIFIC_TYPES:
        return bool(_CODE_PATH.search(url.partition("?")[0]))
    return bool(_CODE_TYPE.fullmatch(media_type))


def holds_code(start_tag: str) -> bool:
    """False for an element that holds data or a template, such as `<script type="application/json">`."""
    found = _TYPE_ATTRIBUTE.search(start_tag)
    return not (found and found[1]) or is_code(found[1].lower())


def looks_random(text: str) -> bool:
    """Whether `text` has a long run of letters and digits that is not an identifier made of words."""
    return any(
        _NOT_A_WORD.search(run)
        or len(_DIGITS.findall(run)) >= 3
        or not ((run.isalpha() and run.isupper()) or _is_mostly_words(run))
        for run in _LONG_RUN.findall(text)
    )


def _is_mostly_words(text: str) -> bool:
    return 2 * sum(map(len, _WORD.findall(text))) >= len(text)


def _looks_generated(text: str) -> bool:
    """Whether `text` looks like a key, or like a password whose punctuation leaves no long run."""
    if len(text) >= MIN_PHRASE_CHARS and text.isascii() and " " not in text:
        return not (_is_words(text) and (_is_mostly_words(text) or _JOINED_WORDS.fullmatch(text)))
    return looks_random(text)


def is_label(text: str, name: str = "") -> bool:
    """Whether `text` only names a secret: `new-password`, `Enter your password`, or its own `name` again.

    Words in other alphabets are taken to be a translation of a label.
    """
    if not _is_words(text):
        return False
    if (_DESCRIPTION.match(text) or not text.isascii()) and _SECRET_WORD.search(text):
        return True
    return _names_itself(text, name)


def _names_itself(text: str, name: str) -> bool:
    return _name_parts(text) <= _LABEL_WORDS | _name_parts(name) and not _looks_generated(text)


def _name_parts(text: str) -> set[str]:
    return set(map(str.lower, _NAME_PART.findall(text)))


def _is_words(text: str) -> bool:
    return not (
        any(len(each) > 5 and _DIGIT_IN_WORD.search(each) for each in text.split()) or looks_random(text)
    )


def is_token(text: str) -> bool:
    """Whether code that has the format of a token is one. `.sk-three-bounce-spinner` is not."""
    return not _AMBIGUOUS_PREFIX.match(text) or looks_random(text)


def _is_template(text: str) -> bool:
    """Whether `text` is filled in later, and has no secret beside what is filled in."""
    if _CONCATENATION.match(text):
        return not looks_random(text)
    rest, placeholders = _PLACEHOLDER.subn("", text)
    return bool(placeholders) and not _looks_generated(rest)


def secret_part(found: re.Match[str], pattern: SecretPattern, literals: Literals, cookie_name: str) -> str:
    """Return the start of group 2 that is a secret, or else "". A pattern for text may run on into code."""
    at = found.start(2)
    # A last backslash escapes the literal's closing quote.
    value = found[2].rstrip("\\")
    if found[1].startswith("://"):
        is_text = literals.end_of(at) >= found.end() or not _CODE_SIGN.search(value)
        return value if is_text and not _is_template(value) else ""
    if not pattern.matches_code:
        return "" if _CODE_SIGN.search(value) or is_label(value.replace("\\n", " ")) else value
    name = _name_before(found.string, at)
    is_sure = name == cookie_name or _SURE_NAME.search(name)
    if is_sure and (end := literals.end_of(at)) >= 0:
        value = value[: end - at]
        # The pattern stops at the brace of `${secret}`.
        return "" if value == "$" or _is_template(value) or _names_itself(value, name) else value
    value = start[0] if (start := _TOKEN_START.match(value)) else ""
    if _is_words(value):
        return ""
    return value if looks_random(value) or (is_sure and value.isdigit()) or literals.end_of(at) >= 0 else ""


def _name_before(code: str, at: int) -> str:
    return found[1] if (found := _LAST_NAME.search(_before(code, at))) else ""


def _before(code: str, at: int) -> str:
    return code[max(0, at - _LOOK_BACK_CHARS) : at]


def mask_random_words(code: str, mask: Callable[[str], str]) -> str:
    return _TOKEN_LIKE.sub(lambda found: mask(found[0]) if looks_random(found[0]) else found[0], code)


def mask_literals(literals: Literals, mask: Callable[[str], str]) -> str:
    """Replace the content of each quoted literal that its name marks as a secret."""
    code, pieces, done, at = literals.code, [], 0, 0
    while found := _NAMED_LITERAL.search(code, at):
        at = found.start("value")
        if _is_secret_literal(found, literals):
            pieces += [code[done:at], mask(found["value"])]
            done = at = found.end()
    return "".join([*pieces, code[done:]])


def _character(escape: re.Match[str]) -> str:
    return chr(int(escape[0].lstrip("\\")[1:], 16))


def _is_secret_literal(found: re.Match[str], literals: Literals) -> bool:
    code, value = found.string, _ESCAPED_CHARACTER.sub(_character, found["value"])
    name = _name_before(code, found.end("name"))
    is_sure = bool(_SURE_NAME.search(name))
    end = literals.end_of(found.start("value"))
    if found["sign"] not in (":", "="):
        # A comparison, a default or the next argument is often no value of the name.
        return is_sure and end == found.end() and _looks_generated(value) and not _is_template(value)
    if end >= found.end():
        if _is_template(value):
            return False
        if _looks_generated(value) if is_sure else looks_random(value):
            return True
    elif end >= 0 or _CODE_BETWEEN_LITERALS.match(value):
        # The value runs past the end of its literal, or it is code.
        return False
    if is_label(value, name) or (found["sign"] == ":" and _NOT_A_KEY.search(_before(code, found.start()))):
        return False
    return is_sure or not _is_words(value)
