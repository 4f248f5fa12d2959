"""Words a route's evidence, and what a reviewer must check about it."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator

from edge.policies.core.limits import format_size
from edge.policies.core.patterns import Pattern
from edge.policies.review.draft.roles import guessed_roles
from edge.policies.review.draft.routes import DraftRoute
from edge.policies.review.draft.shapes import has_wildcard, hidden_words, names_no_resource
from edge.policies.review.draft.tallies import Mark, Who
from edge.policies.review.draft.terms import DEFAULT_BODY, listed_origin
from edge.policies.review.draft.words import is_probe, is_sensitive, is_sign_in

CHECK = "CHECK"
INVARIANT_HINT = "- So that no route is missed, test an invariant such as "
_MAX_LISTED = 6
_CHECKS = {
    Mark.REDIRECT_NEEDS_KEYS: "a redirected request needs origins or max_body, so add them if it was real",
    Mark.SPELLINGS: "a {name} stands for literals that differ only in case",
    Mark.CUT: "the end stands for a path that is too long for a pattern",
}


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(words: Iterable[str]) -> str:
    known = sorted(set(words))
    more = f" and {len(known) - _MAX_LISTED:,} more" if len(known) > _MAX_LISTED else ""
    return ", ".join(word[:100] for word in known[:_MAX_LISTED]) + more


def is_doubtful(route: DraftRoute) -> bool:
    """Whether a scanner could have caused all the route's evidence."""
    if route.terms is None or route.seen.operations or is_sign_in(route.pattern.segments):
        return False
    reads = {"GET", "HEAD"}.issuperset(route.methods)
    return is_probe(route.pattern.segments) or (
        reads and route.seen.only_redirects and bool(route.pattern.segments)
    )


def invariant_hint(routes: Iterable[DraftRoute]) -> str | None:
    """One line of the head comment, for the prefixes with the most routes that say "add roles"."""
    prefixes = Counter[str]()
    for route in filter(_lacks_roles, routes):
        segments = route.pattern.segments
        end = next(at for at, word in enumerate(segments) if is_sensitive(word)) + 1
        parts = (
            str(Pattern((word,))) if word else f"/{{name{at}}}" for at, word in enumerate(segments[:end])
        )
        prefixes["".join(parts) + "/{rest...}"] += 1
    if not prefixes:
        return None
    paths = json.dumps([path for path, _ in prefixes.most_common(_MAX_LISTED)], ensure_ascii=False)
    return f"{INVARIANT_HINT}{{name: admins only, paths: {paths}, unless: [admin], never: forward}}"


def _lacks_roles(route: DraftRoute) -> bool:
    terms = route.terms
    return bool(terms and not (terms.public or terms.roles)) and any(
        map(is_sensitive, route.pattern.segments)
    )


def route_comment(route: DraftRoute) -> str:
    checks = "; ".join(_checks(route))
    return "; ".join(_evidence(route)) + (f". {CHECK}: {checks}" if checks else "")


def _evidence(route: DraftRoute) -> Iterator[str]:
    seen = route.seen
    if seen.operations:
        yield counted(seen.operations, "operation")
    if seen.statuses:
        yield f"{counted(seen.requests, 'request')} ({listed(map(str, seen.statuses))}){_callers(route)}"
    if route.refused.statuses:
        callers = f" for {names}" if (names := _role_names(route.refused_callers)) else ""
        callers += " or others" * (bool(callers) and not all(route.refused_callers))
        yield f"{route.refused.requests:,} refused ({listed(map(str, route.refused.statuses))}){callers}"
    if route.resolves_tie:
        yield "two other routes would tie here"
    elif not (seen.operations or seen.statuses):
        yield "an exception to a wider route"
    if route.terms and route.terms.max_body >= seen.body_size > DEFAULT_BODY:
        yield f"largest body {format_size(-(-seen.body_size // 1024) * 1024)}"
    if folded := set(seen.folded):
        words = listed(word for each in folded for word in hidden_words(each.segments, route.pattern)[:1])
        yield f"folds {counted(len(folded), 'path')}" + (f": {words}" if words else "")


def _callers(route: DraftRoute) -> str:
    seen, names = route.seen, _role_names(route.callers)
    unknown = seen.requests - seen.anonymous - seen.on_public_route - seen.signed_in
    if unknown == seen.requests:
        return ""
    others = " or others" * (() in route.callers and not (seen.operations or seen.anonymous or unknown))
    counts = {
        "by anonymous": seen.anonymous,
        "on a public route of the edge": seen.on_public_route,
        f"signed in as {names}{others}" if names else "signed in": seen.signed_in,
        "by unknown callers": unknown,
    }
    kinds = {kind: count for kind, count in counts.items() if count}
    if len(kinds) == 1:
        return f" {next(iter(kinds))}"
    return ": " + ", ".join(f"{count:,} {kind}" for kind, count in kinds.items())


def _role_names(callers: set[Who]) -> str:
    return listed("+".join(who) for who in callers if who)


def _checks(route: DraftRoute) -> Iterator[str]:
    if (terms := route.terms) is None:
        return
    seen, (segments, rest) = route.seen, route.pattern
    if route.is_kept_closed:
        yield (
            "some requests needed no login, which does not show that it is open to all"
            if seen.statuses
            else ("a document shows it as open, but a public route would open more")
        )
    if route.is_redirected_write:
        yield "it was only redirected, which does not show that the write is real"
    yield from (text for mark, text in _CHECKS.items() if mark in seen.marks)
    if is_probe(segments) and not seen.operations:
        yield "scanners ask for this path"
    inferred = has_wildcard(route.pattern) and not seen.operations and seen.statuses
    if inferred and (terms.public or names_no_resource(segments)):
        yield "it matches any word here, not only those that were seen"
    if terms.public:
        if Mark.PARTIAL in seen.marks:
            yield "a {name} matches more than the document's template"
        if route.refused.statuses:
            yield "the backend refused some callers"
        if terms.max_body > DEFAULT_BODY or terms.websocket:
            yield "anyone may use its max_body or websocket"
    elif is_sign_in(route.pattern.segments):
        yield "if users sign in here, make it public"
    elif Mark.REDIRECTED_ANONYMOUS in seen.marks and seen.only_redirects and not route.is_redirected_write:
        yield "it redirected callers with no login, which does not show that it is open"
    if any(map(is_sensitive, segments)) and not terms.roles:
        yield "add roles" if not terms.public else "is it meant to be public?"
    elif not (terms.public or terms.roles) and any(
        who and who not in route.callers for who in route.refused_callers
    ):
        yield "some roles only got 403, but no list of roles explains it"
    if guessed := guessed_roles(terms.roles, route.callers, route.refused_callers):
        yield f"the role {listed(guessed)} is a guess"
    if Mark.NETWORK_DENIED in route.refused.marks:
        yield "the edge refused some addresses, so add networks"
    if terms.origins:
        yield "pages of another origin wrote here"
    if not terms.public and None in map(listed_origin, seen.origins):
        yield "no route with a login can take the writes that came with Origin: null"
    if set(route.accept_warnings) - {"redundant"}:
        yield "it is more open than a route around it" if not terms.roles else "its roles differ from others'"
    name = seen.parameters[-1] if len(seen.parameters) == len(segments) and segments else ""
    if name.lower().endswith("path") and not rest and segments[-1] is None:
        yield f"if the value can have slashes, write {{{name}...}}"
