"""Formatting a report as text, JSON or JUnit XML.

A capture is untrusted text, so control characters are escaped before they can reach a terminal.
"""

import json
from collections import defaultdict
from collections.abc import Iterator
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from edge.escaping import printable
from edge.traffic.replay.report import EntryResult, ReplayReport

MAX_LINES_PER_GROUP = 10
NOTHING_COMPARED = "Nothing could be compared, so this replay shows nothing."


def as_text(report: ReplayReport) -> str:
    lines = [
        f"Replayed {report.capture} against {report.against}",
        *(f"Note: {note}" for note in report.notes),
    ]
    by_route = defaultdict[str, list[EntryResult]](list)
    for result in report.results:
        if result.outcome == "different":
            by_route[result.heading].append(result)
    for title, results in sorted(by_route.items(), key=lambda item: -len(item[1])):
        lines += ["", f"{title}: {len(results):,} different", *_group(results)]
    if reasons := report.reasons().most_common():
        lines += ["", "Skipped:", *(f"  {count:,} × {why}" for why, count in reasons[:MAX_LINES_PER_GROUP])]
        lines += _more(len(reasons))
    if untouched := report.untouched_routes:
        lines += ["", f"Routes that the traffic never touched ({len(untouched):,}): {', '.join(untouched)}"]
    entries = f"{report.entries:,} {'entry' if report.entries == 1 else 'entries'}"
    lines += [
        "",
        f"{entries}: {report.same:,} same, {report.different:,} different, {report.skipped:,} skipped",
    ]
    if report.compared_nothing:
        lines.append(NOTHING_COMPARED)
    return "\n".join(map(printable, lines))


def _group(results: list[EntryResult]) -> Iterator[str]:
    alike = defaultdict[tuple[str, tuple[str, ...]], list[int]](list)
    for result in results:
        alike[_request(result), result.differences].append(result.entry)
    for (request, differences), numbers in list(alike.items())[:MAX_LINES_PER_GROUP]:
        others = f" and {len(numbers) - 1:,} more" if len(numbers) > 1 else ""
        yield f"  {request} (entry {numbers[0]}{others})"
        yield from (f"    {difference}" for difference in differences)
    yield from _more(len(alike))


def _more(count: int) -> list[str]:
    hidden = count - MAX_LINES_PER_GROUP
    return [f"  ... and {hidden:,} more; --format json lists all"] if hidden > 0 else []


def _request(result: EntryResult) -> str:
    return f"{result.method} {result.path}{f' as {result.caller}' if result.caller else ''}".strip()


def as_json(report: ReplayReport) -> str:
    head = {
        "entries": report.entries,
        "same": report.same,
        "different": report.different,
        "skipped": report.skipped,
        "notes": report.notes,
        "untouchedRoutes": report.untouched_routes,
    }
    # One result per line. This suits grep, and only one result at a time is held as a dictionary.
    results = ",\n".join(json.dumps(result.as_json()) for result in report.results)
    return f'{json.dumps(head)[:-1]}, "results": [\n{results}\n]}}'


def as_junit(report: ReplayReport) -> str:
    errors = int(report.compared_nothing)
    counts = {"tests": report.entries + errors, "failures": report.different, "skipped": report.skipped}
    totals = {name: str(count) for name, count in (counts | {"errors": errors}).items()}
    root = Element("testsuites", totals)
    suite = SubElement(
        root, "testsuite", totals, name=printable(f"{report.capture} against {report.against}")
    )
    for result in report.results:
        name = printable(f"entry {result.entry}: {_request(result)}")
        case = SubElement(suite, "testcase", classname=printable(result.route or "no route"), name=name)
        if result.reason:
            SubElement(case, "skipped", message=printable(result.reason))
        elif differences := list(map(printable, result.differences)):
            SubElement(case, "failure", message=differences[0]).text = "\n".join(differences)
    if errors:
        SubElement(SubElement(suite, "testcase", name="the capture"), "error", message=NOTHING_COMPARED)
    if report.notes:
        SubElement(suite, "system-out").text = "\n".join(map(printable, report.notes))
    indent(root)
    return tostring(root, "unicode").encode("ascii", "xmlcharrefreplace").decode()
