"""An access log as traffic: the lines of one site, and what each shows of its caller."""

from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from multidict import CIMultiDict

from edge.http.messages import Request
from edge.http.origins import normal_origin
from edge.policies.core.routes import ANONYMOUS
from edge.traffic import CaptureError
from edge.traffic.formats.access_log import read_log
from edge.traffic.formats.log_lines import LogLine
from edge.traffic.formats.source import Source

OTHER_HOST = "another host"
_MAX_COUNTED_HOSTS = 1000
_MAX_NAMED_HOSTS = 10


class LoggedCaller(NamedTuple):
    # None is anonymous. Empty if they are not known.
    roles: tuple[str, ...] | None
    # Whether the log or `--as` gives the roles.
    known: bool


_NOBODY = LoggedCaller(None, True)
_UNKNOWN = LoggedCaller((), False)


def given_caller(role: str | None) -> LoggedCaller:
    """The caller of the lines that do not show theirs. `role` is the value of `--as`."""
    if role is None:
        return _UNKNOWN
    return _NOBODY if role.lower() == ANONYMOUS else LoggedCaller((role,), True)


def caller_of(line: LogLine, given: LoggedCaller) -> LoggedCaller:
    if line.roles is not None:
        return LoggedCaller(line.roles, True)
    if line.login == "none" or (line.outcome and line.outcome.code == "unauthenticated"):
        return _NOBODY
    return given


def request_of(line: LogLine, client: str) -> Request:
    """The head for the gate's checks."""
    headers = CIMultiDict(line.headers)
    if line.host:
        headers["Host"] = line.host
    if line.size:
        headers["Content-Length"] = str(line.size)
    return Request(line.method, line.path, headers, client)


class TrafficLog:
    """It can be read once, since it may come from a pipe. `host` is the value of `--host`."""

    def __init__(self, source: Source, host: str | None) -> None:
        self.name = str(source.path)
        # The lines that `lines` gave a reason for, by that reason.
        self.skipped = Counter[str]()
        self._source = source
        self._wanted = host and normal_origin(host.strip().rstrip("/")).rpartition("://")[2]
        self._hosts: dict[str, int] = {}
        self._without_host = 0

    def lines(self) -> Iterator[tuple[int, LogLine | str]]:
        """Each line's number, with its request or the reason to skip it. Raises `CaptureError`."""
        hosts, wanted, kept = self._hosts, self._wanted, False
        for number, line in read_log(self._source):
            if isinstance(line, str):
                self.skipped[line] += 1
            elif not line.host:
                self._without_host += 1
                kept = True
            else:
                if line.host in hosts:
                    hosts[line.host] += 1
                elif len(hosts) < _MAX_COUNTED_HOSTS:
                    hosts[line.host] = 1
                if wanted and not _is_same_host(line.host, wanted):
                    self.skipped[OTHER_HOST] += 1
                    line = OTHER_HOST
                else:
                    kept = True
            yield number, line
        if not kept:
            raise CaptureError(f"{self.name} has no request to {wanted}; its hosts are: {self._host_list()}")

    def notes(self) -> list[str]:
        notes = []
        if self._source.cut_short:
            notes.append("The gzip data is cut short; the lines before the cut were read.")
        if self._wanted and self._without_host:
            notes.append(f"Requests that name no host are kept, in spite of --host: {self._without_host:,}.")
        if not self._wanted and len(self._hosts) > 1:
            notes.append(f"The log has several hosts ({self._host_list()}); --host chooses one.")
        return notes

    def _host_list(self) -> str:
        names = ", ".join(name for name, _ in Counter(self._hosts).most_common(_MAX_NAMED_HOSTS))
        return f"{names} and more" if len(self._hosts) > _MAX_NAMED_HOSTS else names


@lru_cache(maxsize=256)
def _is_same_host(logged: str, wanted: str) -> bool:
    """A name with no port stands for all its ports, because Apache logs even the default one."""
    return logged in (wanted, wanted.removesuffix(":80").removesuffix(":443")) or (
        logged.rpartition(":")[0] == wanted
    )
