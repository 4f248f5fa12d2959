"""Chooses the fewest roles that explain who succeeded and who was refused."""

from collections import Counter
from collections.abc import Collection, Iterable
from itertools import combinations

from edge.policies.core.routes import ANONYMOUS
from edge.policies.file.validation import MAX_LISTED
from edge.policies.review.draft.tallies import Who

MAX_ROLE_CHARS = 100
# Every subset of this many roles is tried.
_MAX_SEARCHED = 10


def choose_roles(succeeded: Collection[tuple[str, ...]], refused: Iterable[Who]) -> tuple[str, ...]:
    """Roles that let in all who succeeded, and keep out some who were refused. Empty if there are none."""
    # A caller who also succeeded was refused for another reason, such as who owns the resource.
    others = sorted(roles for roles in refused if roles and roles not in succeeded)
    allowed = {role for roles in succeeded for role in roles if _can_be_listed(role)}
    allowed -= {roles[0] for roles in others if len(roles) == 1}
    if not (others and succeeded and all(map(allowed.intersection, succeeded))):
        return ()
    for roles in others:
        if all(map((rest := allowed.difference(roles)).intersection, succeeded)):
            allowed = rest
    chosen = _fewest([allowed.intersection(roles) for roles in succeeded])
    return tuple(sorted(chosen)) if any(map(chosen.isdisjoint, others)) and len(chosen) <= MAX_LISTED else ()


def _fewest(callers: list[set[str]]) -> set[str]:
    """A smallest set with a role of each caller. While there are too many to search, take the commonest."""
    chosen = {role for roles in callers if len(roles) == 1 for role in roles}
    while True:
        callers = [roles for roles in callers if chosen.isdisjoint(roles)]
        counts = Counter(role for roles in callers for role in sorted(roles))
        if len(counts) <= _MAX_SEARCHED or len(chosen) > MAX_LISTED:
            break
        chosen.add(max(sorted(counts), key=counts.__getitem__))
    if len(chosen) > MAX_LISTED:
        return chosen
    subsets = (each for size in range(len(counts) + 1) for each in combinations(sorted(counts), size))
    return chosen.union(next(each for each in subsets if not any(r.isdisjoint(each) for r in callers)))


def guessed_roles(roles: Collection[str], succeeded: Iterable[Who], refused: Iterable[Who]) -> set[str]:
    """Those of `roles` that were refused too, or that no caller needed because another role may have done."""
    barred = {role for each in refused for role in each or ()}
    callers = [set(each) for each in succeeded if each]
    certain = {role for each in callers if len(rest := each - barred) == 1 for role in rest}
    return {role for each in callers for role in each if role in roles} - certain


def _can_be_listed(role: str) -> bool:
    valid = 0 < len(role) <= MAX_ROLE_CHARS and role.isprintable() and not any(c in role for c in ",，、{")
    return valid and role.lower() != ANONYMOUS
