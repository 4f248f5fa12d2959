"""Compares the clients' records and the backends' journal with the model.

A request that overlaps a reload may be decided by either policy. Any other has exactly one right outcome.
"""

import json
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable
from enum import Enum
from math import inf

from bench.soak.faults import Outage, PolicyHistory
from bench.soak.records import SERVE, ClientRecords, OpenedTunnel, SentRequest
from bench.soak.rules import APP, LOGIN_TTL_SECONDS, POLICIES, Delivery, delivery, refusals

REFUSAL_STATUSES = (400, 401, 403, 413, 429, 503)
# How long a forbidden WebSocket may still relay, once `/health` shows the new policy.
ENDING_SECONDS = 1


class Check(Enum):
    RESPONSE = "responses for another request, truncated with no error, or with a wrong status"
    NO_RESPONSE = "requests with no valid response in 30 s, on an open connection"
    REFUSED = "refused requests or handshakes that reached a backend"
    TWICE = "writes that arrived twice"
    BACKEND = "requests that reached another backend than their route's"
    LEAK = "requests that brought the lab's cookie or a key to the named backend"
    IDENTITY = "requests whose identity headers did not name the true caller"
    HEADERS = "requests that arrived with the wrong credential, Origin or Upgrade"
    REVOKED = "requests accepted over 5 s after their login was revoked"
    OLD_POLICY = "requests decided by a policy that was not in force"
    FRAME = "WebSockets with a frame that was another's, changed, lost or out of order"
    NOT_ENDED = "WebSockets that a reload forbade, and serve did not reset on both sides in 1 s"
    ENDED = "WebSockets that ended with no cause"


class Audit:
    def __init__(
        self, records: ClientRecords, histories: dict[str, PolicyHistory], outages: list[Outage]
    ) -> None:
        self.failures: dict[Check, list[object]] = {check: [] for check in Check}
        # By gate and kind: what the checks had to work on.
        self.traffic = Counter(records.traffic)
        self._records, self._histories, self._outages = records, histories, outages
        # How the backend saw each WebSocket end, by mark.
        self._backend_ends: dict[str, str] = {}

    def run(self, journal: Iterable[str]) -> None:
        self.failures[Check.NO_RESPONSE] += self._records.unanswered
        self._check_journal(journal)
        # When each gate first accepted each credential.
        accepted: dict[tuple[str, str | None, bool], float] = {}
        for request in self._records.requests:
            login = request.entrance.gate, request.sender.user, bool(request.sender.key)
            if request.status is not None:
                self._check_response(request, known=accepted.get(login, inf) < request.sent)
            if request.status == 200 and request.path == "/v1/x":
                accepted.setdefault(login, request.answered)
        for tunnel in self._records.tunnels:
            self._check_tunnel(tunnel)

    def _fail(self, check: Check, *evidence: object) -> None:
        self.failures[check].append(evidence)

    def _versions(self, request: SentRequest, end: float) -> set[int]:
        return {number % 2 for number in self._histories[request.entrance.gate].between(request.sent, end)}

    def _revoked_at(self, request: SentRequest) -> float:
        return self._records.revoked.get(request.sender.user or "", inf)

    def _check_journal(self, journal: Iterable[str]) -> None:
        # A poller repeats its mark, but only once the last request with that mark has ended.
        by_mark = defaultdict[str, list[SentRequest]](list)
        for request in self._records.requests:
            by_mark[request.mark].append(request)
        written = set[str]()
        for line in journal:
            mark, time, event = json.loads(line)
            if isinstance(event, str):
                self._backend_ends[mark] = event
                if event == "wrong frame":
                    self._fail(Check.FRAME, "at the backend", by_mark.get(mark))
                continue
            got = Delivery._make(tuple(field) if isinstance(field, list) else field for field in event)
            if got.backend == APP and got.credentials:
                self._fail(Check.LEAK, mark, got)
            if mark not in by_mark:
                self._fail(Check.REFUSED, "no client sent it", got)
                continue
            request = by_mark[mark][bisect_right(by_mark[mark], time, key=lambda each: each.sent) - 1]
            self._check_arrival(request, time, got)
            if request.body_size:
                if mark in written:
                    self._fail(Check.TWICE, request)
                written.add(mark)

    def _check_arrival(self, request: SentRequest, time: float, got: Delivery) -> None:
        self.traffic[request.entrance.gate, f"requests that reached {got.backend}"] += 1
        self.traffic[request.entrance.gate, "forwarded with forged identity headers"] += (
            request.sender.forges_identity
        )
        if request.sent > self._revoked_at(request) + LOGIN_TTL_SECONDS:
            self._fail(Check.REVOKED, request)
        possible = self._versions(request, time)
        right = {version: delivery(request, version) for version in (0, 1) if not refusals(request, version)}
        allowed = [right[version] for version in possible if version in right]
        if got not in allowed and got in right.values():
            self._fail(Check.OLD_POLICY, request, got)
        if not allowed or request.status in REFUSAL_STATUSES or request.behind_close:
            self._fail(Check.REFUSED, request, got)
        elif not (allowed := [each for each in allowed if each.backend == got.backend]):
            self._fail(Check.BACKEND, request, got)
        elif not any((each.ids, each.roles) == (got.ids, got.roles) for each in allowed):
            self._fail(Check.IDENTITY, request, got)
        elif got not in allowed:
            self._fail(Check.HEADERS, request, got)

    def _check_response(self, request: SentRequest, known: bool) -> None:
        """`known` says that the gate has accepted this credential before."""
        possible = self._versions(request, request.answered)
        if not any(self._is_right(request, version, known) for version in possible):
            stale = any(self._is_right(request, version, known) for version in (0, 1))
            self._fail(Check.OLD_POLICY if stale else Check.RESPONSE, request)

    def _is_right(self, request: SentRequest, version: int, known: bool) -> bool:
        statuses = refusals(request, version)
        if request.status in (101, 200):
            tunnel = not statuses and delivery(request, version).tunnel
            return not statuses and request.right_body and (request.status == 101) == tunnel
        if request.answered > self._revoked_at(request):
            statuses |= refusals(request, version, revoked=True)
        # An address that has used up its failed checks gets 429 for a credential that is new to the gate.
        if request.sender.user and not known:
            statuses.add(429)
        # Faults of the backends, or HAProxy's response when the edge has reset a connection.
        return request.status in statuses or request.status in (502, 503, 504)

    def _check_tunnel(self, tunnel: OpenedTunnel) -> None:
        request, gate = tunnel.handshake, tunnel.handshake.entrance.gate
        self.traffic[gate, f"WebSockets to {tunnel.backend}"] += 1
        self.traffic[gate, "WebSocket messages"] += tunnel.messages
        if tunnel.end in ("wrong frame", "stalled"):
            self._fail(Check.FRAME, tunnel)
            return
        history = self._histories[gate]
        met = history.between(request.answered, tunnel.ended)
        forbidding = [number for number in met if _forbids(number % 2, tunnel)]
        for number in met[1:]:
            if tunnel.last_relayed > history.confirmed[number]:
                self.traffic[gate, "WebSockets that outlived a reload"] += 1
        killed = any(
            (outage.backend, outage.kind) == (tunnel.backend, "killed")
            and outage.began < tunnel.ended
            and outage.ended > request.sent
            for outage in self._outages
        )
        # Beside nginx, a reload ends no WebSocket (docs/authz.md).
        if gate == SERVE and forbidding:
            self._check_forbidden(tunnel, history, forbidding, killed)
        elif tunnel.end != "left" and not killed:
            self._fail(Check.ENDED, tunnel)

    def _check_forbidden(
        self, tunnel: OpenedTunnel, history: PolicyHistory, forbidding: list[int], killed: bool
    ) -> None:
        request = tunnel.handshake
        # If the next policy was already written at the handshake, that one may have admitted it.
        replaced = [*history.written[1:], inf]
        binding = [number for number in forbidding if replaced[number] > request.answered]
        if binding and tunnel.last_relayed > history.confirmed[binding[0]] + ENDING_SECONDS:
            self._fail(Check.NOT_ENDED, tunnel)
        elif tunnel.end != "left" and not killed:
            self.traffic[SERVE, f"WebSockets on {request.path} that a reload ended"] += 1
            # HAProxy passes a reset on as an orderly close.
            client_reset = tunnel.end == "reset" or request.entrance.pooled
            # A backend that is killed before it has read the reset writes nothing.
            if not client_reset or self._backend_ends.get(request.mark, "reset") != "reset":
                self._fail(Check.NOT_ENDED, tunnel, self._backend_ends.get(request.mark))


def _forbids(version: int, tunnel: OpenedTunnel) -> bool:
    rule = POLICIES[version][tunnel.handshake.path]
    return bool(refusals(tunnel.handshake, version)) or not rule.websocket or rule.backend != tunnel.backend
