"""One method for each route of cloud-api. The requests that start or steer a turn are built by the core.

Most routes are assumed, not observed (docs/cloud-api.md marks which). Where the real service differs, correct
them here.
"""

from contextlib import suppress
from urllib.parse import quote, urlencode

from edge.client import core
from edge.client.dialect import is_missing_route, suppress_missing_route
from edge.client.errors import ClientError, Json
from edge.client.json_client import JsonClient, object_at, objects_at

CLIENT_NAME = "hwlab-cli"
LOGIN_COOKIE = "hwlab_session"
_INSPECT = "/v1/agent/chat/inspect"


def _path(base: str, *segments: str) -> str:
    return "/".join([base, *(quote(segment, safe="", errors="replace") for segment in segments)])


def _without_none(**fields: object) -> Json:
    return {key: value for key, value in fields.items() if value is not None}


def workspace_in(body: Json) -> Json:
    """The workspace in a response body, which is either the workspace itself or `{"workspace": ...}`.

    A workspace has its own field named `workspace`, so the two forms are told apart by `workspaceId`.
    """
    return body if "workspaceId" in body else object_at(body, "workspace")


def session_in(body: Json) -> Json:
    return object_at(body, "session") or body


def session_from(workspace: Json, session_id: str, body: Json) -> Json:
    """The best available description of an agent session.

    That is the session in `body`, or else the workspace's selected session, or else only the id.
    """
    if object_at(body, "session").get("sessionId") == session_id:
        return object_at(body, "session")
    selected: Json = core.call("selectedSession", workspace)
    return selected if selected["sessionId"] == session_id else {"sessionId": session_id}


class Api:
    def __init__(self, client: JsonClient) -> None:
        self.client = client
        self._request = client.request

    def login(self) -> Json:
        """Return the user that owns the API key. The route returns 200 for a wrong key too, so check here."""
        login = self._request("GET", "/auth/session")
        if not object_at(login, "actor").get("id"):
            raise ClientError("unauthenticated", "The API key is not valid.")
        return login

    def default_key_by_password(self, username: str, password: str) -> str:
        """Sign in with a password, fetch the account's default API key, and sign out again."""
        self._request("POST", "/auth/login", {"username": username, "password": password})
        cookie = self._login_cookie()
        try:
            secret = object_at(self._request("GET", "/v1/api-keys/default", cookie=cookie), "key").get(
                "secret"
            )
        finally:
            with suppress(ClientError):
                self._request("POST", "/auth/logout", cookie=cookie)
        if not isinstance(secret, str):
            raise ClientError("api_key_required", "The server did not return the account's default key.")
        return secret

    def _login_cookie(self) -> str:
        record = self.client.last
        for name, value in record.response.headers if record and record.response else ():
            if name.lower() == "set-cookie" and value.startswith(f"{LOGIN_COOKIE}=") and value.isprintable():
                return value.partition(";")[0]
        raise ClientError("invalid_response", f"The sign-in set no {LOGIN_COOKIE} cookie.")

    def workspace(self) -> Json:
        return self._request("GET", "/v1/workbench/workspace")

    def sessions(self) -> Json:
        return self._request("GET", "/v1/agent/sessions")

    def session(self, session_id: str) -> Json:
        """Read one agent session. The result is empty if this cloud-api has no route that describes it."""
        try:
            return self._request("GET", _path("/v1/agent/sessions", session_id))
        except ClientError as error:
            # The dialect falls back to `inspect`, which may know only the sessions that have had a turn.
            inspected = self.client.last and self.client.last.path.startswith(_INSPECT)
            if is_missing_route(error) or (inspected and error.status in (400, 404)):
                return {}
            raise

    def create_session(self, provider_profile: str | None, title: str | None) -> Json:
        body = _without_none(providerProfile=provider_profile, title=title, updatedByClient=CLIENT_NAME)
        return self._request("POST", "/v1/agent/sessions", body)

    def select_session(self, session_id: str) -> Json:
        path = _path("/v1/agent/sessions", session_id, "select")
        with suppress_missing_route():
            return self._request("POST", path, {"updatedByClient": CLIENT_NAME})
        revision = workspace_in(self.workspace()).get("revision")
        change = _without_none(
            selectedAgentSessionId=session_id, expectedRevision=revision, updatedByClient=CLIENT_NAME
        )
        body = self._request("PATCH", "/v1/workbench/workspace", change)
        if workspace_in(body).get("selectedAgentSessionId", session_id) != session_id:
            raise ClientError(
                "invalid_response", "cloud-api accepted the request, but did not select that session."
            )
        return body | {"session": session_from(workspace_in(body), session_id, {})}

    def result(self, trace_id: str) -> Json:
        return self._request("GET", core.call("resultPath", trace_id))

    def trace(self, trace_id: str) -> Json:
        return self._request("GET", core.call("tracePath", trace_id))

    def cancel(self, trace_id: str) -> Json:
        return self._request(**core.call("cancelRequest", trace_id))

    def inspect(
        self, trace_id: str | None, session_id: str | None, conversation_id: str | None, thread_id: str | None
    ) -> Json:
        ids = _without_none(
            traceId=trace_id, sessionId=session_id, conversationId=conversation_id, threadId=thread_id
        )
        return self._request("GET", f"{_INSPECT}?{urlencode(ids, errors='replace')}".rstrip("?"))

    def keys(self) -> Json:
        return self._request("GET", "/v1/api-keys")

    def create_key(self, name: str) -> Json:
        return self._request("POST", "/v1/api-keys", {"name": name})

    def revoke_key(self, key_id: str) -> Json:
        return self._request("POST", _path("/v1/api-keys", key_id, "revoke"))

    def regenerate_key(self, key_id: str) -> Json:
        return self._request("POST", _path("/v1/api-keys", key_id, "regenerate"))

    def pods(self) -> Json:
        body = self._request("GET", "/v1/device-pods")
        pods = body["pods"] if isinstance(body.get("pods"), list) else core.call("listedPods", body)
        if pods is None:
            raise ClientError("invalid_response", "The list of pods has neither `pods` nor `specs`.")
        return body | {"pods": pods}

    def pod(self, pod_id: str) -> Json:
        with suppress_missing_route():
            return self._request("GET", _path("/v1/device-pods", pod_id, "status"))
        for pod in objects_at(self.pods(), "pods"):
            if pod.get("podId") == pod_id:
                return {"ok": True, "pod": pod}
        raise ClientError("device_pod_not_found", "No device pod with this id is listed.")

    def jobs(self, pod_id: str) -> Json:
        return self._request("GET", _path("/v1/device-pods", pod_id, "jobs"))

    def job(self, pod_id: str, job_id: str) -> Json:
        return self._request("GET", _path("/v1/device-pods", pod_id, "jobs", job_id))

    def start_job(self, pod_id: str, job_id: str, operation: str, params: Json, *, dry_run: bool) -> Json:
        body = {"jobId": job_id, "operation": operation, "params": params, "dryRun": dry_run}
        return self._request("POST", _path("/v1/device-pods", pod_id, "jobs"), body)
