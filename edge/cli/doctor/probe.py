"""One GET request, and what its answer tells."""

import os
import time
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
    # 0 if there was no answer.
    status: int
    # To follow an address in a sentence, such as "answered 404 (text/html)".
    summary: str
    body: bytes = b""
    # How far the server's clock is ahead of ours.
    clock_ahead: float | None = None
    local_address: str | None = None

    @property
    def json(self) -> dict[str, Any]:
        with suppress(orjson.JSONDecodeError):
            if isinstance(value := orjson.loads(self.body), dict):
                return value
        return {}

    @property
    def edge_error(self) -> str | None:
        """The code, if this is one of the edge's own errors."""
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
    """Follows no redirect, so a credential reaches the given address alone."""
    headers = [("Accept", "application/json"), ("User-Agent", "hwlab-edge doctor")]
    if credential:
        headers.append(credential.as_header())
    connector = _LocalAddressConnector()
    try:
        async with aiohttp.ClientSession(
            connector=connector, max_field_size=MAX_LINE_BYTES, timeout=aiohttp.ClientTimeout(total=timeout)
        ) as session:
            response, body, _ = await fetch_capped(session.request, "GET", url, limit, headers=headers)
    except (aiohttp.ClientError, OSError) as error:
        return ProbeResult(0, _describe(error, timeout))
    summary = f"answered {response.status}" + (f" ({response.content_type})" if body else "")
    return ProbeResult(
        response.status, summary, body, _clock_ahead(response.headers.get("Date")), connector.local_address
    )


def _clock_ahead(date: str | None) -> float | None:
    try:
        # `Date` is cut down to a whole second.
        return parsedate_to_datetime(date or "").timestamp() + 0.5 - time.time()
    except (ValueError, OverflowError):
        return None


def _describe(error: Exception, timeout: float) -> str:
    """In our own words, since aiohttp's may quote headers."""
    match error:
        case TimeoutError():
            return f"gave no answer in {timeout:g} s"
        case aiohttp.ClientConnectorDNSError():
            return "has a name that does not resolve"
        case aiohttp.ClientConnectorCertificateError():
            why = getattr(error.certificate_error, "verify_message", "not trusted")
            return f"has a certificate that is not valid ({why})"
        case aiohttp.ClientSSLError():
            return "does not speak TLS"
        case aiohttp.ClientConnectorError():
            return f"takes no connection ({os.strerror(error.errno) if error.errno else 'refused'})"
        case aiohttp.ClientResponseError():
            return "answered something that is not HTTP"
    return "closed the connection without a whole answer"
