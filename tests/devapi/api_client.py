"""A test client that calls a `CloudApi` in-process, as one account or anonymously."""

import asyncio
import json
from dataclasses import dataclass

CHAT = "/v1/agent/chat"


@dataclass
class ApiResponse:
    status: int
    headers: list
    json: dict

    def __getitem__(self, name):
        return self.json[name]

    @property
    def status_and_code(self):
        return self.status, self.json["error"]["code"]

    def header(self, name):
        return dict(self.headers).get(name)


class ApiClient:
    def __init__(self, api, username=None, **headers):
        self.api, self.headers = api, {name.replace("_", "-"): value for name, value in headers.items()}
        if username:
            self.account = next(account for account in api.accounts if account.username == username)
            self.headers["Authorization"] = f"Bearer {self.account.api_key}"

    async def request(self, method, target, body=b"", **headers):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        response = await self.api.handle(method, target, self.headers | headers, body)
        return ApiResponse(response.status, response.headers, json.loads(response.body or b"null"))

    async def get(self, target):
        return await self.request("GET", target)

    async def post(self, target, **body):
        return await self.request("POST", target, body)

    async def workspace(self):
        return (await self.get("/v1/workbench/workspace"))["workspace"]

    async def new_session(self, **body):
        return (await self.post("/v1/agent/sessions", **body))["session"]["sessionId"]

    async def messages(self, session_id):
        return (await self.get(f"/v1/agent/sessions/{session_id}"))["conversation"]["messages"]

    async def send(self, session_id, message, **body):
        response = await self.post(CHAT, sessionId=session_id, message=message, **body)
        assert response.status == 202, response.json
        return response["traceId"]

    async def trace(self, trace_id):
        return (await self.get(f"{CHAT}/trace/{trace_id}")).json

    async def until(self, trace_id, text):
        """Wait until an event's message contains `text`, and return the trace."""
        async with asyncio.timeout(60):
            while True:
                trace = await self.trace(trace_id)
                if any(text in event["message"] for event in trace["events"]):
                    return trace
                await asyncio.sleep(0.02)

    async def result(self, trace_id):
        async with asyncio.timeout(60):
            while (response := await self.get(f"{CHAT}/result/{trace_id}")).status == 202:
                await asyncio.sleep(0.005)
        assert response.status == 200, response.json
        return response.json

    async def turn(self, session_id, message, **body):
        return await self.result(await self.send(session_id, message, **body))
