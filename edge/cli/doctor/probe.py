"""Sends one GET request, and describes the response or the failure."""

import os
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any

import aiohttp
import orjson

from edge.fetch import fetch_capped
from edge.gate.responses import SERVICE_ID
from edge.http.limits import MAX_LINE_BYTES
from edge.logins.credentials import Credential
from edge.logins.fetch import MAX_RESPONSE_BYTES


@dataclass(frozen=True, slots=True)
class ProbeResult:
    # 0 if there was no response.
    status: int
    # A phrase that follows a URL in a message, such as "answered 404 (text/html)".
    summary: str
    body: bytes = b""
    # How many seconds the server's clock is ahead of this machine's.
    clock_ahead: float | None = None
    # This machine's IP address on the connection.
    local_address: str | None = None
    location: str | None = None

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
        return None


class _LocalAddressConnector(aiohttp.TCPConnector):
    local_address: str | None = None

    async def connect(self, *args: Any, **kwargs: Any) -> aiohttp.connector.Connection:
        connection = await super().connect(*args, **kwargs)
        if connection.transport:
            self.local_address = connection.transport.get_extra_info("sockname")[0]
        return connection


async def get(
    url: str, timeout: float, credential: Credential | None = None, limit: int = MAX_RESPONSE_BYTES
) -> ProbeResult:
    """GET `url`. Redirects are not followed, so the credential is sent only to that URL."""
    headers = [("Accept", "application/json"), ("User-Agent", "hwlab-edge doctor")]
    if credential:
        headers.append(credential.as_header())
    connector = _LocalAddressConnector()
    try:
        async with aiohttp.ClientSession(
            connector=connector, max_field_size=MAX_LINE_BYTES, timeout=aiohttp.ClientTimeout(total=timeout)
        ) as session:
            response, body, _, head_time = await fetch_capped(
                session.request, "GET", url, limit, headers=headers
            )
    except (aiohttp.ClientError, OSError) as error:
        return ProbeResult(0, _describe(error, timeout))
    summary = f"answered {response.status}" + (f" ({response.content_type})" if body else "")
    return ProbeResult(
        response.status,
        summary,
        body,
        _clock_ahead(response.headers.get("Date"), head_time),
        connector.local_address,
        response.headers.get("Location"),
    )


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
