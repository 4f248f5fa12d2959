"""Compares an old and a new decision for every class of request, and words each difference.

Two routes tell apart only a few kinds of caller (anonymous, each named role, any other role) and at most four
classes of address. `grants` adds the classes of origins, upgrades and encoded paths.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from edge.policies.core.conditions import NO_FACTS, RequestFacts, apply_conditions
from edge.policies.core.decisions import Decision, behaviour
from edge.policies.core.forwarding import UPSTREAM, Delivery
from edge.policies.core.limits import Limits
from edge.policies.core.own_pages import Page
from edge.policies.core.routes import Access, Roles, Route
from edge.policies.diff.addresses import AddressClass, address_classes, describe_addresses
from edge.policies.diff.changes import ChangeKind
from edge.policies.diff.grants import Variant, grant_changes, other_origin

_ACCESS_KEYS = ("access", "roles", "networks")


class Effect(NamedTuple):
    """What changes for some requests when an old decision is replaced by a new one."""

    kind: ChangeKind
    template: str
    keys: tuple[str, ...] = ()  # the policy keys that cause the effect
    # One affected request, for the example.
    role: str | None = None
    facts: RequestFacts = NO_FACTS
    encoded: bool = False
    # True if access is gained or lost, which is reported for each route separately. Other equal effects, such
    # as the same edit to the limits of many routes, are merged into one change.
    per_route: bool = False


class _Caller(NamedTuple):
    role: str | None
    address: AddressClass


class Comparison:
    """`before` and `after` are the decisions for `method`, before the routes' conditions are checked."""

    def __init__(self, before: Decision, after: Decision, method: str) -> None:
        self._before, self._after, self._method = before, after, method
        self._old, self._new = old, new = [each.route if each.limits else None for each in (before, after)]
        self._named_roles = frozenset().union(*(route.roles for route in (old, new) if route))
        self._origins = frozenset().union(*(route.origins for route in (old, new) if route))
        self._addresses = address_classes(old.networks if old else (), new.networks if new else ())
        self._other_role = other_role(self._named_roles)
        callers = [
            _Caller(role, address)
            for role in (None, self._other_role, *sorted(self._named_roles))
            for address in self._addresses.values()
        ]
        self._outcomes = {
            each: self._decide(each.role, RequestFacts(each.address.example)) for each in callers
        }
        self._plain = dict(self._plain_effects())
        self._granted = dict(self._grant_effects()) if any(r and r.options for r in (old, new)) else {}
        self.effects = list(dict.fromkeys([*self._plain.values(), *self._granted.values()]))
        # The work that this took, for the budget.
        self.steps = 10 * len(callers) + len(self._origins) + sum(len(r.networks) for r in (old, new) if r)

    def effect_on(self, roles: Roles, facts: RequestFacts, encoded: bool) -> Effect | None:
        """The effect on a request that the two policies treat differently. None if it is not reported."""
        was, now = self._decide(roles, facts)
        plain = self._decide(roles, RequestFacts(facts.address))
        for variant in self._variants(facts, encoded, was.tunnel or now.tunnel):
            if effect := self._granted.get(variant):
                gained = effect.kind is ChangeKind.WIDENED
                if now.limits if gained else was.limits and plain[1].limits:
                    return effect
        if not (was.limits or now.limits) and [*map(behaviour, (was, now))] != [*map(behaviour, plain)]:
            return None
        old, new = (not route or route.takes_address(facts.address) for route in (self._old, self._new))
        if (address := self._addresses.get((old, new))) is None:
            return None
        callers = [_Caller(role, address) for role in self._role_classes(roles)]
        # A caller with several roles is affected as one of those roles alone is.
        callers.sort(key=lambda each: self._outcomes[each] != plain)
        return next((self._plain[each] for each in callers if each in self._plain), None)

    @property
    def callers(self) -> list[str | None]:
        """One role for each class of caller."""
        return list(dict.fromkeys(each.role for each in self._outcomes))

    def effects_for(self, role: str | None) -> list[Effect]:
        """The effects on a caller with this role, from any address."""
        [known] = self._role_classes(role)
        callers = [_Caller(known, address) for address in self._addresses.values()]
        granted = (
            effect
            for effect in self._granted.values()
            if any(_grant_applies(effect.kind, *self._outcomes[each]) for each in callers)
        )
        return [*(self._plain[each] for each in callers if each in self._plain), *granted]

    def kept_request(self, role: str | None) -> RequestFacts | None:
        """A request of this caller that both policies forward, if there is one."""
        [known] = self._role_classes(role)
        kept = (
            RequestFacts(address.example)
            for address in self._addresses.values()
            if all(each.limits for each in self._outcomes[_Caller(known, address)])
        )
        return next(kept, None)

    def _decide(self, roles: Roles, facts: RequestFacts) -> tuple[Decision, Decision]:
        return (
            apply_conditions(self._before, self._method, roles, facts),
            apply_conditions(self._after, self._method, roles, facts),
        )

    def _role_classes(self, roles: Roles) -> Sequence[str | None]:
        if roles is None:
            return [None]
        return sorted(self._named_roles.intersection([roles] if isinstance(roles, str) else roles)) or [
            self._other_role
        ]

    def _variants(self, facts: RequestFacts, encoded: bool, tunnelled: bool) -> Iterator[Variant]:
        if encoded:
            yield Variant(encoded=True)
        origin = facts.origin
        if origin is not None and origin not in self._origins:
            origin = None if facts.has_key else other_origin(self._origins)
        if tunnelled:
            yield Variant(None if facts.has_key else origin, websocket=True)
        elif origin:
            yield Variant(origin)

    def _plain_effects(self) -> Iterator[tuple[_Caller, Effect]]:
        by_outcome: dict[tuple[object, ...], list[_Caller]] = defaultdict(list)
        for caller, (was, now) in self._outcomes.items():
            if behaviour(was) != behaviour(now):
                # Callers who gain (or lose) access share one effect, even if their refusals differ.
                outcome = (was.verdict, now.verdict) if was.limits or now.limits else (str(was), str(now))
                by_outcome[outcome].append(caller)
        for callers in by_outcome.values():
            for roles, addresses in _rectangles(callers):
                effect = self._effect(roles, addresses)
                yield from ((_Caller(role, address), effect) for role in roles for address in addresses)

    def _effect(self, roles: Sequence[str | None], addresses: Sequence[AddressClass]) -> Effect:
        was, now = self._outcomes[_Caller(roles[0], addresses[0])]
        keys: tuple[str, ...] = _ACCESS_KEYS
        who = self._describe_callers(roles)
        source = describe_addresses(addresses, self._addresses.values())
        if was.limits and now.limits:
            kind, template, keys = _edited_keys(was, now)
        elif now.limits:
            who = self._new.audience if self._new and self._names_whole_audience(self._new) else who
            kind = ChangeKind.WIDENED
            backend = _describe_backend(now)
            template = f"{who}{source} can now {{where}}{backend}; before, {_describe_access(self._before)}"
        elif was.limits:
            kind = ChangeKind.NARROWED
            subject = f"{_callers(who, source)} can no longer" if _callers(who, source) else "nobody can now"
            template = f"{subject} {{where}}; now, {_describe_access(self._after)}".removesuffix(
                "; now, nobody"
            )
        else:
            routed = bool(self._before.route or self._after.route)
            kind, template = ChangeKind.CHANGED, _not_forwarded(was, now, _callers(who, source), routed)
        facts = RequestFacts(addresses[0].example)
        return Effect(
            kind,
            template,
            keys,
            roles[0],
            facts,
            per_route=was.verdict is not now.verdict and bool(was.limits or now.limits),
        )

    def _grant_effects(self) -> Iterator[tuple[Variant, Effect]]:
        for kind, template, keys, variants in grant_changes(self._old, self._new, self._method):
            affected = (
                caller for caller, outcome in self._outcomes.items() if _grant_applies(kind, *outcome)
            )
            if caller := next(affected, None):
                origin, websocket, encoded = variants[0]
                facts = RequestFacts(caller.address.example, origin, websocket)
                effect = Effect(kind, template, keys, caller.role, facts, encoded)
                yield from ((variant, effect) for variant in variants)

    def _names_whole_audience(self, new: Route) -> bool:
        """Whether the sentence should name everyone whom the new route allows, not only the added callers.

        For example: "anyone can now ...; before, signed-in users".
        """
        return self._old is None or not (new.roles or self._old.networks)

    def _describe_callers(self, roles: Collection[str | None]) -> str:
        parts = ["anonymous callers"] if None in roles else []
        listed = sorted(role for role in self._named_roles if role in roles)
        if self._other_role in roles:
            missing = sorted(self._named_roles.difference(listed))
            if parts and not missing:
                return "anyone"
            parts.append("signed-in users" + (f" without role {' or '.join(missing)}" if missing else ""))
        elif listed:
            parts.append(f"{'role' if len(listed) == 1 else 'roles'} {', '.join(listed)}")
        return " and ".join(parts)


def _grant_applies(kind: ChangeKind, was: Decision, now: Decision) -> bool:
    """A lost grant is reported only for callers who keep the plain request. The others have lost more."""
    return bool(now.limits and (was.limits or kind is ChangeKind.WIDENED))


def other_role(named: frozenset[str]) -> str:
    """A role that is not in `named`. It represents all the roles that the routes do not name."""
    return next(
        role for role in ("user", *(f"other{n or ''}" for n in range(len(named) + 1))) if role not in named
    )


def _rectangles(callers: Sequence[_Caller]) -> Iterator[tuple[list[str | None], tuple[AddressClass, ...]]]:
    """Group the callers, so that each group is some roles from some addresses, and one sentence names it."""
    addresses_of: dict[str | None, tuple[AddressClass, ...]] = defaultdict(tuple)
    for role, address in callers:
        addresses_of[role] += (address,)
    roles_of: dict[tuple[AddressClass, ...], list[str | None]] = defaultdict(list)
    for role, addresses in addresses_of.items():
        roles_of[addresses].append(role)
    return ((roles, addresses) for addresses, roles in roles_of.items())


def _edited_keys(was: Decision, now: Decision) -> tuple[ChangeKind, str, tuple[str, ...]]:
    """Describe a request that both policies forward, but with other limits or in another form."""
    assert was.route and now.route
    old, new = (route.limits.as_strings() | route.forwarding.as_strings() for route in (was.route, now.route))
    # The other keys affect only upgrades and encoded paths, which `grants` reports.
    keys = tuple(key for key in old if old[key] != new[key] and key in Limits._fields + Delivery._fields)
    edits = " and ".join(f"{key} goes from {old[key]} to {new[key]}" for key in keys)
    narrowed = ChangeKind.NARROWED if _exceeds(was, now) else ChangeKind.CHANGED
    return ChangeKind.WIDENED if _exceeds(now, was) else narrowed, f"{edits} for {{where}}", keys


def _exceeds(one: Decision, other: Decision) -> bool:
    assert one.limits and other.limits and one.delivery and other.delivery
    return one.limits.exceeds(other.limits) or one.delivery.exceeds(other.delivery)


def _not_forwarded(was: Decision, now: Decision, callers: str, routed: bool) -> str:
    where = f"{{where}} for {callers}" if callers else "{where}"
    if was.page and now.page:
        return f"{describe_page(now.page)} takes {where} from {describe_page(was.page)}"
    if was.page:
        return f"{describe_page(was.page)} loses {where}; now {_describe_refusal(now)}"
    if now.page:
        return f"{describe_page(now.page)} gains {where}; before, {_describe_refusal(was)}"
    first, second = (_describe_refusal(was), _describe_refusal(now)) if routed else (was, now)
    return f"{where}: still refused, now with {second}; before, {first}"


def _callers(who: str, source: str) -> str:
    """Empty for everybody."""
    return (source and f"callers{source}") if who == "anyone" else who + source


def describe_page(page: Page) -> str:
    return "the bundle" if page is Page.BUNDLE else f"the edge's {page} page"


def _describe_backend(decision: Decision) -> str:
    """Empty for `--upstream`."""
    forwarding = decision.forwarding
    if forwarding is None or forwarding.backend == UPSTREAM:
        return ""
    return f" at backend {forwarding.backend}" + (", which gets their login" if forwarding.pass_login else "")


def _describe_access(decision: Decision) -> str:
    if decision.page:
        return "served from the bundle" if decision.page is Page.BUNDLE else describe_page(decision.page)
    if decision.route:
        return "denied" if decision.route.access is Access.DENY else decision.route.audience_and_networks
    return "refused for its letter case" if decision.status == 400 else "no route"


def _describe_refusal(decision: Decision) -> str:
    return "404 or 405 (no route)" if decision.status in (404, 405) else str(decision)
