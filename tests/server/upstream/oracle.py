"""The upstream interface on aiohttp's `ClientSession`: a slower, independent reference for the pool."""

import aiohttp
from yarl import URL

from edge.gate.upstream import UpstreamError, UpstreamTimeout
from edge.http.header_lines import block_of
from edge.http.limits import MAX_HEADER_COUNT, MAX_LINE_BYTES


def text(raw):
    return raw.decode("utf-8", "surrogateescape")


def translated(error):
    kind = UpstreamTimeout if isinstance(error, aiohttp.SocketTimeoutError) else UpstreamError
    return kind(type(error).__name__)


class SessionResponse:
    def __init__(self, response):
        self._response = response
        self.status = response.status
        self.reason = response.reason
        # aiohttp's C parser keeps whitespace after a value, which RFC 9110 says is not part of the value.
        self.headers = block_of(
            [(text(name), text(value).rstrip(" \t")) for name, value in response.raw_headers]
        )

    def whole(self):
        return None

    async def read(self):
        try:
            return await self._response.content.readany()
        except aiohttp.ClientError as error:
            raise translated(error) from error

    def close(self):
        self._response.close()


class SessionUpstream:
    def __init__(self, url, *, ssl_context=None):
        self._url = url
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=ssl_context or True),
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
            skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
            max_line_size=MAX_LINE_BYTES,
            max_field_size=MAX_LINE_BYTES,
            max_headers=MAX_HEADER_COUNT,
        )

    async def send(self, request):
        headers = list(request.headers)
        if request.length is not None:
            headers.append(("Content-Length", str(request.length)))
        try:
            response = await self._session.request(
                request.method,
                URL(self._url + request.target, encoded=True),
                headers=headers,
                data=request.body,
                allow_redirects=False,
                timeout=aiohttp.ClientTimeout(total=None, sock_read=request.idle_timeout),
            )
        except aiohttp.ClientError as error:
            raise translated(error) from error
        return SessionResponse(response)

    async def close(self):
        await self._session.close()
