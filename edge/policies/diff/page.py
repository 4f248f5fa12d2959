"""Formats a diff as one HTML page, with no script and no link to anything outside it."""

from functools import partial
from html import escape
from itertools import groupby

from jinja2 import Environment, PackageLoader, StrictUndefined

from edge.escaping import printable
from edge.policies.diff import wording
from edge.policies.diff.compare import Diff
from edge.policies.diff.evidence import NO_EVIDENCE, Evidence
from edge.policies.diff.matrix import build_matrix

# All that is worded in this style is escaped, so the template marks it as safe.
_HTML = wording.Style(
    code=lambda text: f"<code>{escape(printable(text))}</code>", prose=lambda text: escape(printable(text))
)


def as_html(diff: Diff, evidence: Evidence = NO_EVIDENCE) -> str:
    """Raises TooComplex."""
    findings = evidence.findings(diff)
    important = [each for each in findings if not each.change.refused_either_way]
    numbers = {each.change: number for number, each in enumerate(important, 1)}
    matrix = build_matrix(diff)
    changed = [row for row in matrix.rows if row.changes]
    templates = Environment(
        loader=PackageLoader("edge.policies.diff", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    return templates.get_template("page.html.jinja").render(
        diff=diff,
        headline=wording.headline(diff, evidence),
        sections=[(kind, list(group)) for kind, group in groupby(important, lambda each: each.change.kind)],
        refusals=[each for each in findings if each.change.refused_either_way],
        numbers=numbers,
        notes=list(wording.notes(diff, _HTML.code)),
        spellings=[wording.spelling(change, evidence, _HTML) for change in diff.spellings],
        letter_case=wording.LETTER_CASE,
        matrix=matrix,
        changed=sorted(changed, key=lambda row: min(numbers[change] for change in row.changes)),
        unchanged=[row for row in matrix.rows if not row.changes],
        sentence=partial(wording.sentence, style=_HTML),
        details=partial(wording.details, evidence=evidence, style=_HTML),
        code=_HTML.code,
        printable=printable,
    )
