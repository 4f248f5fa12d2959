"""Finds allowances that grow because a route was split. No single request shows such a widening.

Each route has its own rate counters. So two routes of 30/minute let twice as much pass as the one that they
replace.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from math import ceil

from edge.policies.core.limits import RateLimit
from edge.policies.core.routes import Route
from edge.policies.diff.changes import Cause, Change, ChangeKind
from edge.policies.diff.effects import Effect
from edge.policies.diff.grid import Grid
from edge.policies.diff.product import Cells, ProductState

_RATES_SHOWN = 4


def grown_allowances(grid: Grid) -> Iterator[tuple[Route, Change]]:
    """Each old route whose successors together allow more than it did, in a burst or over time."""
    successors: dict[Route, dict[Route, Cells]] = defaultdict(lambda: defaultdict(lambda: defaultdict(dict)))
    for state, method in grid.routed_cells():
        old, new = (decision.route for decision in state.decisions(method))
        if old and new and counted_request(grid, state, method):
            successors[old][new][method][state] = None
    for old, cells_of in successors.items():
        assert old.rate_limit
        rates = [route.rate_limit for route in cells_of if route.rate_limit]
        total = sum(rate.count * ceil(old.rate_limit.seconds / rate.seconds) for rate in rates)
        if len(rates) > 1 and total > old.rate_limit.count:
            yield old, _change(grid, old, cells_of, rates)


def counted_request(
    grid: Grid, state: ProductState, method: str, roles: list[str | None] | None = None
) -> Effect | None:
    """A caller (one of `roles`, if given) whose requests in this cell both policies forward and count."""
    if not all(each.limits and each.limits.rate_limit for each in state.decisions(method)):
        return None
    comparison = grid.comparison(state, method)
    for role in roles or comparison.callers:
        if (facts := comparison.kept_request(role)) is not None:
            return Effect(ChangeKind.WIDENED, "", ("rate_limit",), role, facts)
    return None


def _change(grid: Grid, old: Route, cells_of: Mapping[Route, Cells], rates: list[RateLimit]) -> Change:
    more = f" and {len(rates) - _RATES_SHOWN} more" if len(rates) > _RATES_SHOWN else ""
    template = (
        f"the allowance goes from {old.rate_limit} to {' plus '.join(map(str, rates[:_RATES_SHOWN]))}{more} "
        "for {where}, because each route counts separately"
    )
    split_off = next(cells for route, cells in cells_of.items() if route.id != old.id)
    method, states = next(iter(split_off.items()))
    effect = counted_request(grid, next(iter(states)), method)
    example = effect and grid.example(effect, split_off)
    assert example
    causes = tuple(
        Cause(side, route.id, tuple(sorted({route.line, route.key_lines["rate_limit"]})))
        for side, routes in (("old", [old]), ("new", sorted(cells_of, key=lambda route: route.line)))
        for route in routes
    )
    scopes = tuple(grid.scope_builder.of_cells(cells_of.values()))
    return Change(
        ChangeKind.WIDENED, template, scopes, example.request, *grid.decisions(example.request), causes
    )
