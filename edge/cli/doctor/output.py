"""Prints the report, as text or as JSON."""

import json
from dataclasses import asdict

import click

from edge.cli.doctor.report import DoctorReport, Finding, Hop, Level, duration

_COLOURS = {Level.OK: "green", Level.WARN: "yellow", Level.FAIL: "red", Level.SKIP: None}


def _in_order(report: DoctorReport) -> list[Finding]:
    order = [*report.hops, Hop.FEATURES]
    return sorted(report.findings, key=lambda finding: order.index(finding.hop))


def show_json(report: DoctorReport) -> None:
    times = {hop: round(seconds * 1000, 1) for hop, seconds in report.seconds.items()}
    document = {
        "ok": not report.broken,
        "broken": report.broken,
        "slow": report.slow,
        "hops": [{"hop": hop, "title": report.title(hop), "ms": times.get(hop)} for hop in report.hops],
        "findings": [asdict(finding) for finding in _in_order(report)],
    }
    click.echo(json.dumps(document, indent=2))


def show_text(report: DoctorReport) -> None:
    hop = None
    for finding in _in_order(report):
        if finding.hop != hop:
            hop = finding.hop
            click.secho(_with_time(report, hop), bold=True)
        click.echo(f"  {click.style(finding.level.ljust(4), fg=_COLOURS[finding.level])}  {finding.message}")
        if finding.advice:
            click.echo(f"        {finding.advice}")
    colour = "red" if report.broken else "yellow" if report.slow else None
    click.secho(f"\n{_last_line(report)}", fg=colour, bold=True)


def _with_time(report: DoctorReport, hop: str) -> str:
    return report.title(hop) + (f" ({duration(report.seconds[hop])})" if hop in report.seconds else "")


def _last_line(report: DoctorReport) -> str:
    slow = ", ".join(_with_time(report, hop) for hop in report.slow if not report.has(hop, Level.FAIL))
    parts = [f"Slow: {slow}."] if slow else []
    if broken := report.broken:
        others = [hop for hop in report.named if hop != broken and report.has(hop, Level.FAIL)]
        also = [f"Also broken: {', '.join(others)}."] if others else []
        return " ".join([f"The broken hop: {report.title(broken)}.", *also, *parts])
    parts = parts or ["No hop is broken."]
    unreached = [report.title(hop) for hop in (Hop.BACKEND, *report.named) if not report.has(hop, Level.OK)]
    if untested := unreached + report.untested:
        parts.append(f"Not tested: {', '.join(untested)}.")
    warnings = sum(finding.level is Level.WARN for finding in report.findings)
    return " ".join([*parts, f"Warnings: {warnings}."])
