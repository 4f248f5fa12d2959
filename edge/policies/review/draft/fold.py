"""Replaces a subtree with one `{rest...}` route, where the evidence is dense and alike.

A fold opens paths that no source lists. So it is for one method and for signed-in callers only, and it is
not made where it would cover anything that looks more restricted.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator

from edge.policies.core.patterns import MAX_SEGMENTS, Pattern
from edge.policies.core.routes import READ_METHODS
from edge.policies.review.draft.index import PatternIndex
from edge.policies.review.draft.shapes import names_no_resource
from edge.policies.review.draft.tallies import Endpoint, Mark, PathTally, Tallies, is_solid, regroup
from edge.policies.review.draft.terms import MethodEvidence, Terms, by_method
from edge.policies.review.draft.words import STATIC_FOLDERS, is_api_prefix, is_probe, is_sensitive, is_sign_in

MIN_PATHS = 4
MIN_STATIC_PATHS = 2
# The method must be on this share of the paths below the prefix.
MIN_SHARE = 1 / 4
# If one branch has this share of the paths, the fold belongs there and not at its parent.
_MAIN_BRANCH = 3 / 4

_Prefix = tuple[str | None, ...]


def fold(succeeded: Tallies, refused: Tallies, base_paths: Collection[tuple[str, ...]]) -> Tallies:
    folder = _Folder(succeeded, refused, base_paths)
    folds = {
        (method, member): wider
        for method in folder.methods
        for wider, members in folder.folds(method)
        for member in members
    }

    def place(endpoint: Endpoint, tally: PathTally) -> Endpoint:
        if (wider := folds.get((endpoint.method, endpoint.pattern))) is None:
            return endpoint
        tally.folded = (endpoint.pattern,)
        tally.parameters = tally.parameters[: len(wider.segments)]
        return endpoint._replace(pattern=wider)

    return regroup(succeeded, place)


class _Folder:
    def __init__(self, succeeded: Tallies, refused: Tallies, base_paths: Collection[tuple[str, ...]]) -> None:
        self.methods = by_method(succeeded, refused)
        self._base_paths = base_paths
        self._all = PatternIndex(endpoint.pattern for endpoint in succeeded)
        self._roles: dict[Pattern, set[tuple[str, ...]]] = defaultdict(set)
        for evidence in self.methods.values():
            for pattern in evidence.at:
                self._roles[pattern].add(evidence.terms(pattern).roles)
        # Paths that were refused, where nothing shows that anyone may call them.
        self._closed = PatternIndex(
            endpoint.pattern
            for endpoint, tally in refused.items()
            if (403 in tally.statuses or Mark.NO_ROUTE in tally.marks)
            and not (
                endpoint.method in self.methods
                and self.methods[endpoint.method].index.containing(endpoint.pattern)
            )
        )

    def folds(self, method: str) -> Iterator[tuple[Pattern, list[Pattern]]]:
        evidence = self.methods[method]
        public = PatternIndex(pattern for pattern in evidence.at if evidence.terms(pattern).public)
        alike: dict[Terms, list[Pattern]] = defaultdict(list)
        for pattern, tallies in evidence.at.items():
            terms = evidence.terms(pattern)
            solid = is_solid(tallies)
            # Inside a fold, this pattern would no longer keep its paths from the public one.
            if public.overlaps(pattern):
                continue
            plain = Terms(roles=terms.roles)
            special = is_probe(pattern.segments) or is_sign_in(pattern.segments)
            if solid and not special and terms._replace(encoded_paths=False) == plain:
                alike[plain].append(pattern)
        for terms, patterns in alike.items():
            yield from self._folds_below((), patterns, terms, method)

    def _folds_below(
        self, prefix: _Prefix, patterns: list[Pattern], terms: Terms, method: str
    ) -> Iterator[tuple[Pattern, list[Pattern]]]:
        if len(patterns) < MIN_STATIC_PATHS or len(prefix) >= MAX_SEGMENTS:
            return
        branches: dict[str | None, list[Pattern]] = defaultdict(list)
        for pattern in patterns:
            if len(pattern.segments) > len(prefix):
                branches[pattern.segments[len(prefix)]].append(pattern)
        wider, main = Pattern(prefix, rest=True), max(map(len, branches.values()), default=0)
        spread = main < len(patterns) and (main <= len(patterns) * _MAIN_BRANCH or main < MIN_PATHS)
        if spread and self._is_dense(wider, patterns, self.methods[method]) and self._is_safe(wider, terms):
            # `DELETE /boards/{rest...}` would also match `/boards`, where it may delete them all.
            below_only = method not in READ_METHODS and all(len(p.segments) > len(prefix) for p in patterns)
            fits = len(prefix) < MAX_SEGMENTS - 1
            yield Pattern((*prefix, None), rest=True) if below_only and fits else wider, patterns
        else:
            for segment, below in branches.items():
                yield from self._folds_below((*prefix, segment), below, terms, method)

    def _is_dense(self, wider: Pattern, patterns: list[Pattern], evidence: MethodEvidence) -> bool:
        if self._is_too_wide(wider.segments):
            return False
        files = sum(
            any(Mark.STATIC_FILE in tally.marks for tally in evidence.at[pattern].values())
            for pattern in patterns
        )
        if files == len(patterns) and not STATIC_FOLDERS.isdisjoint(wider.segments):
            return True
        if len(patterns) < MIN_PATHS:
            return False
        if len(patterns) < MIN_SHARE * sum(map(wider.contains, self._all.overlapping(wider))):
            return False
        # Beside a route such as /{owner}/{repo}/issues, a fold may need more routes for ties than it saves.
        members = set(patterns)
        before = sum(1 + _ties(pattern, evidence, members) for pattern in patterns)
        return 1 + _ties(wider, evidence, members) < before

    def _is_too_wide(self, prefix: _Prefix) -> bool:
        if names_no_resource(prefix) or is_api_prefix(prefix[-1] or ""):
            return True
        return any(
            prefix[: len(base)] == base[: len(prefix)] and names_no_resource(prefix[len(base) :])
            for base in self._base_paths
        )

    def _is_safe(self, wider: Pattern, terms: Terms) -> bool:
        if self._closed.overlaps(wider):
            return False
        for other in self._all.overlapping(wider):
            # Only a route with roles may fold /admin itself.
            above = wider.segments if terms.roles else ()
            if any(is_sensitive(word) and word not in above for word in other.segments):
                return False
            if not self._roles[other] <= {terms.roles, ()}:
                return False
        return True


def _ties(pattern: Pattern, evidence: MethodEvidence, ignored: Collection[Pattern]) -> int:
    others = (other for other in evidence.index.overlapping(pattern) if other not in ignored)
    return sum(not (other.contains(pattern) or pattern.contains(other)) for other in others)
