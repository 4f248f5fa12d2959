"""Sends one GET request. Describes the response or the failure, and tells whose response it is."""

import os
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from typing import Any

import aiohttp
import orjson

from edge.fetch import fetch_capped
from edge.gate.responses import CODE_HEADER, SERVICE_ID
from edge.http.limits import MAX_LINE_BYTES
from edge.http.media import is_stream
from edge.logins.credentials import Credential
from edge.logins.fetch import MAX_RESPONSE_BYTES

# The form of the ETag that `StaticFile` gives to each file of the bundle.
_IS_BUNDLE_ETAG = re.compile(r'(W/)?"[0-9a-f]{20}-(identity|gzip|br)"').fullmatch


@dataclass(frozen=True, slots=True)
class ProbeResult:
    # 0 if there was no response.
    status: int
    # A phrase that follows a URL in a message, such as "answered 404 (text/html)".
    summary: str
    seconds: float = 0
    body: bytes = field(default=b"", repr=False)
    # By lower-case name.
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    # How many seconds the server's clock is ahead of this machine's.
    clock_ahead: float | None = None
    # This machine's IP address on the connection.
    local_address: str | None = None

    @property
    def json(self) -> dict[str, Any]:
        with suppress(orjson.JSONDecodeError):
            if isinstance(value := orjson.loads(self.body), dict):
                return value
        return {}

    @property
    def edge_error(self) -> str | None:
        """The error code, if the response is an error that the edge itself generated."""
        match self.json:
            case {"serviceId": service, "error": {"code": str(code)}} if service == SERVICE_ID:
                return code
        return self.headers.get(CODE_HEADER.lower())

    @property
    def is_refusal(self) -> bool:
        """Whether the edge refused the request. For `bad_request`, it did not consult its policy."""
        return self.edge_error not in (None, "bad_request") and not self.was_forwarded

    @property
    def is_edge_page(self) -> bool:
        """Whether it is a file of the bundle, the bundle's redirect to a folder, /health or /help."""
        headers = self.headers
        if self.status == 301:
            to_folder = headers.get("location", "").partition("?")[0].endswith("/")
            return to_folder and headers.get("cache-control") == "no-cache" and "content-type" not in headers
        is_file = _IS_BUNDLE_ETAG(headers.get("etag", "")) is not None
        return self.status == 200 and (is_file or self.json.get("serviceId") == SERVICE_ID)

    @property
    def was_forwarded(self) -> bool:
        """For a request to the edge: whether it is a backend's response, or says why there was none."""
        if code := self.edge_error:
            return code.startswith("upstream_")
        return not self.is_edge_page

    @property
    def description(self) -> str:
        """`summary`, and what the response is if the edge made it."""
        if code := self.edge_error:
            return f"answered {self.status} {code}"
        return "is a page that the edge serves itself" if self.is_edge_page else self.summary


class _Stream(Exception):
    """The response has no end to wait for."""


async def _stop_at_stream(response: aiohttp.ClientResponse) -> None:
    if is_stream(response.content_type):
        response.close()
        raise _Stream(response.status)


class _LocalAddressConnector(aiohttp.TCPConnector):
    local_address: str | None = None

    async def connect(self, *args: Any, **kwargs: Any) -> aiohttp.connector.Connection:
        connection = await super().connect(*args, **kwargs)
        if connection.transport:
            self.local_address = connection.transport.get_extra_info("sockname")[0]
        return connection


async def get(
    url: str,
    timeout: float,
    credential: Credential | None = None,
    limit: int = MAX_RESPONSE_BYTES,
    more_headers: Mapping[str, str] | None = None,
) -> ProbeResult:
    """GET `url`. Redirects are not followed, so the credential is sent only to that URL."""
    headers = {"Accept": "application/json", "User-Agent": "hwlab-edge doctor", **(more_headers or {})}
    if credential:
        headers.update([credential.as_header()])
    connector, began = _LocalAddressConnector(), time.perf_counter()
    try:
        async with aiohttp.ClientSession(
            connector=connector,
            max_field_size=MAX_LINE_BYTES,
            timeout=aiohttp.ClientTimeout(total=timeout),
            raise_for_status=_stop_at_stream,
        ) as session:
            response, body, _, head_time = await fetch_capped(
                session.request, "GET", url, limit, headers=headers
            )
    except _Stream as stream:
        return ProbeResult(stream.args[0], f"answered {stream} (a stream)", time.perf_counter() - began)
    except (aiohttp.ClientError, OSError) as error:
        return ProbeResult(0, _describe(error, timeout), time.perf_counter() - began)
    return ProbeResult(
        response.status,
        f"answered {response.status}" + (f" ({response.content_type})" if body else ""),
        time.perf_counter() - began,
        body,
        {name.lower(): value for name, value in response.headers.items()},
        _clock_ahead(response.headers.get("Date"), head_time),
        connector.local_address,
    )


def without_query(path_or_url: str) -> str:
    """For a message: a query may hold a secret."""
    return path_or_url.partition("?")[0]


def _clock_ahead(date: str | None, now: float) -> float | None:
    try:
        # `Date` is rounded down to a whole second, so add half a second.
        return parsedate_to_datetime(date or "").timestamp() + 0.5 - now
    except (ValueError, OverflowError):
        return None


def _describe(error: Exception, timeout: float) -> str:
    """Describe a failure without aiohttp's message, which may quote headers."""
    match error:
        case TimeoutError():
            return f"gave no answer in {timeout:g} s"
        case aiohttp.ClientConnectorDNSError():
            return "has a name that does not resolve"
        case aiohttp.ClientConnectorCertificateError():
            why = getattr(error.certificate_error, "verify_message", "not trusted")
            return f"has a certificate that is not valid ({why})"
        case aiohttp.ClientSSLError():
            return "failed the TLS handshake"
        case aiohttp.ClientConnectorError():
            return f"accepts no connection ({os.strerror(error.errno) if error.errno else 'refused'})"
        case aiohttp.ClientResponseError():
            return "answered something that is not HTTP"
    return "closed the connection without a complete response"
