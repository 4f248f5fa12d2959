"""What a path's words usually mean. Every test here ignores letter case."""

import re


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# These are never hidden in a `{name}` or below another prefix's `{rest...}`.
SENSITIVE = _words(
    """_admin _debug _internal actuator admin administration administrator admins console debug impersonate
    internal manage management pprof private root staff sudo superuser sysadmin"""
)
STATIC_FOLDERS = _words(
    "_next _nuxt _static assets bundles css dist fonts icons images img js static staticfiles vendor"
)
SIGN_IN = _words("authorize callback log-in login sign-in sign-up sign_in sign_up signin signup sso")
# The segment after one of these may be a secret, whatever it looks like.
BEFORE_A_SECRET = _words(
    """activate activation api-keys api_keys apikey apikeys confirm invitation invitations invite invites key
    keys magic magic-link otp password password-reset password_reset reset reset-password reset_password
    secret secrets session sessions share token tokens unsubscribe verify webhook webhooks"""
)
# Singular words that are followed by names, as plural ones are.
_COLLECTIONS = _words("author blog org package people profile project repo tag team u user wiki")
# Plural words that are followed by fixed pages.
_NOT_COLLECTIONS = _words("actions analytics apis metrics ops preferences settings stats tools utils")
_RESOURCES = _words(
    """- about accept access account action activity add agent alert all analytics api app application
    approve archive artifact asset attachment audit auth avatar backup batch billing blame blob block board
    branch build bulk cache calendar cancel cart catalog category change channel chat check checkout clear
    client clone close cluster collaborator comment commit compare complete config configuration contact
    content copy count create current customer dashboard data default delete deploy deployment detail device
    diff disable doc document download draft edit email enable erase event execute explore export
    favicon.ico feed feedback file filter firmware flash folder follow follower following fork git graph
    graphql group health healthz help history home hook image import inbox index index.html info inventory
    invoice issue item job label latest license list live livez lock log logout mail manifest.json me media
    member merge message meta metadata metric milestone mine model move new node note notification oauth
    oauth2 oidc open order organization overview page payment permission ping plan plugin policy post
    preference preview product publish pull push query queue raw read ready readyz ref refresh register
    reject release remove rename report repository request resource restart restore result retry review
    robots.txt role rpc rule run save schedule schema search security self send service setting setup
    sign-out signout site sitemap.xml src star start stat state status stop store stream submit subscription
    summary swagger sync system task template test thread timeline topic trace transfer tree unlock update
    upload usage validate version view watch whoami workflow workspace write ws"""
)
_KNOWN = _RESOURCES | SENSITIVE | STATIC_FOLDERS | SIGN_IN | BEFORE_A_SECRET | _COLLECTIONS | _NOT_COLLECTIONS
_KNOWN_FORMS = {
    form for word in _KNOWN for form in (word, f"{word}s", f"{word}es", re.sub("y$", "ies", word))
}

_API_PREFIX = re.compile(
    r"_?apis?|rest|(?:api[-_]?)?v\d{1,3}(?:\.\d{1,2})?(?:p\d)?(?:(?:alpha|beta)\d{0,2})?|\d{1,2}(?:\.\d)?|beta",
    re.IGNORECASE,
).fullmatch
_STATIC_FILE = re.compile(
    r"\.(?:avif|css|eot|gif|ico|jpe?g|m?js|map|mp[34]|otf|png|svg|ttf|wasm|web[mp]|woff2?)\Z", re.IGNORECASE
).search
_PROBE = re.compile(
    r"\A\.(?!well-known\Z)|\Awp-|\A(?:cgi-bin|phpmyadmin|phpunit|pma|wordpress|boaform|hnap1|server-status)\Z"
    r"|\A(?:xmlrpc|phpinfo|info|shell|config|eval-stdin)\.php\Z|\.(?:bak|env|old|sql|swp)\Z",
    re.IGNORECASE,
).search


def is_api_prefix(segment: str) -> bool:
    """Whether the segment, like `api` or `v1`, says nothing about which resource follows."""
    return bool(_API_PREFIX(segment))


def is_sensitive(segment: str | None) -> bool:
    return segment is not None and segment.lower() in SENSITIVE


def is_static_file(segment: str) -> bool:
    return bool(_STATIC_FILE(segment))


def is_probe(segments: tuple[str | None, ...]) -> bool:
    """Whether scanners ask every site for such a path. Deeper down, `.gitignore` may be a user's file."""
    return any(segment and _PROBE(segment) for segment in segments[:2])


def is_sign_in(segments: tuple[str | None, ...]) -> bool:
    return bool(segments) and (segments[-1] or "").lower() in SIGN_IN


def needs_own_route(segments: tuple[str | None, ...]) -> bool:
    """Whether the reviewer will want to change the access of just this path."""
    return is_sign_in(segments) or any(map(is_sensitive, segments))


def is_resource_word(segment: str) -> bool:
    return segment.lower() in _KNOWN_FORMS or is_api_prefix(segment)


def is_plural(segment: str) -> bool:
    return len(segment) > 3 and segment.endswith("s") and not segment.endswith(("ss", "us", "is", ".js"))


def is_collection(segment: str | None) -> bool:
    word = (segment or "").lower()
    return word in _COLLECTIONS or (is_plural(word) and word not in _NOT_COLLECTIONS | SENSITIVE)
