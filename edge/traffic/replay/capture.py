"""A capture, ready to replay: the site's own entries in order of time, each with its caller."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from edge.http.origins import normal_origin
from edge.logins.caller import Caller
from edge.logins.credentials import Credential
from edge.policies.core.routes import ANONYMOUS
from edge.traffic import CaptureError
from edge.traffic.formats.entries import Entry, Message, Outcome, Unusable, split_url
from edge.traffic.formats.files import read_entries
from edge.traffic.formats.har import About
from edge.traffic.formats.inference import (
    FORWARDED,
    LOGIN_PATHS,
    issued_credential,
    named_caller,
    presented_credential,
    recorded_outcome,
)

# Presented a credential, but the capture never shows whose it is.
SOMEBODY = Caller("", "")
_CHROME = "WebInspector"
_NOT_KEPT = Message()


@dataclass(slots=True)
class Call:
    """An entry that is a request to the site."""

    entry: Entry
    origin: str
    target: str
    outcome: Outcome
    credential: Credential | None
    # Why its answer is not there to compare with, if it is not.
    gap: str
    caller: Caller | None = None

    def caller_as(self, role: str | None) -> Caller | None:
        """`role` is what follows `--as`."""
        if role is None:
            return self.caller
        return None if role.lower() == ANONYMOUS else Caller(self.caller.id if self.caller else "", role)


class Seen(NamedTuple):
    method: str
    target: str
    role: str | None
    size: int


@dataclass(slots=True)
class Capture:
    name: str
    about: About = field(default_factory=About)
    calls: list[Call] = field(default_factory=list)
    unusable: list[Unusable] = field(default_factory=list)
    # Set when the capture names other hosts too.
    chosen_host: str = ""
    # Bodies that the edge's recorder cut or left out.
    cut_bodies: int = 0

    @property
    def hides_logins(self) -> bool:
        """Another tool saved it, and no request in it has a credential."""
        return bool(self.calls) and not any(call.entry.ruling or call.credential for call in self.calls)

    def requests(self, role: str | None = None) -> Counter[Seen]:
        seen = Counter[Seen]()
        for call in self.calls:
            caller, entry = call.caller_as(role), call.entry
            path = call.target.partition("?")[0]
            seen[Seen(entry.method, path, caller.role if caller else None, entry.request.size)] += 1
        return seen

    def notes(self, role: str | None = None, *, remedy: str = "--as ROLE") -> list[str]:
        notes = []
        if self.about.cut_short:
            notes.append("The recorder was stopped while it wrote; the last entry may be missing.")
        if self.about.lost:
            notes.append(f"The recorder had to leave out {self.about.lost:,} requests.")
        if self.cut_bodies:
            notes.append(f"The recorder had to cut or leave out {self.cut_bodies:,} bodies.")
        if self.chosen_host:
            notes.append(f"The site is taken to be {self.chosen_host}; --host chooses another.")
        if role is None and self.hides_logins:
            cause = "No request in the capture has a login"
            if self.about.creator == _CHROME:
                cause = "The capture looks sanitised (Chrome's default export leaves out cookies)"
            notes.append(f"{cause}, so every caller is anonymous; name one with {remedy}.")
        return notes


def read_capture(path: Path, *, host: str | None = None, bodies: bool = False) -> Capture:
    """Without `bodies`, only what the gate needs stays in memory. Raises `CaptureError`."""
    capture = Capture(str(path))
    # Whom each entry shows a credential to belong to, by the entry's number.
    shown: dict[int, tuple[Credential, Caller]] = {}
    shared: dict[tuple[str, str], tuple[str, str]] = {}
    for entry in read_entries(path, capture.about):
        if isinstance(entry, Unusable):
            capture.unusable.append(entry)
        elif entry.method == "CONNECT" and not entry.ruling:
            capture.unusable.append(Unusable(entry.number, "a proxy's tunnel, not a request", entry.method))
        elif (parts := split_url(entry.url)) is None:
            capture.unusable.append(Unusable(entry.number, _not_http(entry.url), entry.method))
        else:
            call = Call(entry, *parts, recorded_outcome(entry), presented_credential(entry), _gap(entry))
            capture.calls.append(call)
            if entry.ruling:
                capture.cut_bodies += entry.request.lost_data + entry.answer.lost_data
            caller = (entry.ruling and entry.ruling.caller) or named_caller(entry, call.target)
            if caller and (credential := issued_credential(entry.answer) or call.credential):
                shown[entry.number] = credential, caller
            if not bodies:
                headers = [shared.setdefault(header, header) for header in entry.request.headers]
                entry.request, entry.answer = Message(headers, size=entry.request.size), _NOT_KEPT
    _keep_one_site(capture, host)
    # Recorders write an entry when it ends. An entry with no time leaves the file's order as the best guess.
    if all(call.entry.started for call in capture.calls):
        capture.calls.sort(key=lambda call: call.entry.started)
    _find_callers(capture.calls, shown)
    return capture


def _not_http(url: str) -> str:
    scheme = url.partition(":")[0].lower()
    known = scheme in ("data", "blob", "ws", "wss", "file", "about", "chrome-extension", "moz-extension")
    return f"not an HTTP request ({scheme}:)" if known else "not an HTTP address"


def _gap(entry: Entry) -> str:
    if not entry.status:
        return "no answer was recorded"
    if entry.status < 200:
        return "the connection left HTTP (an upgrade)"
    if entry.ruling and entry.ruling.outcome.verdict == "local":
        return ""
    return f"no body was captured: {entry.answer.gap}" if entry.answer.body is None else ""


def _host(call: Call) -> str:
    return call.origin.partition("://")[2]


def _keep_one_site(capture: Capture, wanted: str | None) -> None:
    """All that the edge recorded came to the edge, under whatever name. Other tools record every site."""
    hosts = Counter(_host(call) for call in capture.calls if wanted or not call.entry.ruling)
    if wanted:
        host = normal_origin(wanted.strip().rstrip("/")).rpartition("://")[2]
        if host not in hosts:
            known = ", ".join(ascii(name)[1:-1] for name, _ in hosts.most_common(10)) or "none"
            raise CaptureError(f"{capture.name} has no request to {host}; its hosts are: {known}")
    elif len(hosts) > 1:
        ours = {_host(call) for call in capture.calls if _is_to_the_edge(call)}
        answered = Counter(_host(call) for call in capture.calls if call.entry.status)
        host = capture.chosen_host = max(hosts, key=lambda name: (name in ours, answered[name], hosts[name]))
    else:
        return
    calls, capture.calls = capture.calls, []
    for call in calls:
        if _host(call) == host or (call.entry.ruling and not wanted):
            capture.calls.append(call)
        else:
            reason = f"another host ({_host(call)})"
            capture.unusable.append(Unusable(call.entry.number, reason, call.entry.method, call.target))


def _is_to_the_edge(call: Call) -> bool:
    return call.outcome != FORWARDED or call.target.startswith((*LOGIN_PATHS, "/v1/agent/", "/v1/workbench/"))


def _find_callers(calls: list[Call], shown: dict[int, tuple[Credential, Caller]]) -> None:
    """A credential stands for whoever last held it, or else for the first who is seen to."""
    holders = {credential.secret: caller for credential, caller in reversed(shown.values())}
    for call in calls:
        ruling = call.entry.ruling
        if known := shown.get(call.entry.number):
            holders[known[0].secret] = known[1]
        if ruling and ruling.checked:
            call.caller = ruling.caller
        elif call.credential and call.outcome.code != "unauthenticated":
            call.caller = holders.get(call.credential.secret, SOMEBODY)
