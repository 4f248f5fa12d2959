"""What holds for the draft of any evidence. Few words and short paths make overlaps common."""

import random

import pytest

from edge.policies.review.draft import collect
from edge.policies.review.draft.shapes import masked_path
from tests.policies.review.draft.drafting import ADMIN, USER, Drafted, seen

SEEDS = range(45)
WORDS = ["api", "users", "admin", "health", "help", "files", "a", "b", "c"]
NAMES = [first + last for first in ("al", "bo", "cy", "di", "ed", "fi") for last in "abcdefgh"]
# A policy cannot forward every mix of these, so the draft may list such a request as left out.
AWKWARD = ["A", "Health", "x%2Fy", "b;v=1", "%2A", "%E4%B8%B2", "a%20b"]
METHODS = ["GET", "GET", "GET", "POST", "DELETE"]
CALLERS = [None, (), USER, ADMIN, ("admin", "user")]


def random_path(chance, *kinds):
    return "/" + "/".join(chance.choice(chance.choice(kinds)) for _ in range(chance.randint(0, 4)))


def random_requests(chance, awkward):
    words = chance.sample(WORDS, chance.randint(2, 6))
    kinds = [words, words, words, NAMES, ["7", "81", "trc_01HX9Z2K"], *[AWKWARD] * awkward]
    callers = chance.sample(CALLERS, chance.randint(1, 4))
    requests = [
        seen(
            f"{chance.choice(METHODS + ['HEAD'] * awkward)} {random_path(chance, *kinds)}",
            chance.choice([200] * 8 + [101, 401, 403, 403, 404, 500]),
            chance.choice(callers),
            size=chance.choice([0] * 30 + [3 << 20]),
        )
        for _ in range(chance.choice([5, 30, 300]))
    ]
    if chance.random() < 0.5:
        # The edge's own capture, which can make a wildcard or a write public.
        requests = [each._replace(was_public=each.who is None and each.status < 400) for each in requests]
    return [*requests, seen("GET /start")]


def random_operations(chance, awkward):
    words = chance.sample(WORDS, chance.randint(2, 5))
    odd = [["A", "Health", "{x}.json", "%2A", "a%20b", "{x}:run"]] * awkward
    operations = {}
    for _ in range(chance.choice([3, 15, 60])):
        path = random_path(chance, words, words, ["{x}"], *odd)
        if chance.random() < 0.1:
            path = f"{path.rstrip('/')}/{chance.choice(['{p+}', '{p...}'])}"
        operations[f"{chance.choice(METHODS + ['HEAD'] * awkward)} {path}"] = chance.random() < 0.25
    return [text + " !" * public for text, public in operations.items()]


def successes(requests):
    return [each for each in requests if each.status < 400]


def assert_forwards(draft, request):
    upgrade = request.status == 101 and request.method == "GET"
    decision = draft.decide(f"{request.method} {request.target}", request.who, websocket=upgrade)
    if request.who is None and decision.code == "unauthenticated":
        assert "Not open without a login" in draft.text, (request, draft.text)
        lines, routes = draft.text.splitlines(), [decision.route]
        if "would tie" in lines[decision.route.line - 1]:
            # The evidence, and so the CHECK, is on one of the routes that would tie.
            routes = [each for each in draft.policy.routes if each.pattern.contains(decision.route.pattern)]
        checked = {method for each in routes if "CHECK" in lines[each.line - 1] for method in each.methods}
        assert checked & {request.method, request.method.replace("HEAD", "GET")}, (request, draft.text)
        return
    assert decision.limits and decision.limits.max_body >= request.size, (request, draft.text)
    assert decision.tunnel or not upgrade, (request, draft.text)


def assert_opens_nothing_without_evidence(draft, requests, operations=()):
    """Each method of a route was seen, and a public route is inside what an anonymous caller could show."""
    shown = [(each.method, each.target, each.who is None) for each in successes(requests)]
    shown += [(*text.removesuffix(" !").split(" "), text.endswith(" !")) for text in operations]
    for route in draft.policy.routes:
        for method in route.methods if route.access != "deny" else ():
            assert (
                any(
                    method == theirs
                    and (public or route.access != "public")
                    and could_match(route.pattern, path)
                    for theirs, path, public in shown
                )
                or "would tie" in draft.text.splitlines()[route.line - 1]
            ), (route.id, draft.text)


def could_match(pattern, path):
    parts = [part for part in path.split("/") if part]
    if any(char in path for char in "%;+") or "..." in path:
        return True
    fits = len(parts) >= len(pattern.segments) if pattern.rest else len(parts) == len(pattern.segments)
    pairs = zip(pattern.segments, parts, strict=False)
    return fits and all(ours in (None, theirs) or "{" in theirs for ours, theirs in pairs)


@pytest.mark.parametrize("seed", SEEDS)
def test_plain_requests(seed, monkeypatch):
    chance = random.Random(seed)
    if seed % 3 == 0:
        # Names are then replaced while the requests are read, and tallies forget which they were.
        monkeypatch.setattr("edge.policies.review.draft.tallies.MAX_HIDDEN_WORDS", 3)
        monkeypatch.setattr(collect.Collector, "_make_room", lambda self: self.generalise(8))
        monkeypatch.setattr(collect, "MAX_ENDPOINTS", 100)
    requests = random_requests(chance, awkward=False)
    operations = random_operations(chance, awkward=False) if seed % 2 else []
    draft = Drafted(*operations, *requests, exact=seed % 5 == 0)
    for request in successes(requests):
        assert_forwards(draft, request)
    if not operations and not any(each.was_public for each in requests):
        for route in (each for each in draft.policy.routes if each.access == "public"):
            assert list(route.methods) == ["GET"] and "{" not in route.path, draft.text
    assert draft.drift.unrouted == draft.drift.withheld == []
    assert_opens_nothing_without_evidence(draft, requests, operations)
    assert Drafted(*operations, *requests, exact=seed % 5 == 0).text == draft.text


@pytest.mark.parametrize("seed", SEEDS)
def test_awkward_requests_are_forwarded_or_reported(seed, monkeypatch):
    monkeypatch.setattr(collect, "MAX_LEFT_OUT", 1000)
    requests = random_requests(random.Random(seed), awkward=True)
    draft = Drafted(*requests)
    reported = "\n".join(draft.omissions)
    for request in successes(requests):
        if f"Not forwarded: {request.method} {masked_path(request.target)}" not in reported:
            assert_forwards(draft, request)


@pytest.mark.parametrize("seed", SEEDS)
def test_documents(seed):
    operations = random_operations(random.Random(seed), awkward=seed % 2)
    draft = Drafted(*operations, exact=seed % 5 == 0)
    assert draft.drift.ok(allow_unused=False) and not draft.drift.withheld, draft.text
    assert_opens_nothing_without_evidence(draft, [], operations)
    for text in operations:
        request = text.removesuffix(" !").replace("{x}", "zz").replace("{p+}", "y/z").replace("{p...}", "y/z")
        if "{p" not in text and not text.endswith(" !"):
            assert not draft.forwards(request, None), (text, draft.text)
        elif "{p" not in text and not seed % 2:
            assert draft.forwards(request, None), (text, draft.text)
