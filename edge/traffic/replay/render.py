"""Formatting a report as text, JSON or JUnit XML.

A capture is untrusted text, so control characters are escaped before they can reach a terminal.
"""

import json
from collections import Counter
from collections.abc import Iterator
from typing import Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from edge.escaping import printable
from edge.traffic.replay.report import MAX_LINES_PER_GROUP, ReplayReport, RouteDifferences

NOTHING_COMPARED = "Nothing could be compared, so this replay shows nothing."


def as_text(report: ReplayReport) -> str:
    lines = [
        f"Replayed {report.capture} against {report.against}",
        *(f"Note: {note}" for note in report.notes),
    ]
    tally, unit = report.tally(), "line" if report.log_tally else "entry"
    hint = "" if report.unlisted else "; --format json lists all"
    for title, group in sorted(tally.differences.items(), key=lambda item: -item[1].count):
        lines += ["", f"{title}: {group.count:,} different", *_group(group, unit, hint)]
    if reasons := tally.reasons.most_common():
        lines += ["", "Skipped:", *(f"  {count:,} × {why}" for why, count in reasons[:MAX_LINES_PER_GROUP])]
        lines += _more(len(reasons) - MAX_LINES_PER_GROUP, "; --format json lists all")
    if untouched := report.untouched_routes:
        lines += ["", f"Routes that the traffic never touched ({len(untouched):,}): {', '.join(untouched)}"]
    lines += ["", _totals(report)]
    if report.compared_nothing:
        lines.append(NOTHING_COMPARED)
    return "\n".join(map(printable, lines))


def _totals(report: ReplayReport) -> str:
    one, many = ("line", "lines") if report.log_tally else ("entry", "entries")
    entries = f"{report.entries:,} {one if report.entries == 1 else many}"
    return f"{entries}: {report.same:,} same, {report.different:,} different, {report.skipped:,} skipped"


def _group(group: RouteDifferences, unit: str, hint: str) -> Iterator[str]:
    for (request, differences), (first, count) in group.examples.items():
        others = f" and {count - 1:,} more" if count > 1 else ""
        yield f"  {request} ({unit} {first}{others})"
        yield from (f"    {difference}" for difference in differences)
    yield from _more(group.count - sum(count for _, count in group.examples.values()), hint)


def _more(hidden: int, hint: str) -> list[str]:
    return [f"  ... and {hidden:,} more{hint}"] if hidden > 0 else []


def as_json(report: ReplayReport) -> str:
    head: dict[str, Any] = {
        "entries": report.entries,
        "same": report.same,
        "different": report.different,
        "skipped": report.skipped,
        "notes": report.notes,
        "untouchedRoutes": report.untouched_routes,
    }
    if tally := report.log_tally:
        head["unlisted"] = report.unlisted
        head["differentByRoute"] = [
            {"route": group.route, "different": group.count} for group in tally.differences.values()
        ]
        head["skippedByReason"] = tally.reasons
    # One result per line. This suits grep, and only one result at a time is held as a dictionary.
    results = ",\n".join(json.dumps(result.as_json()) for result in report.results)
    return f'{json.dumps(head)[:-1]}, "results": [\n{results}\n]}}'


def as_junit(report: ReplayReport) -> str:
    root = Element("testsuites")
    suite = SubElement(root, "testsuite")
    for result in report.results:
        name = printable(f"{'line' if report.log_tally else 'entry'} {result.entry}: {result.request}")
        case = SubElement(suite, "testcase", classname=printable(result.route or "no route"), name=name)
        if result.reason:
            SubElement(case, "skipped", message=printable(result.reason))
        elif differences := list(map(printable, result.differences)):
            SubElement(case, "failure", message=differences[0]).text = "\n".join(differences)
    notes = report.notes
    if report.unlisted:
        suite[:0] = _unlisted_differences(report)
        notes = [*notes, f"{_totals(report)}; {report.unlisted:,} are not listed"]
    if report.compared_nothing:
        SubElement(SubElement(suite, "testcase", name="the capture"), "error", message=NOTHING_COMPARED)
    # Tools that read JUnit expect these to count the cases in the file.
    tags = Counter(element.tag for element in suite.iter())
    counted = {"tests": "testcase", "failures": "failure", "skipped": "skipped", "errors": "error"}
    root.attrib = {name: str(tags[tag]) for name, tag in counted.items()}
    suite.attrib = root.attrib | {"name": printable(f"{report.capture} against {report.against}")}
    if notes:
        SubElement(suite, "system-out").text = "\n".join(map(printable, notes))
    indent(root)
    return tostring(root, "unicode").encode("ascii", "xmlcharrefreplace").decode()


def _unlisted_differences(report: ReplayReport) -> list[Element]:
    """One failed case, with the true count, for each route whose differences are not all listed."""
    listed = Counter(result.heading for result in report.results if result.outcome == "different")
    cases = []
    for heading, group in report.tally().differences.items():
        if hidden := group.count - listed[heading]:
            title = printable(f"{heading}: {group.count:,} different")
            cases.append(Element("testcase", classname=printable(group.route or "no route"), name=title))
            SubElement(cases[-1], "failure", message=f"{title}, of which {hidden:,} are not listed")
    return cases
