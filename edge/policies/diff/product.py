"""Two policies' automata walked together: every class of paths that either one tells apart."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from edge.policies.core.automaton import Place, fresh_segment
from edge.policies.core.decisions import Decision
from edge.policies.core.matching import Policy, decision_at
from edge.policies.core.paths import fold
from edge.policies.core.patterns import Pattern
from edge.policies.core.problems import Budget


class Pair(NamedTuple):
    """Where a path leads in each policy: as it is written, and with letter case ignored."""

    old: Place
    old_folded: Place
    new: Place
    new_folded: Place
    plain: bool  # no segment is a literal respelt in a case that neither policy uses

    @classmethod
    def at(cls, old: Policy, new: Policy, segments: Sequence[str] = ()) -> "Pair":
        pair = cls(old.places[0], old.places[0], new.places[0], new.places[0], True)
        for segment in segments:
            pair = pair.step(segment)
        return pair

    def step(self, segment: str) -> "Pair":
        old, old_folded, new, new_folded, plain = self
        folded = fold(segment)
        if plain and (folded in old_folded.by_folded or folded in new_folded.by_folded):
            plain = segment in old_folded.by_literal or segment in new_folded.by_literal
        return Pair(
            old.by_literal.get(segment, old.by_other),
            old_folded.by_folded.get(folded, old_folded.by_other),
            new.by_literal.get(segment, new.by_other),
            new_folded.by_folded.get(folded, new_folded.by_other),
            plain,
        )

    def decisions(self, method: str) -> tuple[Decision, Decision]:
        return decision_at(self.old, self.old_folded, method), decision_at(self.new, self.new_folded, method)

    def patterns(self) -> frozenset[Pattern]:
        """Every pattern of either policy that these paths match."""
        own = [self.old.own_page] if self.old.own_page else []
        routes = (route.pattern for route in self.old.routes + self.new.routes)
        return frozenset((*own, *self.old.claims, *self.new.claims, *routes))

    def next_segments(self) -> Iterator[str]:
        """One segment of each kind that can behave differently: fresh, each literal, and each respelt."""
        yield fresh_segment(self.old_folded.by_folded, self.new_folded.by_folded)
        # Ignoring case only adds matches, so the folded places know every literal.
        literals = self.old_folded.by_literal | self.new_folded.by_literal
        yield from literals
        for literal in literals:
            spellings = (text for text in _respellings(literal) if fold(text) == fold(literal))
            if respelt := next((text for text in spellings if text not in literals), None):
                yield respelt


def _respellings(literal: str) -> Iterator[str]:
    yield from (literal.upper(), literal.lower())
    for index, char in enumerate(literal):
        yield literal[:index] + char.swapcase() + literal[index + 1 :]


def walk(old: Policy, new: Policy, budget: Budget) -> dict[Pair, tuple[str, ...]]:
    """Each pair with a shortest path to it; plain ones come first, since they make better examples."""
    queue = [Pair.at(old, new)]
    examples: dict[Pair, tuple[str, ...]] = {queue[0]: ()}
    for pair in queue:  # grows as it goes
        for segment in pair.next_segments():
            budget.spend(2)
            if (child := pair.step(segment)) not in examples:
                examples[child] = (*examples[pair], segment)
                queue.append(child)
    return {pair: examples[pair] for pair in sorted(queue, key=lambda pair: not pair.plain)}
