"""The sentences of a diff's report. Text, Markdown and HTML share them, and differ in their `Style`."""

from collections import Counter
from collections.abc import Callable, Iterator
from itertools import groupby
from typing import NamedTuple

from edge.policies.core.decisions import Decision
from edge.policies.diff.changes import Cause, Change, ChangeKind
from edge.policies.diff.compare import Diff
from edge.policies.diff.effects import describe_page
from edge.policies.diff.evidence import Evidence, ReportedChange
from edge.policies.diff.regrouping import Regrouping

_NO_CHANGE = "The two policies behave alike for every request."
_ONLY_COUNTERS_CHANGE = "The two policies behave alike for any one request."
_ONLY_ENCODED_PATHS_CHANGE = "The two policies behave alike for every path with no %2F, ; or %25."
LETTER_CASE = (
    "A spelling in another letter case is refused, or treated as its plain form; it never reaches more."
)
_ROUTES_SHOWN = 4


class Style(NamedTuple):
    """How a format escapes text: what is quoted from a policy or a log, and a sentence with names in it."""

    code: Callable[[str], str]
    prose: Callable[[str], str]


def headline(diff: Diff, evidence: Evidence) -> str:
    changes = diff.all_changes
    if not changes and not diff.spellings:
        if diff.encoded_path_changes:
            return _ONLY_ENCODED_PATHS_CHANGE
        return _ONLY_COUNTERS_CHANGE if diff.counter_changes else _NO_CHANGE
    counts = Counter(change.kind for change in changes)
    totals = ", ".join(f"{counts[kind]} {kind}" for kind in ChangeKind)
    touched = []
    if evidence.operations is not None:
        count = len({each[:2] for listed in evidence.operations.values() for each in listed})
        touched.append(f"{count:,} operation{'s' * (count != 1)}")
    if evidence.traffic:
        touched.append(evidence.traffic.share())
    return f"{totals}; this touches {' and '.join(touched)}." if touched else f"{totals}."


def sentence(change: Change, style: Style) -> str:
    head, _, tail = change.template.partition("{where}")
    punctuation = tail[:1] if tail[:1] in ";:," else ""
    return style.prose(head) + change.where(style.code) + punctuation + style.prose(tail[len(punctuation) :])


def details(finding: ReportedChange, evidence: Evidence, style: Style) -> Iterator[tuple[str, list[str]]]:
    """Each label with its lines. What is real comes first."""
    change, code = finding.change, style.code
    if finding.operations is not None:
        yield "openapi", [code(str(each)) for each in finding.operations] or ["no operation is affected"]
    if traffic := evidence.traffic:
        seen = (f"{code(f'{method} {path}')} ({times:,})" for method, path, times in traffic.examples(change))
        yield "traffic", [traffic.share(change), *seen]
    yield "example", [f"{code(str(finding.example))}: {_before_and_after(finding.before, finding.after)}"]
    if len(change.scopes) > 2 or any(str(scope) != scope.describe() for scope in change.scopes):
        yield "covers", [scope.describe(None, code) for scope in change.scopes]
    for side, causes in groupby(change.causes, lambda cause: cause.side):
        yield side, [_lines(list(causes), code)]


def spelling(change: Change, evidence: Evidence, style: Style) -> str:
    share = f"; {evidence.traffic.share(change)}" if evidence.traffic else ""
    return f"{sentence(change, style)} (such as {style.code(change.example.path)}{share})"


def notes(diff: Diff, literal: Callable[[str], str]) -> Iterator[tuple[str, list[str]]]:
    widened = {(route.id,) for route in diff.allowances}
    if recounts := [note for note in diff.counter_changes if note.old not in widened]:
        yield "Rate counts", [_describe_counter_change(note, literal) for note in recounts]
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
        return f"requests that shared the allowance of {old} now have one each for {new}"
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
