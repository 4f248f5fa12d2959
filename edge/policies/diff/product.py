"""The product of two policies' automata. Each state is a set of paths that neither policy tells apart."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from edge.policies.core.automaton import PathState, unused_segment
from edge.policies.core.decisions import Decision
from edge.policies.core.matching import Policy, decision_at
from edge.policies.core.paths import fold_case, write_path
from edge.policies.core.patterns import DEEPEST, Pattern
from edge.policies.core.problems import Budget

# The most familiar first. With the last, every reading has the same segments, so it passes if any path does.
_ENCODED_TAILS = ("%2Fy", ";y", "%25E6%259D%25BF")


class ProductState(NamedTuple):
    """The states that a path leads to in each policy: as written, and with letter case ignored (folded)."""

    old: PathState
    old_folded: PathState
    new: PathState
    new_folded: PathState
    # False if a segment equals a literal only when letter case is ignored, as ADMIN equals admin, and neither
    # policy has that exact spelling.
    plain_case: bool

    @classmethod
    def at(cls, old: Policy, new: Policy, segments: Sequence[str] = ()) -> "ProductState":
        state = cls(old.states[0], old.states[0], new.states[0], new.states[0], True)
        for segment in segments[:DEEPEST]:
            state = state.step(segment)
        return state

    def step(self, segment: str) -> "ProductState":
        old, old_folded, new, new_folded, plain_case = self
        folded = fold_case(segment)
        if plain_case and (
            folded in old_folded.folded_transitions or folded in new_folded.folded_transitions
        ):
            plain_case = segment in old_folded.transitions or segment in new_folded.transitions
        return ProductState(
            old.transitions.get(segment, old.default_transition),
            old_folded.folded_transitions.get(folded, old_folded.default_transition),
            new.transitions.get(segment, new.default_transition),
            new_folded.folded_transitions.get(folded, new_folded.default_transition),
            plain_case,
        )

    def decisions(self, method: str) -> tuple[Decision, Decision]:
        return decision_at(self.old, self.old_folded, method), decision_at(self.new, self.new_folded, method)

    def patterns(self) -> frozenset[Pattern]:
        """Every pattern of either policy that matches the paths of this state."""
        own = filter(None, (self.old.own_page, self.new.own_page))
        routes = (route.pattern for route in self.old.routes + self.new.routes)
        return frozenset((*own, *self.old.reserved_prefixes, *self.new.reserved_prefixes, *routes))

    def next_segments(self) -> Iterator[str]:
        """One segment per possible transition: a non-literal, each literal, and a case variant of each."""
        yield unused_segment(self.old_folded.folded_transitions, self.new_folded.folded_transitions)
        # Ignoring case only adds matches, so the folded states have a transition for every literal.
        literals = self.old_folded.transitions | self.new_folded.transitions
        yield from literals
        for literal in literals:
            spellings = (text for text in _case_variants(literal) if fold_case(text) == fold_case(literal))
            if variant := next((text for text in spellings if text not in literals), None):
                yield variant


# Some cells of the product: for each method, its states in the order of `reachable_states`.
Cells = dict[str, dict[ProductState, None]]


def _case_variants(literal: str) -> Iterator[str]:
    yield from (literal.upper(), literal.lower())
    for index, char in enumerate(literal):
        yield literal[:index] + char.swapcase() + literal[index + 1 :]


def reachable_states(old: Policy, new: Policy, budget: Budget) -> dict[ProductState, tuple[str, ...]]:
    """Find every state by breadth-first search, each with a shortest path that leads to it.

    The states with `plain_case` come first, because their paths make better examples.
    """
    queue = [ProductState.at(old, new)]
    examples: dict[ProductState, tuple[str, ...]] = {queue[0]: ()}
    for state in queue:  # the loop appends new states to the queue
        for segment in state.next_segments():
            budget.spend(2)
            if (child := state.step(segment)) not in examples:
                examples[child] = (*examples[state], segment)
                queue.append(child)
    return {state: examples[state] for state in sorted(queue, key=lambda state: not state.plain_case)}


def encoded_examples(
    examples: Mapping[ProductState, tuple[str, ...]], budget: Budget
) -> dict[ProductState, list[str]]:
    """Encoded paths to try as an example of each state. A state that only literals lead to has none."""
    # For each state: a path to it, and the index of a segment in that path that is no literal.
    found: dict[ProductState, tuple[tuple[str, ...], int]] = {}
    for state, path in examples.items():
        segment = next(state.next_segments())
        found.setdefault(state.step(segment), ((*path, segment), len(path)))
    queue = list(found)
    for state in queue:  # the loop appends new states to the queue
        path, index = found[state]
        for segment in state.next_segments():
            budget.spend(2)
            if (child := state.step(segment)) not in found:
                found[child] = (*path, segment), index
                queue.append(child)
    return {
        state: [
            write_path(path[: index + 1]) + tail + write_path(path[index + 1 :]).rstrip("/")
            for tail in _ENCODED_TAILS
        ]
        for state, (path, index) in found.items()
    }
