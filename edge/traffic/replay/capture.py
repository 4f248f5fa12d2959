"""Loading a capture for replay: the entries of one site, sorted by time, each with its caller."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from multidict import CIMultiDict

from edge.gate.facts import read_facts
from edge.http.messages import Request
from edge.http.origins import normal_origin
from edge.logins.caller import Caller
from edge.logins.credentials import DEFAULT_NAMES, Credential, CredentialNames, PresentedCredentials
from edge.policies import RequestFacts
from edge.policies.core.routes import ANONYMOUS
from edge.traffic import CaptureError
from edge.traffic.formats.entries import Entry, GateOutcome, Message, UnusableEntry, split_url
from edge.traffic.formats.files import entries_of
from edge.traffic.formats.har import FileInfo
from edge.traffic.formats.inference import (
    FORWARDED,
    LOGIN_PATHS,
    caller_in_login_response,
    issued_credential,
    may_be_the_edges_own,
    presented_credential,
    recorded_names,
    recorded_outcome,
)
from edge.traffic.formats.source import Source

# The caller of a request that has a credential, when the capture never shows whose credential it is.
UNKNOWN_CALLER = Caller("")
_CHROME = "WebInspector"
_NOT_KEPT = Message()


@dataclass(slots=True)
class RecordedExchange:
    """An entry whose request went to the site, with the facts that a replay derives from it."""

    entry: Entry
    origin: str
    target: str
    outcome: GateOutcome
    credential: Credential | None
    # Why there is no recorded response to compare with. Empty if there is one.
    skip_reason: str
    caller: Caller | None = None
    names: CredentialNames = DEFAULT_NAMES
    # `outcome` says forwarded, but the body that would show a response of the edge's own was not saved.
    outcome_in_doubt: bool = False
    # What the `is_failure` of `load_capture` said of the response.
    failed: bool = False

    def caller_as(self, role: str | None) -> Caller | None:
        """The caller to replay with. `role` is the value of `--as`, and overrides the recorded role."""
        if role is None:
            return self.caller
        return None if role.lower() == ANONYMOUS else Caller(self.caller.id if self.caller else "", (role,))

    def request(self, address: str | None = None) -> Request:
        """The head as the gate saw it. `address` (from `--from`) overrides the recorded client's."""
        entry = self.entry
        scheme, _, host = self.origin.partition("://")
        headers = CIMultiDict(entry.request.headers)
        # HTTP/2 and HTTP/3 send the host as the pseudo-header `:authority`, which the reader dropped.
        headers.setdefault("Host", host)
        if entry.request.size:
            headers.setdefault("Content-Length", str(entry.request.size))
        client = address or (entry.gate_info.client if entry.gate_info else "")
        return Request(entry.method, self.target, headers, client, secure=scheme == "https")

    def facts(self, address: str | None = None) -> RequestFacts:
        request, gate_info = self.request(address), self.entry.gate_info
        credentials = PresentedCredentials(self.entry.request.headers, self.names)
        return read_facts(request, request.peer, credentials, gate_info.public_origin if gate_info else None)


@dataclass(slots=True)
class Capture:
    name: str
    file_info: FileInfo = field(default_factory=FileInfo)
    exchanges: list[RecordedExchange] = field(default_factory=list)
    unusable: list[UnusableEntry] = field(default_factory=list)
    # The host that was chosen automatically as the site. Empty unless the capture has several hosts.
    chosen_host: str = ""
    # The number of bodies that the edge's recorder truncated or dropped.
    incomplete_bodies: int = 0

    @property
    def lacks_credentials(self) -> bool:
        """Whether another tool saved the capture and none of its requests has a credential."""
        return bool(self.exchanges) and not any(
            exchange.entry.gate_info or exchange.credential for exchange in self.exchanges
        )

    @property
    def shows_credentials(self) -> bool:
        """Whether a request with no cookie really had none. Chrome's default export drops these headers."""
        return self.file_info.creator == "mitmproxy" or any(
            entry.gate_info or entry.request.header("cookie") or entry.request.header("authorization")
            for entry in (exchange.entry for exchange in self.exchanges)
        )

    def notes(self, role: str | None = None, *, remedy: str | None = "--as ROLE") -> list[str]:
        """`remedy` is how to name a caller. None leaves out the note that asks for one."""
        notes = []
        if self.file_info.truncated:
            notes.append("The recorder was stopped while it wrote; the last entry may be missing.")
        if self.file_info.lost:
            notes.append(f"The recorder had to leave out {self.file_info.lost:,} requests.")
        if self.incomplete_bodies:
            notes.append(f"The recorder had to cut or leave out {self.incomplete_bodies:,} bodies.")
        if self.chosen_host:
            notes.append(f"The site is taken to be {self.chosen_host}; --host chooses another.")
        if role is None and remedy and self.lacks_credentials:
            cause = "No request in the capture has a login"
            if any(exchange.entry.request.header("cookie") for exchange in self.exchanges):
                cause += f" (no cookie is called {self.exchanges[0].names.cookie}; see --cookie-name)"
            elif self.file_info.creator == _CHROME and not self.shows_credentials:
                cause = "The capture looks sanitised (Chrome's default export leaves out cookies)"
            notes.append(f"{cause}, so every caller is anonymous; name one with {remedy}.")
        return notes


def read_capture(
    path: Path, *, host: str | None = None, bodies: bool = False, names: CredentialNames = DEFAULT_NAMES
) -> Capture:
    """Load a capture. Without `bodies`, only what the gate needs is kept in memory. Raises `CaptureError`."""
    return load_capture(Source(path), host, bodies, names)


def load_capture(
    source: Source,
    host: str | None,
    bodies: bool,
    names: CredentialNames,
    is_failure: Callable[[int, Any], bool] | None = None,
) -> Capture:
    """`is_failure` gets each response's status and JSON, before the body is dropped."""
    capture = Capture(str(source.path))
    # By entry number: a credential, and the caller whom that entry shows to be its owner.
    owners_by_entry: dict[int, tuple[Credential, Caller]] = {}
    interned: dict[tuple[str, str], tuple[str, str]] = {}
    for entry in entries_of(source, capture.file_info):
        if isinstance(entry, UnusableEntry):
            capture.unusable.append(entry)
        elif entry.method == "CONNECT" and not entry.gate_info:
            capture.unusable.append(
                UnusableEntry(entry.number, "a proxy's tunnel, not a request", entry.method)
            )
        elif (parts := split_url(entry.url)) is None:
            capture.unusable.append(UnusableEntry(entry.number, _not_http(entry.url), entry.method))
        else:
            used = recorded_names(entry, names)
            exchange = RecordedExchange(
                entry,
                *parts,
                recorded_outcome(entry),
                presented_credential(entry, used),
                _skip_reason(entry),
                names=used,
            )
            capture.exchanges.append(exchange)
            if entry.gate_info:
                capture.incomplete_bodies += entry.request.lost_data + entry.response.lost_data
            else:
                exchange.outcome_in_doubt = exchange.outcome == FORWARDED and may_be_the_edges_own(entry)
            caller = (entry.gate_info and entry.gate_info.caller) or caller_in_login_response(
                entry, exchange.target
            )
            if caller and (credential := issued_credential(entry.response, used) or exchange.credential):
                owners_by_entry[entry.number] = credential, caller
            if is_failure:
                exchange.failed = is_failure(entry.status, entry.response.json())
            if not bodies:
                headers = [interned.setdefault(header, header) for header in entry.request.headers]
                entry.request, entry.response = Message(headers, size=entry.request.size), _NOT_KEPT
    _keep_one_site(capture, host)
    # Recorders write an entry when it ends, so sort by start time. If an entry has no time, the file's order
    # is the best guess.
    if all(exchange.entry.started for exchange in capture.exchanges):
        capture.exchanges.sort(key=lambda exchange: exchange.entry.started)
    _find_callers(capture.exchanges, owners_by_entry)
    return capture


def _not_http(url: str) -> str:
    scheme = url.partition(":")[0].lower()
    known = scheme in ("data", "blob", "ws", "wss", "file", "about", "chrome-extension", "moz-extension")
    return f"not an HTTP request ({scheme}:)" if known else "not an HTTP URL"


def _skip_reason(entry: Entry) -> str:
    if not entry.status:
        return "no answer was recorded"
    if entry.status < 200:
        return "the connection left HTTP (an upgrade)"
    if entry.gate_info and entry.gate_info.outcome.verdict == "local":
        return ""
    return f"no body was captured: {entry.response.missing_reason}" if entry.response.body is None else ""


def _host(exchange: RecordedExchange) -> str:
    return exchange.origin.partition("://")[2]


def _keep_one_site(capture: Capture, wanted: str | None) -> None:
    """Move the entries of other hosts to `capture.unusable`. `wanted` is the value of `--host`.

    Other tools record every site that the browser contacts. Entries that the edge recorded all went to the
    edge, whatever their host name, so they are kept unless `wanted` is given.
    """
    hosts = Counter(
        _host(exchange) for exchange in capture.exchanges if wanted or not exchange.entry.gate_info
    )
    if wanted:
        host = normal_origin(wanted.strip().rstrip("/")).rpartition("://")[2]
        if host not in hosts:
            known = ", ".join(ascii(name)[1:-1] for name, _ in hosts.most_common(10)) or "none"
            raise CaptureError(f"{capture.name} has no request to {host}; its hosts are: {known}")
    elif len(hosts) > 1:
        ours = {_host(exchange) for exchange in capture.exchanges if _is_to_the_edge(exchange)}
        responded = Counter(_host(exchange) for exchange in capture.exchanges if exchange.entry.status)
        host = capture.chosen_host = max(hosts, key=lambda name: (name in ours, responded[name], hosts[name]))
    else:
        return
    exchanges, capture.exchanges = capture.exchanges, []
    for exchange in exchanges:
        if _host(exchange) == host or (exchange.entry.gate_info and not wanted):
            capture.exchanges.append(exchange)
        else:
            reason = f"another host ({_host(exchange)})"
            capture.unusable.append(
                UnusableEntry(exchange.entry.number, reason, exchange.entry.method, exchange.target)
            )


def _is_to_the_edge(exchange: RecordedExchange) -> bool:
    return exchange.outcome != FORWARDED or exchange.target.startswith(
        (*LOGIN_PATHS, "/v1/agent/", "/v1/workbench/")
    )


def _find_callers(
    exchanges: list[RecordedExchange], owners_by_entry: dict[int, tuple[Credential, Caller]]
) -> None:
    """Set each exchange's caller.

    A credential belongs to the caller who was last seen with it. Before any such entry, it belongs to the
    first caller who is seen with it later.
    """
    owners = {credential.secret: caller for credential, caller in reversed(owners_by_entry.values())}
    for exchange in exchanges:
        gate_info = exchange.entry.gate_info
        if known := owners_by_entry.get(exchange.entry.number):
            owners[known[0].secret] = known[1]
        if gate_info and gate_info.checked:
            exchange.caller = gate_info.caller
        elif exchange.credential and exchange.outcome.code != "unauthenticated":
            exchange.caller = owners.get(exchange.credential.secret, UNKNOWN_CALLER)
