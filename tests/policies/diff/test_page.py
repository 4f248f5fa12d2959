"""The HTML report and its matrix."""

from html.parser import HTMLParser
from itertools import product

from hypothesis import given, settings

from edge.policies.diff.compare import Diff
from edge.policies.diff.matrix import MAX_ROLES, build_matrix
from edge.policies.diff.page import as_html
from tests.policies import oracle
from tests.policies.builders import policy_of, route
from tests.policies.test_brute_force import within


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data


def test_it_is_one_file_in_which_a_policys_text_stays_text():
    markup = "<img src=x onerror=alert(1)>&固件"
    old = policy_of(route("GET /a/{rest...}", roles=[markup], id=markup), route("GET /%3Cscript%3E&lt"))
    new = policy_of(
        route("GET /a/{rest...}", roles=["ops"], id=f"{markup}2"), route("/%3Cscript%3E&lt", "deny")
    )
    html = as_html(Diff(old, new))
    page = Page(html)
    assert not page.tags & {"script", "img", "link", "iframe"} and "url(" not in html
    assert page.text.count(markup) > 4 and "/%3Cscript%3E&lt" in page.text
    targets = {f"#{value}" for name, value in page.attributes if name == "id"}
    links = {value for name, value in page.attributes if name in ("href", "src")}
    assert {"#change-1", "#change-2"} <= links <= targets


def cells(row):
    return [(cell.before, cell.after, *(change.kind for change in cell.changes)) for cell in row.cells]


def test_a_change_of_limits_or_networks_marks_the_callers_who_are_forwarded():
    admin = route("GET /a", roles="admin", networks="10.0.0.0/8")
    wider = admin | {"networks": ["10.0.0.0/8", "::1"]}
    diff = Diff(policy_of(admin, route("PUT /b")), policy_of(wider, route("PUT /b", max_body="1KiB")))
    assert [cells(row) for row in build_matrix(diff).rows] == [
        [("no", "no"), ("no", "no"), ("some", "some", "widened")],
        [("no", "no"), ("yes", "yes", "narrowed"), ("yes", "yes", "narrowed")],
    ]


def test_of_too_many_roles_the_affected_one_keeps_its_column():
    roles = [f"team{number:02}" for number in range(30)]
    matrix = build_matrix(Diff(*(policy_of(route("GET /a", roles=each)) for each in (roles[:-1], roles))))
    assert (len(matrix.roles), matrix.roles[-1], matrix.roles_left_out) == (MAX_ROLES, "team29", 18)


def test_a_row_counts_as_changed_even_if_its_role_has_no_column():
    old, new = (
        policy_of(*(route(f"GET /{n}", roles=["admin", *[f"team{n}"] * granted]) for n in range(14)))
        for granted in (False, True)
    )
    assert [len(row.changes) for row in build_matrix(Diff(old, new)).rows] == [1] * 14


@settings(max_examples=40)
@given(oracle.two_policies())
def test_the_matrix_agrees_with_the_oracle(policies):
    matrix = build_matrix(Diff(*(policy_of(*routes) for routes in policies)))
    for method, path in product(oracle.METHODS, oracle.PATHS):
        rows = [row for row in matrix.rows if any(within(scope, method, path) for scope in row.scopes)]
        outcomes = list(zip(*(oracle.outcomes(routes, method, path) for routes in policies), strict=True))
        forwarded = [tuple("yes" if isinstance(each, tuple) else "no" for each in pair) for pair in outcomes]
        if not any("yes" in pair for pair in forwarded):
            continue
        columns = [
            0 if role is None else 2 + matrix.roles.index(role) if role in matrix.roles else 1
            for role in oracle.ROLES
        ]
        exact = [row for row in rows if not any(scope.path_set.partly for scope in row.scopes)]
        agrees = [
            all(
                row.cells[column][:2] == want
                and ("yes" not in want or bool(row.cells[column].changes) == (a != b))
                for column, want, (a, b) in zip(columns, forwarded, outcomes, strict=True)
            )
            for row in exact or rows
        ]
        assert all(agrees) if exact else any(agrees), (method, path)
