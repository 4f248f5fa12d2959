"""Writes the draft as YAML. Text from a source appears only in a quoted string, or escaped in a comment."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from textwrap import wrap

from edge.escaping import printable
from edge.policies.core.limits import format_size
from edge.policies.core.own_pages import OwnPages
from edge.policies.core.patterns import Pattern
from edge.policies.core.routes import METHODS, READ_METHODS
from edge.policies.review.draft.comments import INVARIANT_HINT, counted, is_doubtful, route_comment
from edge.policies.review.draft.routes import DraftRoute
from edge.policies.review.draft.shapes import has_wildcard
from edge.policies.review.draft.tallies import Mark, pattern_order
from edge.policies.review.draft.terms import DEFAULT_BODY
from edge.policies.review.draft.words import is_api_prefix

_WIDTH = 108
_MAX_ID_CHARS = 60
# Text that every YAML parser reads as text without quotes.
_IS_PLAIN = re.compile(
    r"(?!(?:true|false|null|yes|no|on|off|y|n)\Z)[a-z][a-z0-9_-]*", re.IGNORECASE | re.ASCII
)
_SIMPLE_PLURAL = re.compile(r"[a-z]{2,18}(?:[^aeisu\W]|(?<![hisx])e)s", re.ASCII).fullmatch
_PUBLIC, _USUAL, _SINGLE, _DOUBTFUL, _TIES = range(5)
_TITLES = {
    _PUBLIC: "Open to anyone",
    _SINGLE: "Other paths",
    _TIES: "These open nothing new. Each is where two of the routes above overlap",
    _DOUBTFUL: "Perhaps a scanner's: usual probes, or only redirects. Delete those that you do not know",
}


def write_draft(
    routes: Sequence[DraftRoute],
    pages: OwnPages,
    head: Sequence[str],
    base_paths: Collection[tuple[str, ...]],
) -> tuple[str, dict[str, DraftRoute]]:
    """The text, and the routes by their ids."""
    lines = [f"# {line}" for paragraph in head for line in _wrapped(printable(paragraph))]
    lines += ["version: 1", *_pages(pages), "routes:"]
    groups = _groups(routes, base_paths)
    ids = _ids([route for group in groups.values() for route in group], base_paths)
    for number, ((kind, prefix), group) in enumerate(groups.items()):
        operations, requests = sum(r.seen.operations for r in group), sum(r.seen.requests for r in group)
        counts = [counted(n, noun) for n, noun in ((operations, "operation"), (requests, "request")) if n]
        title = _TITLES.get(kind, prefix) + (f" ({', '.join(counts)})" if counts else "")
        lines += [""] * bool(number) + [f"  # {printable(title)}"]
        lines += (
            f"  - {{{_keys(route, ids[route])}}} # {printable(route_comment(route))}" for route in group
        )
    return "\n".join(lines) + "\n", {name: route for route, name in ids.items()}


def _wrapped(paragraph: str) -> list[str]:
    if paragraph.startswith(INVARIANT_HINT):
        return [paragraph]  # it is there to be copied
    return wrap(paragraph, _WIDTH, subsequent_indent="  ", break_on_hyphens=False)


def _pages(pages: OwnPages) -> Iterator[str]:
    keys, reasons = [], []
    if pages.prefix:
        keys.append(f"prefix: {_quoted(str(Pattern(pages.prefix)))}")
        reasons.append("the edge's /health and /help are out of the backend's way")
    if not pages.bundle:
        keys.append("bundle: false")
        reasons.append("a path with no route gets 404, not the workbench")
    if keys:
        yield f"pages: {{{', '.join(keys)}}} # {'; '.join(reasons)}"


def _start(pattern: Pattern, base_paths: Collection[tuple[str, ...]]) -> int:
    """Where the part of the pattern starts that names a resource."""
    segments = pattern.segments
    at = max((len(base) for base in base_paths if segments[: len(base)] == base), default=0)
    while at < len(segments) and is_api_prefix(segments[at] or ""):
        at += 1
    return at


def _groups(
    routes: Sequence[DraftRoute], base_paths: Collection[tuple[str, ...]]
) -> dict[tuple[int, str], list[DraftRoute]]:
    def group(route: DraftRoute) -> tuple[int, str]:
        if is_doubtful(route):
            return _DOUBTFUL, ""
        if route.terms and route.terms.public:
            return _PUBLIC, ""
        if route.resolves_tie and not (route.seen.operations or route.seen.requests):
            return _TIES, ""
        prefix = Pattern(route.pattern.segments[: _start(route.pattern, base_paths) + 1])
        return _USUAL, str(prefix).replace("{any}", "{name}")

    sizes, groups = Counter(map(group, routes)), defaultdict(list)
    for route in sorted(routes, key=lambda r: (pattern_order(r.pattern), METHODS.index(r.methods[0]))):
        key = group(route)
        groups[(_SINGLE, "") if key[0] == _USUAL and sizes[key] == 1 else key].append(route)
    return dict(sorted(groups.items()))


def _ids(routes: list[DraftRoute], base_paths: Collection[tuple[str, ...]]) -> dict[DraftRoute, str]:
    """Each id is the path's words, with the methods or a number where those are not enough."""
    stems = {route: _stem(route, base_paths) for route in routes}
    shared, used, ids = Counter(stems.values()), Counter[str](), {}
    for route, name in stems.items():
        if shared[name] > 1:
            reads = [method in READ_METHODS for method in route.methods]
            if len(reads) == 1 or not any(reads):
                name += "-" + (route.methods[0].lower() if len(reads) == 1 else "write")
        used[name] += 1
        # No stem has an underscore, so a numbered id is unique too.
        ids[route] = name if used[name] == 1 else f"{name}_{used[name]}"
    return ids


def _stem(route: DraftRoute, base_paths: Collection[tuple[str, ...]]) -> str:
    segments, rest = route.pattern
    own = segments[_start(route.pattern, base_paths) :] or segments
    words = re.findall("[a-z0-9]+", " ".join(filter(None, own)).lower())
    while len(words) > 2 and len("-".join(words)) > _MAX_ID_CHARS:
        del words[1]
    stem = "-".join(words)[:_MAX_ID_CHARS] or ("path" if segments else "root")
    ending = "-all" if rest else "-item" if segments and segments[-1] is None else ""
    return ("no-" if route.terms is None else "") + stem + ending


def _path(route: DraftRoute) -> str:
    segments, rest = route.pattern
    given, used, parts = dict(enumerate(route.seen.parameters)), Counter[str](), []
    for at, segment in enumerate(segments):
        if segment:
            parts.append(str(Pattern((segment,)))[1:])
            continue
        name = given.get(at) or _parameter(route, at)
        used[name] += 1
        parts.append(f"{{{name}{used[name] if used[name] > 1 else ''}}}")
    if rest:
        parts.append(f"{{{(not route.seen.folded and given.get(len(segments))) or 'rest'}...}}")
    return "/" + "/".join(parts)


def _parameter(route: DraftRoute, at: int) -> str:
    """`/issues/{issue}`, but `/repos/{name}/{name2}`, where the first may be an owner."""
    segments = route.pattern.segments
    before = (segments[at - 1] or "") if at else ""
    if _SIMPLE_PLURAL(before) and None not in segments[at + 1 : at + 2] and not route.seen.folded:
        return before[:-1]
    return "name" if route.seen.hidden or Mark.MANY_WORDS in route.seen.marks else "id"


def _keys(route: DraftRoute, name: str) -> str:
    terms, methods = route.terms, route.methods
    keys = {
        "id": _quoted(name),
        "methods": methods[0] if len(methods) == 1 else _list(methods),
        "path": _quoted(_path(route)),
        "access": "deny" if terms is None else "public" if terms.public else "authenticated",
    }
    if terms:
        keys |= {
            "roles": _list(terms.roles),
            "origins": _list(terms.origins),
            "rate_limit": f"{route.rate}/minute" if route.is_limited else "",
            "max_body": format_size(terms.max_body) if terms.max_body > DEFAULT_BODY else "",
            "websocket": "true" if terms.websocket else "",
            "encoded_paths": "true" if terms.encoded_paths and has_wildcard(route.pattern) else "",
            "accept_warnings": _list(route.accept_warnings),
        }
    return ", ".join(f"{key}: {value}" for key, value in keys.items() if value)


def _list(items: Sequence[str]) -> str:
    return f"[{', '.join(map(_quoted, items))}]" if items else ""


def _quoted(text: str) -> str:
    """Every text here is printable, and for that a JSON string is a YAML string too."""
    plain = _IS_PLAIN.fullmatch(text) or re.fullmatch(r"/[\w/.-]*", text, re.ASCII)
    return text if plain else json.dumps(text, ensure_ascii=False)
