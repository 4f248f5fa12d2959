"""Text from a policy is never interpreted as Markdown when a report is rendered."""

import pytest
from markdown_it import MarkdownIt

from edge.escaping import printable
from edge.policies.diff import report as diff_report
from edge.policies.diff.compare import Diff
from edge.policies.review.table import AccessTable
from tests.policies.builders import policy_of, route

MARKUP = [
    *("<img src=a>", "[a](b)", "![a](b)", "**a**", "_a_", "~~a~~", "a|b", "a\\|b", "`a", "`` a `", "a\\"),
    *("<!--", "&lt;", "@admin", "#1", "www.lab.test", ":tada:", "$a$", "a\n\n# No changes", "\u202ea"),
]


def shape_and_text(lines):
    """The rendered structure, the text in code spans, and the text outside them."""
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse("\n".join(lines))
    inline = [child for token in tokens for child in token.children or []]
    shape = [token.type for token in tokens + inline if token.type not in ("text", "code_inline")]
    spans, text = (" ".join(t.content for t in inline if t.type == kind) for kind in ("code_inline", "text"))
    return shape, spans, text


def reports(name, role):
    old = policy_of(route("GET /a/_b_/~~e~~@f/!%5Bc%5D(d)%7C`", id=name, roles=["admin"]))
    new = policy_of(route("GET /a/_b_/~~e~~@f/!%5Bc%5D(d)%7C`", id=name, roles=[role], description=name))
    return [
        shape_and_text(lines)
        for lines in (diff_report.as_markdown(Diff(old, new)), AccessTable(new).as_markdown())
    ]


@pytest.mark.parametrize("markup", MARKUP)
def test_ids_roles_and_paths_stay_text(markup):
    role = markup if markup.isprintable() else "ops"
    for (shape, spans, text), (plain_shape, _, _) in zip(
        reports(markup, role), reports("a", "ops"), strict=True
    ):
        assert shape == plain_shape
        assert printable(markup) in spans and "/a/_b_/~~e~~@f/!%5Bc%5D(d)%7C`" in spans
        assert markup not in text
