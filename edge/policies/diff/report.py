"""Formats a diff as text, as Markdown for a pull request, or as JSON."""

from collections.abc import Iterable, Iterator
from itertools import groupby

from edge.escaping import printable
from edge.policies.core.routes import UNNAMED_METHOD
from edge.policies.diff import markdown
from edge.policies.diff.changes import Cause
from edge.policies.diff.compare import Diff
from edge.policies.diff.evidence import NO_EVIDENCE, Evidence, ReportedChange
from edge.policies.diff.scopes import Scope
from edge.policies.diff.wording import LETTER_CASE, Style, details, headline, notes, sentence, spelling

_TEXT = Style(printable, printable)
_MARKDOWN = Style(markdown.code, markdown.prose)
_OPERATIONS_SHOWN = 8


def as_text(diff: Diff, evidence: Evidence = NO_EVIDENCE) -> Iterator[str]:
    yield printable(f"{diff.old.name} -> {diff.new.name}")
    yield headline(diff, evidence)
    for kind, findings in groupby(evidence.findings(diff), lambda each: each.change.kind):
        yield from ("", kind.upper())
        for finding in findings:
            yield f"  * {sentence(finding.change, _TEXT)}"
            for label, (first, *others) in _short_details(finding, evidence, _TEXT):
                yield from (f"      {label + ':':9}{first}", *(" " * 15 + line for line in others))
    for title, lines in notes(diff, printable):
        yield from ("", title.upper(), *(f"  * {line}" for line in lines))
    if diff.spellings:
        yield from ("", "LETTER CASE", f"  {LETTER_CASE}")
        yield from (f"  * {spelling(change, evidence, _TEXT)}" for change in diff.spellings)


def as_markdown(diff: Diff, evidence: Evidence = NO_EVIDENCE) -> Iterator[str]:
    yield from ("## Route policy", "", f"**{headline(diff, evidence)}**", "")
    yield f"From {markdown.code(diff.old.name)} to {markdown.code(diff.new.name)}."
    findings = evidence.findings(diff)
    refusals = [each for each in findings if each.change.refused_either_way]
    important = (each for each in findings if not each.change.refused_either_way)
    for kind, group in groupby(important, lambda each: each.change.kind):
        yield from ("", f"### {kind.capitalize()}", "", *_items(group, evidence))
    for title, lines in notes(diff, markdown.code):
        yield from ("", f"### {title}", "", *(f"- {line}" for line in lines))
    # Nearly every edit has these side effects, and they give nobody access. Collapse them, so that they do
    # not hide the important changes.
    if refusals:
        yield from _collapsed(
            f"Changed, but refused either way ({len(refusals)})", _items(refusals, evidence)
        )
    if diff.spellings:
        items = (f"- {spelling(change, evidence, _MARKDOWN)}" for change in diff.spellings)
        yield from _collapsed(f"Letter case ({len(diff.spellings)})", (LETTER_CASE, "", *items))


def _short_details(
    finding: ReportedChange, evidence: Evidence, style: Style
) -> Iterator[tuple[str, list[str]]]:
    for label, lines in details(finding, evidence, style):
        if label == "openapi" and (more := len(lines) - _OPERATIONS_SHOWN) > 1:
            lines[_OPERATIONS_SHOWN:] = [f"and {more:,} more"]
        yield label, lines


def _items(findings: Iterable[ReportedChange], evidence: Evidence) -> Iterator[str]:
    for finding in findings:
        yield f"- {sentence(finding.change, _MARKDOWN)}"
        for label, lines in _short_details(finding, evidence, _MARKDOWN):
            if len(lines) == 1:
                yield f"  - {label}: {lines[0]}"
            else:
                yield from (f"  - {label}:", *(f"    - {line}" for line in lines))


def _collapsed(title: str, lines: Iterable[str]) -> Iterator[str]:
    yield from ("", f"<details><summary>{title}</summary>", "", *lines, "", "</details>")


def as_json(diff: Diff, evidence: Evidence = NO_EVIDENCE) -> dict[str, object]:
    traffic, encoded = evidence.traffic, diff.encoded_path_changes
    return {
        "old": {"name": diff.old.name, "digest": diff.old.digest},
        "new": {"name": diff.new.name, "digest": diff.new.digest},
        "changes": [_finding_json(finding, evidence) for finding in evidence.findings(diff)],
        "spellings": [_finding_json(evidence.finding(diff, change), evidence) for change in diff.spellings],
        "recounts": [note._asdict() for note in diff.counter_changes],
        **({"encodedPaths": [note._asdict() for note in encoded]} if encoded else {}),
        **({"traffic": {"requests": traffic.total, "affected": traffic.affected}} if traffic else {}),
    }


def _finding_json(finding: ReportedChange, evidence: Evidence) -> dict[str, object]:
    change, example, before, after, operations = finding
    found: dict[str, object] = {
        "kind": change.kind.value,
        "summary": change.summary,
        "example": example.as_json(),
        "before": before.as_json(),
        "after": after.as_json(),
        "scopes": [_scope_json(scope) for scope in change.scopes],
        "causes": [_cause_json(cause) for cause in change.causes],
    }
    if operations is not None:
        found["operations"] = [
            {"method": each.method, "path": each.path, "onlyFor": each.only_for} for each in operations
        ]
    if traffic := evidence.traffic:
        found["requests"] = traffic.hits[change]
        found["recorded"] = [each._asdict() for each in traffic.examples(change)]
    return found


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
