"""cloud-api's routes, other than a turn's, which the core builds.

Most are assumed (docs/cloud-api.md marks which). Where the real service differs, correct them here.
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
    """The workspace, with or without an envelope. (A bare one has an inner `workspace` of its own.)"""
    return body if "workspaceId" in body else object_at(body, "workspace")


def session_in(body: Json) -> Json:
    return object_at(body, "session") or body


def session_from(workspace: Json, session_id: str, body: Json) -> Json:
    """What is known of a session: the answer about it, else the workspace's word, else its id alone."""
    if object_at(body, "session").get("sessionId") == session_id:
        return object_at(body, "session")
    selected: Json = core.call("selectedSession", workspace)
    return selected if selected["sessionId"] == session_id else {"sessionId": session_id}


class Api:
    def __init__(self, client: JsonClient) -> None:
        self.client = client
        self._request = client.request

    def login(self) -> Json:
        """Who the key belongs to. This route answers 200 to a wrong key, so that is raised here."""
        login = self._request("GET", "/auth/session")
        if not object_at(login, "actor").get("id"):
            raise ClientError("unauthenticated", "The API key is not valid.")
        return login

    def default_key_by_password(self, username: str, password: str) -> str:
        """Sign in just long enough to fetch the account's default key."""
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
            raise ClientError("api_key_required", "The server did not hand over the account's default key.")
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
        """Empty if this cloud-api has no way to tell."""
        try:
            return self._request("GET", _path("/v1/agent/sessions", session_id))
        except ClientError as error:
            # `inspect` stands in for that route, and may know only the sessions that have had a turn.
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
                "invalid_response", "cloud-api took the request, but did not select that session."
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
