"""A change of behaviour between two policies, and the sentence that describes an old and a new decision."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from edge.escaping import printable
from edge.policies.core.decisions import Decision, Verdict, behaviour, for_caller
from edge.policies.core.limits import Limits
from edge.policies.core.routes import ANONYMOUS, Access, Route
from edge.policies.diff.scopes import Scope


class ChangeKind(StrEnum):
    WIDENED = "widened"
    NARROWED = "narrowed"
    CHANGED = "changed"


class ExampleRequest(NamedTuple):
    method: str
    path: str
    role: str | None

    def __str__(self) -> str:
        return f"{self.method} {self.path} as {ANONYMOUS if self.role is None else self.role}"


class Cause(NamedTuple):
    """A route that causes a change, with the line numbers of the route and of its relevant keys."""

    side: str  # "old" or "new"
    route: str | None  # None stands for the file's `defaults`
    lines: tuple[int, ...]


@dataclass(frozen=True, slots=True, eq=False)
class Change:
    kind: ChangeKind
    template: str  # a sentence, in which {where} stands for the scopes
    scopes: tuple[Scope, ...]
    example: ExampleRequest
    before: Decision
    after: Decision
    causes: tuple[Cause, ...]

    def where(self, literal: Callable[[str], str] = str) -> str:
        if len(self.scopes) > 2:
            return f"{literal(str(self.scopes[0]))} and {len(self.scopes) - 1} other paths"
        return " and ".join(literal(str(scope)) for scope in self.scopes)

    @property
    def refused_either_way(self) -> bool:
        return self.before.verdict is self.after.verdict is Verdict.REFUSE

    @property
    def summary(self) -> str:
        return printable(self.template.replace("{where}", self.where(), 1))


class RateCounterChange(NamedTuple):
    """The ids of rate-limited routes that were split (one old, several new) or merged (the reverse).

    Each route has its own rate counter, so a split allows more requests in total and a merge allows fewer.
    """

    old: tuple[str, ...]
    new: tuple[str, ...]


class Effect(NamedTuple):
    """What changes for some callers when an old decision is replaced by a new one."""

    kind: ChangeKind
    template: str
    keys: tuple[str, ...]  # the policy keys that cause the effect
    role: str | None  # the role of one affected caller, for the example request
    # True if access is gained or lost, which is reported for each route separately. Other equal effects, such
    # as the same edit to the limits of many routes, are merged into one change.
    per_route: bool


_ACCESS_KEYS = ("access", "roles")


def named_roles(before: Decision, after: Decision) -> frozenset[str]:
    return frozenset().union(*(decision.route.roles for decision in (before, after) if decision.route))


def other_role(named: frozenset[str]) -> str:
    """A role that is not in `named`. It represents all the roles that the routes do not name."""
    return next(
        role for role in ("user", *(f"other{n or ''}" for n in range(len(named) + 1))) if role not in named
    )


def effects(before: Decision, after: Decision) -> dict[str | None, Effect]:
    """The effect on each kind of caller whose treatment changes, by role.

    `before` and `after` are the decisions before the caller is checked.
    """
    named = named_roles(before, after)
    roles_by_outcome: dict[tuple[object, ...], list[str | None]] = {}
    for role in (None, other_role(named), *sorted(named)):
        was, now = for_caller(before, role), for_caller(after, role)
        if behaviour(was) != behaviour(now):
            # Callers who gain (or lose) access share one effect, even if their refusals differ.
            outcome = (was.verdict, now.verdict) if was.limits or now.limits else (str(was), str(now))
            roles_by_outcome.setdefault(outcome, []).append(role)
    found: dict[str | None, Effect] = {}
    for roles in roles_by_outcome.values():
        found |= dict.fromkeys(roles, _effect(before, after, _describe_callers(roles, named), roles[0]))
    return found


def _effect(before: Decision, after: Decision, who: str, role: str | None) -> Effect:
    was, now = for_caller(before, role), for_caller(after, role)
    if was.limits and now.limits:
        return _limits_effect(was.limits, now.limits, role)
    if now.limits:
        who = (
            after.route.audience if after.route and _names_whole_audience(after.route, before.route) else who
        )
        template = f"{who} can now {{where}}; before, {_describe_access(before)}"
        return Effect(ChangeKind.WIDENED, template, _ACCESS_KEYS, role, True)
    if was.limits:
        template = f"{who} can no longer {{where}}; now, {_describe_access(after)}"
        template = (
            template.replace("anyone can no longer", "nobody can now", 1) if who == "anyone" else template
        )
        return Effect(ChangeKind.NARROWED, template.removesuffix("; now, nobody"), _ACCESS_KEYS, role, True)
    if Verdict.LOCAL in (was.verdict, now.verdict):
        verb, rest = (
            ("loses", f"now {_describe_refusal(now)}")
            if was.status is None
            else ("gains", f"before, {_describe_refusal(was)}")
        )
        template = f"the bundle {verb} {{where}}{_for_callers(who)}; {rest}"
        return Effect(ChangeKind.CHANGED, template, _ACCESS_KEYS, role, False)
    routed = bool(before.route or after.route)
    first, second = (_describe_refusal(was), _describe_refusal(now)) if routed else (was, now)
    template = f"{{where}}{_for_callers(who)}: still refused, now with {second}; before, {first}"
    return Effect(ChangeKind.CHANGED, template, _ACCESS_KEYS, role, False)


def _limits_effect(was: Limits, now: Limits, role: str | None) -> Effect:
    kind = (
        ChangeKind.WIDENED
        if now.exceeds(was)
        else ChangeKind.NARROWED
        if was.exceeds(now)
        else ChangeKind.CHANGED
    )
    old, new = was.as_strings(), now.as_strings()
    keys = tuple(key for key in old if old[key] != new[key])
    edits = " and ".join(f"{key} goes from {old[key]} to {new[key]}" for key in keys)
    return Effect(kind, f"{edits} for {{where}}", keys, role, False)


def _names_whole_audience(route: Route, before: Route | None) -> bool:
    """Whether the sentence should name everyone whom the new route allows, not only the added callers.

    For example: "anyone can now ...; before, signed-in users".
    """
    return not route.roles or before is None or before.access is Access.DENY


def _describe_access(decision: Decision) -> str:
    if decision.verdict is Verdict.LOCAL:
        return "served from the bundle"
    if decision.route:
        return "denied" if decision.route.access is Access.DENY else decision.route.audience
    return "refused for its letter case" if decision.status == 400 else "no route"


def _describe_refusal(decision: Decision) -> str:
    return "404 or 405 (no route)" if decision.status in (404, 405) else str(decision)


def _for_callers(who: str) -> str:
    return "" if who == "anyone" else f" for {who}"


def _describe_callers(roles: Sequence[str | None], named: frozenset[str]) -> str:
    parts = ["anonymous callers"] if None in roles else []
    listed = sorted(role for role in named if role in roles)
    if other_role(named) in roles:
        missing = sorted(named.difference(listed))
        if parts and not missing:
            return "anyone"
        parts.append("signed-in users" + (f" without role {' or '.join(missing)}" if missing else ""))
    elif listed:
        parts.append(f"{'role' if len(listed) == 1 else 'roles'} {', '.join(listed)}")
    return " and ".join(parts)
