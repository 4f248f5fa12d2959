"""Formats a diff as text, as Markdown for a pull request, or as JSON."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby

from edge.escaping import printable
from edge.policies.core.conditions import RequestFacts
from edge.policies.core.decisions import Decision
from edge.policies.core.routes import UNNAMED_METHOD, Roles
from edge.policies.diff.changes import Cause, Change, ChangeKind
from edge.policies.diff.compare import Diff
from edge.policies.diff.effects import describe_page
from edge.policies.diff.markdown import code, prose
from edge.policies.diff.regrouping import Regrouping
from edge.policies.diff.scopes import Scope

_NO_CHANGE = "The two policies behave alike for every request."
_ONLY_COUNTERS_CHANGE = "The two policies behave alike for any one request."
_ONLY_ENCODED_PATHS_CHANGE = "The two policies behave alike for every path with no %2F, ; or %25."
_LETTER_CASE = (
    "A spelling in another letter case is refused, or treated as its plain form; it never reaches more."
)
_ROUTES_SHOWN = 4


@dataclass(frozen=True, slots=True)
class TrafficCounts:
    """How many recorded requests each change affects."""

    hits: Counter[Change]
    total: int

    @classmethod
    def of(cls, diff: Diff, requests: Iterable[tuple[str, str, Roles, RequestFacts, int]]) -> "TrafficCounts":
        """Each request is the arguments of `Diff.find`, and how often it was seen."""
        hits: Counter[Change] = Counter()
        total = 0
        for method, target, roles, facts, times in requests:
            total += times
            if change := diff.find(method, target, roles, facts):
                hits[change] += times
        return cls(hits, total)

    def share(self, change: Change | None = None) -> str:
        return f"{self.hits[change] if change else self.hits.total():,} of {self.total:,} recorded requests"


def as_text(diff: Diff, traffic: TrafficCounts | None = None) -> Iterator[str]:
    yield printable(f"{diff.old.name} -> {diff.new.name}")
    yield _headline(diff, traffic)
    for kind, changes in groupby(diff.changes, lambda change: change.kind):
        yield from ("", kind.upper())
        for change in changes:
            yield f"  * {change.summary}"
            for label, text in _details(change, traffic, str):
                yield printable(f"      {label + ':':9}{text}")
    for title, notes in _notes(diff, printable):
        yield from ("", title.upper(), *(f"  * {note}" for note in notes))
    if diff.spellings:
        yield from ("", "LETTER CASE", f"  {_LETTER_CASE}")
        yield from (
            f"  * {change.summary} ({_short_details(change, traffic, str)})" for change in diff.spellings
        )


def as_markdown(diff: Diff, traffic: TrafficCounts | None = None) -> Iterator[str]:
    yield from ("## Route policy", "", f"**{_headline(diff, traffic)}**", "")
    yield f"From {code(diff.old.name)} to {code(diff.new.name)}."
    refusals = [change for change in diff.changes if change.refused_either_way]
    important = (change for change in diff.changes if not change.refused_either_way)
    for kind, changes in groupby(important, lambda change: change.kind):
        yield from ("", f"### {kind.capitalize()}", "", *_items(changes, traffic))
    for title, notes in _notes(diff, code):
        yield from ("", f"### {title}", "", *(f"- {note}" for note in notes))
    # Nearly every edit has these side effects, and they give nobody access. Collapse them, so that they do
    # not hide the important changes.
    if refusals:
        yield from _collapsed(f"Changed, but refused either way ({len(refusals)})", _items(refusals, traffic))
    if diff.spellings:
        items = (
            f"- {_sentence(change)} ({_short_details(change, traffic, code)})" for change in diff.spellings
        )
        yield from _collapsed(f"Letter case ({len(diff.spellings)})", (_LETTER_CASE, "", *items))


def _items(changes: Iterable[Change], traffic: TrafficCounts | None) -> Iterator[str]:
    for change in changes:
        yield f"- {_sentence(change)}"
        yield from (f"  - {label}: {text}" for label, text in _details(change, traffic, code))


def _collapsed(title: str, lines: Iterable[str]) -> Iterator[str]:
    yield from ("", f"<details><summary>{title}</summary>", "", *lines, "", "</details>")


def as_json(diff: Diff, traffic: TrafficCounts | None = None) -> dict[str, object]:
    return {
        "old": {"name": diff.old.name, "digest": diff.old.digest},
        "new": {"name": diff.new.name, "digest": diff.new.digest},
        "changes": [_change_json(change, traffic) for change in diff.changes],
        "spellings": [_change_json(change, traffic) for change in diff.spellings],
        "recounts": [note._asdict() for note in diff.counter_changes],
        **(
            {"encodedPaths": [note._asdict() for note in notes]}
            if (notes := diff.encoded_path_changes)
            else {}
        ),
        **({"traffic": {"requests": traffic.total, "affected": traffic.hits.total()}} if traffic else {}),
    }


def _headline(diff: Diff, traffic: TrafficCounts | None) -> str:
    if not diff.changes and not diff.spellings:
        if diff.encoded_path_changes:
            return _ONLY_ENCODED_PATHS_CHANGE
        return _ONLY_COUNTERS_CHANGE if diff.counter_changes else _NO_CHANGE
    counts = Counter(change.kind for change in diff.changes)
    totals = ", ".join(f"{counts[kind]} {kind}" for kind in ChangeKind)
    return f"{totals}; this touches {traffic.share()}." if traffic else f"{totals}."


def _sentence(change: Change) -> str:
    head, _, tail = change.template.partition("{where}")
    punctuation = tail[:1] if tail[:1] in ";:," else ""
    return prose(head) + change.where(code) + punctuation + prose(tail.removeprefix(punctuation))


def _details(
    change: Change, traffic: TrafficCounts | None, literal: Callable[[str], str]
) -> Iterator[tuple[str, str]]:
    if len(change.scopes) > 2 or any(str(scope) != scope.describe() for scope in change.scopes):
        yield from (("covers", literal(scope.describe())) for scope in change.scopes)
    yield "example", f"{literal(str(change.example))}: {_before_and_after(change.before, change.after)}"
    for side, causes in groupby(change.causes, lambda cause: cause.side):
        yield side, _lines(list(causes), literal)
    if traffic:
        yield "traffic", traffic.share(change)


def _short_details(change: Change, traffic: TrafficCounts | None, literal: Callable[[str], str]) -> str:
    example = f"such as {literal(change.example.path)}"
    return f"{example}; {traffic.share(change)}" if traffic else example


def _notes(diff: Diff, literal: Callable[[str], str]) -> Iterator[tuple[str, list[str]]]:
    if diff.counter_changes:
        yield "Rate counts", [_describe_counter_change(note, literal) for note in diff.counter_changes]
    if diff.encoded_path_changes:
        yield "Encoded paths", [_describe_encoded_change(note, literal) for note in diff.encoded_path_changes]


def _describe_encoded_change(note: Regrouping, literal: Callable[[str], str]) -> str:
    old, new = (", ".join(map(literal, routes)) for routes in note)
    if len(note.new) > 1:
        return f"an encoded path of {old} now gets 400 if its readings fall to more than one of {new}"
    return f"an encoded path whose readings fell to more than one of {old} can now pass through {new}"


def _describe_counter_change(note: Regrouping, literal: Callable[[str], str]) -> str:
    old, new = (", ".join(map(literal, routes)) for routes in note)
    if len(note.new) > 1:
        return f"requests that shared the allowance of {old} now have one each for {new}, so more can pass"
    return f"requests that had an allowance each for {old} now share that of {new}"


def _before_and_after(before: Decision, after: Decision) -> str:
    if before.limits and after.limits and str(before) == str(after):
        return f"still {after}"
    if before.tunnel and after.limits:
        return "was tunnelled, now the upgrade is declined"
    if after.tunnel and before.limits:
        return "the upgrade was declined, now it is tunnelled"
    if before.page and after.page:
        return f"was {describe_page(before.page)}, now {describe_page(after.page)}"
    return f"was {before}, now {after}"


def _lines(causes: list[Cause], literal: Callable[[str], str]) -> str:
    shown = [
        f"{literal(cause.route) if cause.route else 'the pages section' if cause.pages else 'the defaults'} "
        f"(line{'s' * (len(cause.lines) > 1)} {', '.join(map(str, cause.lines))})"
        for cause in causes[:_ROUTES_SHOWN]
    ]
    return ", ".join(shown) + (f" and {len(causes) - len(shown)} more" if len(causes) > len(shown) else "")


def _change_json(change: Change, traffic: TrafficCounts | None) -> dict[str, object]:
    return {
        "kind": change.kind.value,
        "summary": change.summary,
        "example": change.example.as_json(),
        "before": change.before.as_json(),
        "after": change.after.as_json(),
        "scopes": [_scope_json(scope) for scope in change.scopes],
        "causes": [_cause_json(cause) for cause in change.causes],
        **({"requests": traffic.hits[change]} if traffic else {}),
    }


def _cause_json(cause: Cause) -> dict[str, object]:
    return {name: value for name, value in cause._asdict().items() if name != "pages" or value}


def _scope_json(scope: Scope) -> dict[str, object]:
    everything = UNNAMED_METHOD in scope.methods
    return {
        "methods": ["*"] if everything else scope.methods,
        "exceptMethods": scope.other_methods if everything else [],
        "path": scope.path,
        "exceptPaths": scope.excepted,
        "partly": scope.path_set.partly,
    }
