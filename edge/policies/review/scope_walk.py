"""Finds the states of a policy's automaton that the paths in an invariant's scope lead to.

The scope is an automaton too: its state is what is left of each pattern after the segments read so far. The
walk runs both side by side, so it visits one path for each set of paths that neither tells apart.

Only plain spellings are visited. The edge forwards a path in another letter case, or an encoded one, only
under the same rule as each plain path that a backend could read it as. This needs the scope and the policy to
spell their literals alike, which the walk checks.
"""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

from edge.policies.core.automaton import PathState, unused_segment
from edge.policies.core.paths import fold_case
from edge.policies.core.patterns import EVERY_PATH, Pattern
from edge.policies.core.problems import Budget, quoted
from edge.policies.diff.examples import has_empty_rest

# Overlapping wildcards can make exponentially many states. This bounds the memory of one walk.
MAX_SIZE = 300_000


class ScopeError(ValueError):
    """An invariant cannot be judged as it is written."""


class _Scope(NamedTuple):
    paths: frozenset[Pattern]
    excepted: frozenset[Pattern]

    def step(self, segment: str | None) -> "_Scope | None":
        """None for `segment` is any non-literal. The result is None if no longer path is in the scope."""
        paths, excepted = (frozenset(_remainders(patterns, segment)) for patterns in self)
        return _Scope(paths, excepted) if paths and EVERY_PATH not in excepted else None


class _Row(NamedTuple):
    """A scope's row in its transition table."""

    accepts: bool
    transitions: dict[str, _Scope | None]
    default: _Scope | None
    folded: frozenset[str]


def _remainders(patterns: Iterable[Pattern], segment: str | None) -> Iterator[Pattern]:
    for segments, rest in patterns:
        if segments[0] in (None, segment) if segments else rest:
            yield Pattern(segments[1:], rest)


def states_in_scope(
    root: PathState, paths: list[Pattern], excepted: list[Pattern], budget: Budget
) -> Iterator[tuple[PathState, tuple[str, ...], bool]]:
    """Yield each state with a path in the scope that leads to it, and `has_empty_rest` of that path.

    Shorter paths come first, and a state may come more than once. Raises ScopeError and TooComplex.
    """

    size = 0  # the patterns that the rows hold

    @cache
    def row_of(scope: _Scope) -> _Row:
        nonlocal size
        patterns = scope.paths | scope.excepted
        literals = sorted({each.segments[0] for each in patterns if each.segments and each.segments[0]})
        budget.spend(len(patterns) * (1 + len(literals)))
        listed, left_out = (any(not each.segments for each in side) for side in scope)
        transitions = {literal: scope.step(literal) for literal in literals}
        size += len(patterns) + sum(len(side) for each in transitions.values() for side in each or ())
        return _Row(
            listed and not left_out, transitions, scope.step(None), frozenset(map(fold_case, literals))
        )

    start = root, _Scope(frozenset(paths), frozenset(excepted))
    queue: list[tuple[PathState, _Scope, tuple[str, ...]]] = [(*start, ())]
    seen = {start}
    for state, scope, path in queue:  # the loop appends to the queue
        accepts, transitions, default, folded = row_of(scope)
        if size + len(seen) > MAX_SIZE:
            raise ScopeError("too many of its patterns overlap; replace some {name} segments with literals")
        other = unused_segment(folded, state.folded_transitions)
        if accepts:
            bare = has_empty_rest(path, paths) or has_empty_rest(
                path, (route.pattern for route in state.routes)
            )
            if bare and state.default_transition is state and default == scope:
                yield state, (*path, other), False
            else:
                yield state, path, bare
        segments = [other, *transitions, *state.transitions] if default else list(transitions)
        budget.spend(4 + len(segments))
        for literal in transitions:
            _check_spelling(literal, state)
        for segment in segments:
            child, rest = state.step(segment), transitions.get(segment, default)
            if rest and (child, rest) not in seen:
                seen.add((child, rest))
                queue.append((child, rest, (*path, segment)))


def _check_spelling(literal: str, state: PathState) -> None:
    if literal not in state.transitions and fold_case(literal) in state.folded_transitions:
        theirs = next(each for each in state.transitions if fold_case(each) == fold_case(literal))
        raise misspelt(literal, theirs)


def misspelt(ours: str, theirs: str) -> ScopeError:
    return ScopeError(
        f"{quoted(ours)} differs only in letter case from {quoted(theirs)} in the policy; spell them alike"
    )
