"""The matrix of paths by callers: who is forwarded before and after, and which changes touch each cell."""

from collections import defaultdict
from typing import NamedTuple

from edge.policies.core.decisions import Decision
from edge.policies.core.routes import Route
from edge.policies.diff.changes import Change
from edge.policies.diff.compare import Diff
from edge.policies.diff.effects import other_role
from edge.policies.diff.product import Cells
from edge.policies.diff.scopes import Scope

MAX_ROLES = 12


class MatrixCell(NamedTuple):
    # Each is "yes", "no", or "some" if only some addresses are let in.
    before: str
    after: str
    changes: tuple[Change, ...]


class MatrixRow(NamedTuple):
    """Requests that one old and one new route decide. Either may be missing."""

    scopes: list[Scope]
    old: Route | None
    new: Route | None
    cells: list[MatrixCell]
    # Also those for the roles that have no column.
    changes: tuple[Change, ...]


class Matrix(NamedTuple):
    # The columns follow two fixed ones: anonymous callers, and signed-in callers with no named role.
    roles: list[str]
    roles_left_out: int
    rows: list[MatrixRow]


def build_matrix(diff: Diff) -> Matrix:
    """Raises TooComplex."""
    by_routes: dict[tuple[Route | None, Route | None, tuple[Change, ...]], Cells] = defaultdict(
        lambda: defaultdict(dict)
    )
    for state, method in diff.grid.routed_cells():
        before, after = state.decisions(method)
        changes = tuple(each for each in diff.changes_in(state, method) if not each.refused_either_way)
        by_routes[before.route, after.route, changes][method][state] = None
    named = frozenset().union(*(route.roles for route in diff.old.routes + diff.new.routes))
    roles = _shown_roles(diff, named)
    callers = [None, other_role(named), *roles]
    rows = []
    for (old, new, changes), cells in by_routes.items():
        method, states = next(iter(cells.items()))
        state = next(iter(states))
        before, after = state.decisions(method)
        row = [
            MatrixCell(
                _access(before, role),
                _access(after, role),
                tuple(each for each in diff.changes_in(state, method, [role]) if not each.refused_either_way),
            )
            for role in callers
        ]
        rows.append(MatrixRow(diff.grid.scope_builder.of_cells([cells]), old, new, row, changes))
    rows.sort(key=lambda row: (row.scopes[0].path, row.scopes[0].methods))
    return Matrix(roles, len(named) - len(roles), rows)


def _shown_roles(diff: Diff, named: frozenset[str]) -> list[str]:
    """If there are too many, the roles that a change names are kept."""
    affected = {change.example.role for change in diff.all_changes}
    return sorted(sorted(named, key=lambda role: (role not in affected, role))[:MAX_ROLES])


def _access(decision: Decision, role: str | None) -> str:
    route = decision.route
    if not (decision.limits and route and route.takes_caller(role)):
        return "no"
    return "some" if route.networks else "yes"
