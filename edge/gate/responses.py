"""The edge's own JSON responses, and the exception that refuses a request."""

import orjson

from edge.http.messages import Headers, Response
from edge.logins.reasons import Reason
from edge.policies import Route

SERVICE_ID = "hwlab-cloud-web"
# Names the error of a refusal that has no JSON body: the redirect to sign in.
CODE_HEADER = "X-Edge-Code"


class Refused(Exception):
    """A refusal that the policy alone cannot decide: it depends on the origin, the credentials or a limit."""

    def __init__(
        self,
        status: int,
        code: str,
        message: str,
        retry_after: float | None = None,
        reason: Reason | None = None,
    ) -> None:
        super().__init__(message)
        self.status = status
        self.code = code
        self.retry_after = retry_after
        self.reason = reason


def too_large(route: Route) -> Refused:
    return Refused(413, "body_too_large", f"This route takes a body of at most {route.max_body:,} bytes.")


def json_response(body: object, status: int = 200, headers: Headers = ()) -> Response:
    own = [
        ("Content-Type", "application/json"),
        ("Cache-Control", "no-store"),
        ("X-Content-Type-Options", "nosniff"),
    ]
    return Response(status, [*own, *headers], orjson.dumps(body))


def error_response(status: int, code: str, message: str, request_id: str, headers: Headers = ()) -> Response:
    if status == 401:
        headers = [*headers, ("WWW-Authenticate", f'Bearer realm="{SERVICE_ID}"')]
    body = {"error": {"code": code, "message": message}, "serviceId": SERVICE_ID, "requestId": request_id}
    return json_response(body, status, headers)
