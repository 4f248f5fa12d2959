"""The requests of any traffic file (HAR, a flow file or an access log), in one form and in one pass."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from edge.gate.facts import read_facts
from edge.logins.credentials import DEFAULT_NAMES, CredentialNames, PresentedCredentials
from edge.policies import RequestFacts
from edge.traffic.formats.entries import GateOutcome, ascii_target
from edge.traffic.formats.inference import FORWARDED
from edge.traffic.formats.logged_headers import LoginSign, login_sign
from edge.traffic.formats.source import Kind, Progress, Source, is_traffic
from edge.traffic.replay.capture import UNKNOWN_CALLER, Capture, load_capture
from edge.traffic.replay.log import TrafficLog, caller_of, given_caller, request_of
from edge.traffic.replay.refusals import is_failure

__all__ = ["Progress", "SeenRequest", "Traffic", "is_traffic", "open_traffic"]


class SeenRequest(NamedTuple):
    method: str
    # ASCII, not decoded, and without the query.
    target: str
    # 0 if there was no response. The edge may refuse with a redirect, so look at `outcome` first.
    status: int
    # `none`: the source shows that there was no credential at all. `unknown`: the source cannot tell. That
    # includes the edge's own line on a public route (see `public`), and its 401 for a login that had expired.
    login: LoginSign
    # With `--as` applied. None is anonymous.
    roles: tuple[str, ...] | None
    facts: RequestFacts
    # Of the request's body. 0 if it is not known.
    size: int
    # What the edge did, if the source shows it.
    outcome: GateOutcome | None
    # False if neither the source nor `--as` gives the roles. `roles` is then a guess: empty, or None in a
    # capture that looks sanitised.
    caller_known: bool = True
    # The edge forwarded the request and checked no login, so its route was public.
    public: bool = False
    # The status or the body reports a failure. Only for a capture that was opened with `find_failures`.
    failed: bool = False


class Traffic:
    def __init__(self, content: Capture | TrafficLog) -> None:
        self.content = content
        self._unknown_callers = 0

    def requests(self, role: str | None = None, address: str | None = None) -> Iterator[SeenRequest]:
        """Call it once. `role` is `--as` and `address` is `--from`. Raises `CaptureError` while it reads.

        In a capture, `role` replaces every caller's. In a log, it is for the lines that do not show theirs.
        """
        if isinstance(self.content, Capture):
            return _captured(self.content, role, address)
        return self._logged(self.content, role, address)

    def notes(self, role: str | None = None, *, needs_callers: bool = True) -> list[str]:
        """What a reader should know about the file. Call it after `requests` has ended.

        Without `needs_callers`, no note asks for `--as`.
        """
        if isinstance(self.content, Capture):
            return self.content.notes(role) if needs_callers else self.content.notes(role, remedy=None)
        notes = self.content.notes()
        notes += [f"Skipped {count:,} × {why}." for why, count in self.content.skipped.most_common()]
        if needs_callers and (count := self._unknown_callers):
            notes.append(f"Requests whose caller the log does not show: {count:,}; name one with --as ROLE.")
        return notes

    def _logged(self, log: TrafficLog, role: str | None, address: str | None) -> Iterator[SeenRequest]:
        given = given_caller(role)
        for _, line in log.lines():
            if isinstance(line, str):
                continue
            client, outcome = address or line.client, line.outcome
            if line.headers:
                facts = read_facts(request_of(line, client), client, PresentedCredentials(line.headers), None)
            else:
                facts = RequestFacts(client or None)
            roles, known = caller_of(line, given)
            self._unknown_callers += not known
            public = outcome is not None and outcome.verdict == "forward" and line.login != "present"
            yield SeenRequest(
                line.method,
                line.path,
                line.status,
                line.login,
                roles,
                facts,
                line.size,
                outcome,
                known,
                public,
            )


def open_traffic(
    path: Path,
    *,
    host: str | None = None,
    names: CredentialNames = DEFAULT_NAMES,
    progress: Progress | None = None,
    find_failures: bool = False,
) -> Traffic:
    """Raises `CaptureError`.

    A capture is loaded here. A log is read by `Traffic.requests`, so `progress` is called until that ends.
    `find_failures` parses the response bodies of a capture, for `SeenRequest.failed`.
    """
    source = Source(path, progress)
    if source.kind in (Kind.HAR, Kind.FLOWS):
        return Traffic(load_capture(source, host, False, names, is_failure if find_failures else None))
    return Traffic(TrafficLog(source, host))


def _captured(capture: Capture, role: str | None, address: str | None) -> Iterator[SeenRequest]:
    complete = capture.shows_credentials
    for exchange in capture.exchanges:
        entry, caller, info = exchange.entry, exchange.caller_as(role), exchange.entry.gate_info
        path, _, query = exchange.target.partition("?")
        login = login_sign((name for name, _ in entry.request.headers), query)
        if info and info.caller:
            login = "present"
        elif login == "none" and not complete:
            login = "unknown"
        yield SeenRequest(
            entry.method,
            ascii_target(path.encode("utf-8", "surrogatepass")),
            entry.status,
            login,
            caller.roles if caller else None,
            exchange.facts(address),
            entry.request.size,
            # Another tool's entry counts as forwarded for lack of evidence, which is no outcome.
            exchange.outcome if info or exchange.outcome != FORWARDED else None,
            role is not None or (caller is not UNKNOWN_CALLER and (complete or caller is not None)),
            info is not None and info.outcome.verdict == "forward" and not info.checked,
            exchange.failed,
        )
