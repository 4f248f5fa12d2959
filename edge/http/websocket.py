"""Recognising the request that opens a WebSocket (RFC 6455, section 4.1)."""

from edge.http.headers import connection_options
from edge.http.messages import Request


def is_upgrade(request: Request) -> bool:
    headers = request.headers
    return (
        "Upgrade" in headers
        and request.method == "GET"
        and "websocket" in connection_options(",".join(headers.getall("Upgrade")))
        and "upgrade" in connection_options(",".join(headers.getall("Connection", ())))
    )
