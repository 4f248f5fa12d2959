"""The scripted agent. It sends AgentRun's events with AgentRun's oddities, so that clients meet them here."""

import asyncio
import re
import shlex
import time
from collections.abc import Awaitable, Callable, Iterator
from itertools import count

from edge.devapi import turns
from edge.devapi.agents import scenarios
from edge.devapi.agents.running_turn import LiveTurn
from edge.devapi.agents.scenarios import Hiccup, Step, Story, Tool, Words
from edge.devapi.traces import KEPT_EVENTS
from edge.devapi.wire import Json, new_id, now

LONGEST_SECONDS = 600
LONGEST_ECHO = 1000  # characters

_VERBATIM = re.compile(r"\s*(?:say|复述)[:：] ?(.*)", re.IGNORECASE | re.DOTALL)
_INDENTED = re.compile(r"\n[ \t]")
_CHINESE = re.compile("[\u4e00-\u9fff]")


def _asks(words: str, message: str) -> bool:
    # ASCII, so that an English word is still a word when Chinese follows it with no space.
    return re.search(words.replace(" ", r"\s+"), message, re.IGNORECASE | re.ASCII) is not None


def wants_new_run(message: str) -> bool:
    return not _VERBATIM.match(message) and _asks("replaced? runner|更换运行器", message)


class _Performance:
    def __init__(self, turn: LiveTurn) -> None:
        self.turn = turn
        self._unrepeated = turn.open()
        self._told_to_finish = False

    def _in_kind(self, words: Words, message: str | None = None) -> str:
        return words.chinese if _CHINESE.search(message or self.turn.message) else words.english

    async def step(self, step: Step) -> None:
        match step:
            case Words():
                await self.turn.pause(0.4)
                self._unrepeated.append(self.turn.say(self._in_kind(step)))
            case Hiccup():
                self.turn.report("provider-stream-disconnected", step.text)
                await self.turn.pause(0.5)
            case Tool():
                call, started = self._start_tool(step), time.monotonic()
                await self.turn.pause(step.seconds)
                self._end_tool(step, call, time.monotonic() - started)
                self._repeat()
        self._answer_steers()

    def _start_tool(self, tool: Tool) -> Json:
        command = f"/bin/sh -lc {shlex.quote(tool.command)}"
        call = {"toolName": "commandExecution", "itemId": new_id("call"), "command": command}
        placeholder = f"commandExecution inProgress: {command}"
        with self.turn.trace() as trace:
            fields = {**call, "status": "started", "stdoutSummary": placeholder}
            trace.relay("tool_call", "item/commandExecution:started", placeholder, **fields)
        return call

    def _end_tool(self, tool: Tool, call: Json, seconds: float) -> None:
        fields = {
            **call,
            "status": "completed",
            "exitCode": tool.exit_code,
            "durationMs": round(seconds * 1000),
            "stdoutSummary": tool.output,
            "outputBytes": len(tool.output.encode()),
        }
        with self.turn.trace() as trace:
            trace.relay("output", "agentrun:output:stdout", tool.output, itemId=call["itemId"])
            ended = trace.relay("tool_call", "item/commandExecution:completed", tool.output, **fields)
            self._unrepeated.append(ended)
            trace.phases("thread/tokenUsage/updated")

    def _repeat(self) -> None:
        with self.turn.trace() as trace:
            for event in self._unrepeated:
                trace.repeat(event)
        self._unrepeated = []

    def _answer_steers(self) -> None:
        for steer in self.turn.take_steers():
            text = steer["text"]
            # A reply is Markdown, which would flatten a log that it repeated.
            if len(text) > LONGEST_ECHO or _INDENTED.search(text):
                reply = self._in_kind(scenarios.LOG_TAKEN, text)
            else:
                reply = self._in_kind(scenarios.STEER_TAKEN, text) + text
            self.turn.say(reply, commandId=steer["command_id"])
            self._told_to_finish |= _asks(r"\bfinish\b|结束", text)

    def _rounds(self) -> Iterator[int]:
        deadline = time.monotonic() + LONGEST_SECONDS
        for number in count(1):
            if self._told_to_finish or time.monotonic() > deadline:
                return
            yield number

    def complete(self, reply: Words, *, flattened: bool = False) -> None:
        turn, text = self.turn, self._in_kind(reply)
        # One transaction, so that a steer is either answered or refused, never accepted and dropped.
        with turn.db.transaction():
            self._answer_steers()
            earlier = list(turn.said)
            last = turn.say(" ".join(text.split())[:120] + "..." if flattened else text)
            with turn.trace() as trace:
                trace.phases("turn/completed")
            if len(earlier) > 1:
                turn.say("".join(earlier))
            turn.end(None, text)
            turn.postscript(last)

    async def tell(self, story: Story) -> None:
        await self.turn.pause(0.3)
        for step in story.steps:
            await self.step(step)
        # The real service sends the reply's own event in both forms.
        self.complete(story.reply, flattened=story is scenarios.UART)

    async def long_turn(self) -> None:
        await self.step(scenarios.SOAK_BEGINS)
        for number in self._rounds():
            output = f"round {number}: 512 frames sent, 512 received, 0 CRC errors"
            await self.step(Tool(f"hwpod soak --pod sim-f103-01 --round {number}", output, 2))
            await asyncio.sleep(0.05)
        self.complete(scenarios.SOAK_ENDS)

    async def huge_trace(self) -> None:
        with self.turn.db.transaction():
            for number in range(KEPT_EVENTS // 5):  # a tool call and its repeat are five events
                if number % 20 == 0:
                    self.turn.say(f"Checking flash from page {number}.")
                lines = (f"0x{0x8000000 + number * 1024 + at * 256:08x}  256 bytes  match" for at in range(4))
                output = "\n".join(
                    [*lines, f"page {number}: equal to build/firmware.hex, no ECC faults seen"]
                )
                tool = Tool(f"hwpod verify --pod sim-h743-02 --page {number}", output)
                self._end_tool(tool, self._start_tool(tool), 0.012)
                self._repeat()
        for number in self._rounds():
            await asyncio.sleep(1)
            self.turn.say(f"Heartbeat {number}")
            self._answer_steers()
        self.complete(scenarios.SOAK_ENDS)

    async def failed_turn(self) -> None:
        await self.step(scenarios.BLINK.steps[0])
        for attempt in (1, 2):
            self.turn.report("provider-unavailable", f"The provider answered 503; retry {attempt} of 2.")
            await self.turn.pause(0.8)
        self.turn.end("provider-unavailable", "The provider answered 503 three times (a scripted outage).")

    async def eviction(self) -> None:
        await self.turn.pause(1)
        self.turn.end(turns.EVICTED, "The session's storage was evicted, so its thread cannot be resumed.")

    async def rebuilt_trace(self) -> None:
        await self.tell(scenarios.PODS)
        self.turn.db.update("turns", {"id": self.turn.row["id"]}, started_at=now(plus=1))


_SCRIPTS: dict[str, Callable[[_Performance], Awaitable[None]]] = {
    "huge trace|超大轨迹": _Performance.huge_trace,
    "long turn|长任务": _Performance.long_turn,
    "failed turn|轮次失败": _Performance.failed_turn,
    r"\bevict|驱逐": _Performance.eviction,
    "rebuilt trace|重建轨迹": _Performance.rebuilt_trace,
}
_STORIES = {
    "failing tool|工具失败": scenarios.FAILING_TOOL,
    "build log|编译日志": scenarios.BUILD_LOG,
    r"\A\s*(help|帮助)\s*\Z": scenarios.HELP,
    r"\bus?art|串口": scenarios.UART,
    r"pods\b|\bhwpod|设备": scenarios.PODS,
}


async def play(turn: LiveTurn) -> None:
    performance = _Performance(turn)
    if verbatim := _VERBATIM.match(turn.message):
        return await performance.tell(Story((), Words(verbatim[1], verbatim[1])))
    for words, script in _SCRIPTS.items():
        if _asks(words, turn.message):
            return await script(performance)
    asked = (story for words, story in _STORIES.items() if _asks(words, turn.message))
    return await performance.tell(next(asked, scenarios.BLINK))
