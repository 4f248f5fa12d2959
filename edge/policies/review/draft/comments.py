"""Words a route's evidence, and what a reviewer must check about it."""

from collections.abc import Iterable, Iterator

from edge.policies.core.limits import format_size
from edge.policies.core.routes import ANONYMOUS
from edge.policies.review.draft.routes import DraftRoute
from edge.policies.review.draft.shapes import hidden_words, is_bare
from edge.policies.review.draft.tallies import Mark, Who
from edge.policies.review.draft.terms import DEFAULT_BODY, listed_origin
from edge.policies.review.draft.words import is_probe, is_sensitive, is_sign_in

CHECK = "CHECK"
_MAX_LISTED = 6
_CHECKS = {
    Mark.KEPT_CLOSED: "a source shows it as open, but a public route would open more",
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


def route_comment(route: DraftRoute) -> str:
    checks = "; ".join(_checks(route))
    return "; ".join(_evidence(route)) + (f". {CHECK}: {checks}" if checks else "")


def _evidence(route: DraftRoute) -> Iterator[str]:
    seen = route.seen
    if seen.operations:
        yield counted(seen.operations, "operation")
    if seen.statuses:
        callers = f" by {names}" if (names := _callers(route.callers)) else ""
        if Mark.WAS_PUBLIC in seen.marks:
            callers = " on a public route of the edge"
        yield f"{counted(seen.requests, 'request')} ({listed(map(str, seen.statuses))}){callers}"
    if route.refused.statuses:
        callers = f" for {names}" if (names := _callers(route.refused_callers - {None})) else ""
        yield f"{route.refused.requests:,} refused ({listed(map(str, route.refused.statuses))}){callers}"
    if route.resolves_tie:
        yield "two other routes would tie here"
    elif not (seen.operations or seen.statuses):
        yield "an exception to a wider route"
    if seen.body_size > DEFAULT_BODY:
        yield f"largest body {format_size(-(-seen.body_size // 1024) * 1024)}"
    if folded := set(seen.folded):
        words = listed(word for each in folded for word in hidden_words(each.segments, route.pattern)[:1])
        yield f"folds {counted(len(folded), 'path')}" + (f": {words}" if words else "")


def _callers(callers: set[Who]) -> str:
    names = [ANONYMOUS if who is None else "+".join(who) for who in callers if who != ()]
    if names == [ANONYMOUS] or not names:
        return listed(names)
    return listed(names) + (" or others" if () in callers else "")


def _checks(route: DraftRoute) -> Iterator[str]:
    if (terms := route.terms) is None:
        return
    seen, (segments, rest) = route.seen, route.pattern
    yield from (text for mark, text in _CHECKS.items() if mark in seen.marks)
    if is_probe(segments) and not seen.operations:
        yield "scanners ask for this path"
    if (None in segments or rest) and is_bare(segments) and not seen.operations and seen.statuses:
        yield "it matches any word here, not only those that were seen"
    if terms.public:
        if Mark.PARTIAL in seen.marks:
            yield "a {name} matches more than the document's template"
        if route.refused.statuses:
            yield "the backend refused some callers"
    elif is_sign_in(route.pattern.segments):
        yield "if users sign in here, make it public"
    elif Mark.REDIRECTED_ANONYMOUS in seen.marks and route.seen.only_redirects:
        yield "it redirected callers with no login, which does not show that it is open"
    if any(map(is_sensitive, segments)) and not terms.roles:
        yield "add roles" if not terms.public else "is it meant to be public?"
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
