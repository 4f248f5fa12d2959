"""The agent that gets its replies from an OpenAI-compatible chat service. The model has no tools.

Clients send only the current message, and the backend stores the thread (the chat history). A turn's messages
are added to the thread only when the turn completes, so a canceled or failed turn is never in a later prompt.
"""

import aiohttp
from pydantic import BaseModel, Field, ValidationError

from edge.devapi.agents.running_turn import RunningTurn
from edge.devapi.fetch import FetchError, fetch
from edge.devapi.options import ModelEndpoint
from edge.devapi.wire import Json

INSTRUCTIONS = (
    "You are the Code Agent of a hardware lab, helping a firmware engineer. You cannot run commands or "
    "reach boards here, so never claim to have done so. Answer in the user's language, in Markdown."
)
THREAD_CHARACTERS = 48_000
RETRY_SECONDS = (1, 3)
READ_TIMEOUT_SECONDS = 600


class _Message(BaseModel):
    content: str = Field(pattern=r"\S")


class _Choice(BaseModel):
    message: _Message


class _Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)


class _ModelError(Exception):
    def __init__(self, kind: str, text: str, *, retryable: bool) -> None:
        self.kind, self.text, self.retryable = kind, text, retryable


async def run(turn: RunningTurn, endpoint: ModelEndpoint) -> None:
    turn.open()
    earlier = [{"role": "system", "content": INSTRUCTIONS}, *_thread(turn)]
    items = [{"role": "user", "content": turn.message}]
    while True:
        try:
            reply = await _complete_with_retries(turn, endpoint, earlier + items)
        except _ModelError as failure:
            turn.end(failure.kind, failure.text)
            return
        items.append({"role": "assistant", "content": reply})
        # Check for steers and end the turn in one transaction. Otherwise a steer could be accepted between
        # the two steps and never get a reply.
        with turn.trace():
            turn.say(reply)
            if not (steers := turn.take_steers()):
                for item in items:
                    turn.db.insert("thread_items", thread_id=turn.row["thread_id"], **item)
                turn.end(None, reply)
                return
        items.append({"role": "user", "content": "\n\n".join(steer["text"] for steer in steers)})


def _thread(turn: RunningTurn) -> list[Json]:
    """The newest (user, assistant) message pairs that fit in `THREAD_CHARACTERS`.

    Pairs are never split, because many chat templates require a user message to come first.
    """
    rows = turn.db.all(
        "SELECT role, content FROM (SELECT *, sum(length(content)) OVER (ORDER BY position DESC) AS total "
        "FROM thread_items WHERE thread_id = ?) WHERE total <= ? ORDER BY position",
        turn.row["thread_id"],
        THREAD_CHARACTERS,
    )
    return [dict(row) for row in rows[len(rows) % 2 :]]


async def _complete_with_retries(turn: RunningTurn, endpoint: ModelEndpoint, messages: list[Json]) -> str:
    for delay in RETRY_SECONDS:
        try:
            return await _complete(endpoint, messages)
        except _ModelError as failure:
            if not failure.retryable:
                raise
            turn.report_error(failure.kind, f"{failure.text} Trying again.")
            await turn.pause(delay)
    return await _complete(endpoint, messages)


async def _complete(endpoint: ModelEndpoint, messages: list[Json]) -> str:
    try:
        status, body = await fetch(
            "POST",
            f"{endpoint.url.rstrip('/')}/chat/completions",
            READ_TIMEOUT_SECONDS,
            json={"model": endpoint.model, "messages": messages, "stream": False},
            headers={"Authorization": f"Bearer {endpoint.key}"} if endpoint.key else {},
        )
    except FetchError as error:
        disconnected = isinstance(
            error.__cause__, aiohttp.ClientPayloadError | aiohttp.ServerDisconnectedError
        )
        kind = "provider-stream-disconnected" if disconnected else "provider-unavailable"
        raise _ModelError(kind, f"No response from the model service: {error}.", retryable=True) from error
    if status != 200:
        detail = body.decode(errors="replace")
        # Some services quote a rejected key in the error body, so redact it.
        detail = detail.replace(endpoint.key, "[key]") if endpoint.key else detail
        text = f"The model service returned {status}: {' '.join(detail.split())[:400]}"
        raise _ModelError("provider-unavailable", text, retryable=status in (408, 429) or status >= 500)
    try:
        return _Completion.model_validate_json(body).choices[0].message.content
    except ValidationError as error:
        text = "The model service's response has no chat completion with text; check its URL."
        raise _ModelError("provider-unavailable", text, retryable=False) from error
