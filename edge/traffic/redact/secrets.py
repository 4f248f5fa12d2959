"""What marks a secret in text: its name, or its format.

Every pattern here runs on untrusted text, so each must take linear time (no catastrophic backtracking).
"""

import re
from typing import NamedTuple

from edge.logins.credentials import COOKIE, CredentialNames
from edge.traffic.redact.providers import AWS_SECRET_KEY, WEBHOOKS

MASK = "REDACTED"
KEY_PREFIX = "hwl_live_"
# A shorter secret is masked where its name identifies it, but is not searched for elsewhere, because it may
# be an ordinary word.
MIN_PHRASE_CHARS = 8

PASSWORD_WORDS = r"pass(?:word|wd|phrase|code)|密码|口令"
SECRET_WORDS = (
    rf"(?:{PASSWORD_WORDS})[\w-]{{0,16}}+|secret|token|(?:api|access|private|secret|signing)[_-]?key|authorization"
    r"|cookie|credentials?|hwlab_session|code[_-]?verifier|assertion|jwt"
)
_PASSWORD_NAME = re.compile(rf"{PASSWORD_WORDS}|^(?:pass|pwd|pin|otp)$", re.IGNORECASE)
_SECRET_NAME = re.compile(rf"(?:{SECRET_WORDS})s?(?<!tokens)\]?$|^(?:pass|pwd|otp)$", re.IGNORECASE)
# Names that mark a secret in a query or a form. In JSON they are ordinary field names, and mark a secret only
# if the value looks random.
_PARAMETER = (
    r"code|state|session_state|nonce|code_challenge|key|sig|signature|ticket|auth|sid|session(?!=ses_)|pass|pwd|otp"
    r"|id_token_hint|samlresponse|relaystate|_?csrf|_?xsrf"
)
PARAMETER_NAME = re.compile(rf"{_PARAMETER}|x-\w+-signature", re.IGNORECASE)
RANDOM = re.compile(r"(?=.*[0-9A-Z])(?![A-Z_]+$)[\w.~+/=-]{16,}", re.ASCII)
MASKED = re.compile(rf"(?:{KEY_PREFIX})?{MASK}(?:-[0-9a-f]{{8}})?")


class SecretPattern(NamedTuple):
    # For speed, the pattern is tried only on text that contains one of these, in any letter case.
    keywords: tuple[str, ...]
    # Group 1 is kept, and group 2 is the secret.
    regex: re.Pattern[str]
    # Ordinary code matches it too, as `token=next` does.
    matches_code: bool


def _patterns(*rows: tuple[tuple[str, ...], str], matches_code: bool) -> list[SecretPattern]:
    return [SecretPattern(words, re.compile(regex, re.IGNORECASE), matches_code) for words, regex in rows]


NAME_KEYWORDS = (
    "pass",
    "secret",
    "token",
    "key",
    "auth",
    "cookie",
    "credential",
    "hwlab_s",
    "verifier",
    "assertion",
    "jwt",
    "密码",
    "口令",
)
_AFTER_SCHEME = r"((?![a-z-]{1,19}\b)[\w.~+/=-]{8,}+)"
PATTERNS = _patterns(
    (("private key",), r"(-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----\s*+)([\w+/=\s\\]++)"),
    (("bearer ", "basic "), rf"(\b(?:Bearer|Basic) ++){_AFTER_SCHEME}"),
    (("@",), r"(://[^\s/:@]{0,256}+:)([^\s/@]{1,256}+)(?=@)"),
    matches_code=False,
) + _patterns(
    (("=",), rf"((?:[?&#]|&amp;)(?:{_PARAMETER}|x-\w{{1,8}}-signature)=)([^\s&#\"'<>\\]++)"),
    (("cookie:",), r"((?m:^)[<> \t]{0,8}+(?:set-)?cookie: *+)([^\r\n]++)"),
    (NAME_KEYWORDS, rf"""((?:{SECRET_WORDS})["']?\s?[:=]\s?")((?:[^"\\\r\n]|\\.)++)"""),
    (NAME_KEYWORDS, rf"""((?:{SECRET_WORDS})["']?\s?[:=]\s?')((?:[^'\\\r\n]|\\.)++)"""),
    (NAME_KEYWORDS, rf"""((?:{SECRET_WORDS})\\++"\s?:\s?\\++")([^"\\\r\n]++)"""),
    (NAME_KEYWORDS, rf"""((?:{SECRET_WORDS})=)([^\s&;"'<>=\\(){{]++=*+)"""),
    (NAME_KEYWORDS, rf"""((?:{PASSWORD_WORDS}|api[_ -]?key|secret)(?:: |：)\s?)([^\s"'\\，。]++)"""),
    (NAME_KEYWORDS, rf"(<[\w:-]{{0,32}}?(?:{SECRET_WORDS})>)([^<]++)"),
    matches_code=True,
)
# These run after `PATTERNS`. Run earlier, they could split a longer secret and leave the rest unrecognised.
PROVIDER_PATTERNS = _patterns(
    *((starts, f"({'|'.join(map(re.escape, starts))})({rest})") for starts, rest in WEBHOOKS.values()),
    matches_code=False,
) + _patterns(
    # AWS's own files and prompts put spaces around the `=`, or have none.
    (
        ("secret",),
        rf"((?:secret[_ -]?(?:access[_ -]?)?key|aws[_ -]?secret)(?s:.{{1,32}}?))({AWS_SECRET_KEY})",
    ),
    (("aws_se",), r"""(aws_se(?:ssion|curity)_token[\s"':=]{1,16}+)([\w+/=]{40,}+)"""),
    (("accountkey=", "sharedaccesskey="), r"((?:Account|SharedAccess)Key=)([\w+/]{40,}+=*+)"),
    matches_code=True,
)
FORMAT_KEYWORDS = (KEY_PREFIX, "eyJ", "sk-", "ghp_", "gho_", "ghu_", "ghs_", "ghr_")
KNOWN_FORMATS = re.compile(
    rf"{KEY_PREFIX}[\w-]++|(?<![\w-])eyJ[\w-]{{8,}}+\.[\w-]{{4,}}+\.[\w-]*+|\b(?:sk-|gh[pousr]_)[\w-]{{20,}}+",
    re.ASCII,
)
INPUT = re.compile(r"<(?:input|meta)\b[^<>]*+>", re.IGNORECASE)
SECRET_INPUT = re.compile(rf"""type=["']?hidden|{SECRET_WORDS}|name=["']?(?:{_PARAMETER})\b""", re.IGNORECASE)
INPUT_VALUE = re.compile(r"""(\b(?:value|content)=)("[^"]*+"|'[^']*+'|[^\s>]++)""", re.IGNORECASE)


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name[-64:]))


def is_secret_parameter(name: str) -> bool:
    return is_secret_name(name) or bool(PARAMETER_NAME.fullmatch(name))


def is_password_name(name: str) -> bool:
    return bool(_PASSWORD_NAME.search(name))


def login_patterns(names: CredentialNames) -> list[SecretPattern]:
    """More `PATTERNS`, for a login that has other names than the lab's."""
    patterns = {f"{each} ": rf"(\b{re.escape(each)} ++){_AFTER_SCHEME}" for each in names.extra_schemes}
    if names.cookie != COOKIE:
        # The name may be an ordinary word, so a short value, or an agent session's id, is left alone.
        start = rf"""(?<![\w.-]){re.escape(names.cookie)}(?:=|\\?["']\s?:\s?)\\?["']?"""
        patterns[names.cookie] = rf"({start})(?!ses_)([\w.~+/=%|:-]{{{MIN_PHRASE_CHARS},}}+)"
    return _patterns(*(((word.lower(),), regex) for word, regex in patterns.items()), matches_code=True)
