"""Real turns, answered by an OpenAI-compatible chat service. The model has no tools.

Clients send only the current message: the thread is kept here. A turn joins it when it completes, so nothing
of a canceled or failed turn reaches a later prompt.
"""

import aiohttp
from pydantic import BaseModel, Field, ValidationError

from edge.devapi.agents.running_turn import LiveTurn
from edge.devapi.fetch import FetchError, fetch
from edge.devapi.options import ModelEndpoint
from edge.devapi.wire import Json

INSTRUCTIONS = (
    "You are the Code Agent of a hardware lab, helping a firmware engineer. You cannot run commands or "
    "reach boards here, so never claim to have done so. Answer in the user's language, in Markdown."
)
THREAD_CHARACTERS = 48_000
RETRY_SECONDS = (1, 3)
SILENCE_SECONDS = 600


class _Message(BaseModel):
    content: str = Field(pattern=r"\S")


class _Choice(BaseModel):
    message: _Message


class _Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)


class _Failure(Exception):
    def __init__(self, kind: str, text: str, *, passing: bool) -> None:
        self.kind, self.text, self.passing = kind, text, passing


async def run(turn: LiveTurn, endpoint: ModelEndpoint) -> None:
    turn.open()
    earlier = [{"role": "system", "content": INSTRUCTIONS}, *_thread(turn)]
    items = [{"role": "user", "content": turn.message}]
    while True:
        try:
            reply = await _ask_patiently(turn, endpoint, earlier + items)
        except _Failure as failure:
            turn.end(failure.kind, failure.text)
            return
        items.append({"role": "assistant", "content": reply})
        # One transaction, so that a steer is either answered or refused, never accepted and dropped.
        with turn.trace():
            turn.say(reply)
            if not (steers := turn.take_steers()):
                for item in items:
                    turn.db.insert("thread_items", thread_id=turn.row["thread_id"], **item)
                turn.end(None, reply)
                return
        items.append({"role": "user", "content": "\n\n".join(steer["text"] for steer in steers)})


def _thread(turn: LiveTurn) -> list[Json]:
    """The newest whole exchanges that fit. Many chat templates insist on a user's message first."""
    rows = turn.db.all(
        "SELECT role, content FROM (SELECT *, sum(length(content)) OVER (ORDER BY position DESC) AS total "
        "FROM thread_items WHERE thread_id = ?) WHERE total <= ? ORDER BY position",
        turn.row["thread_id"],
        THREAD_CHARACTERS,
    )
    return [dict(row) for row in rows[len(rows) % 2 :]]


async def _ask_patiently(turn: LiveTurn, endpoint: ModelEndpoint, messages: list[Json]) -> str:
    for delay in RETRY_SECONDS:
        try:
            return await _ask(endpoint, messages)
        except _Failure as failure:
            if not failure.passing:
                raise
            turn.report(failure.kind, f"{failure.text} Trying again.")
            await turn.pause(delay)
    return await _ask(endpoint, messages)


async def _ask(endpoint: ModelEndpoint, messages: list[Json]) -> str:
    try:
        status, body = await fetch(
            "POST",
            f"{endpoint.url.rstrip('/')}/chat/completions",
            SILENCE_SECONDS,
            json={"model": endpoint.model, "messages": messages, "stream": False},
            headers={"Authorization": f"Bearer {endpoint.key}"} if endpoint.key else {},
        )
    except FetchError as error:
        cut = isinstance(error.__cause__, aiohttp.ClientPayloadError | aiohttp.ServerDisconnectedError)
        kind = "provider-stream-disconnected" if cut else "provider-unavailable"
        raise _Failure(kind, f"The model service gave no answer: {error}.", passing=True) from error
    if status != 200:
        said = body.decode(errors="replace")
        # Services quote the key that they refuse.
        said = said.replace(endpoint.key, "[key]") if endpoint.key else said
        text = f"The model service answered {status}: {' '.join(said.split())[:400]}"
        raise _Failure("provider-unavailable", text, passing=status in (408, 429) or status >= 500)
    try:
        return _Completion.model_validate_json(body).choices[0].message.content
    except ValidationError as error:
        text = "The model service's answer holds no chat completion with text; check its address."
        raise _Failure("provider-unavailable", text, passing=False) from error
