"""The scripted agent. Keywords in the user's message choose which script or scenario it plays.

Its traces deliberately have the quirks of real AgentRun traces, such as repeated events, so that clients are
tested against them. docs/cloud-api.md lists the quirks.
"""

import asyncio
import re
import shlex
import time
from collections.abc import Awaitable, Callable, Iterator
from itertools import count

from edge.devapi import turns
from edge.devapi.agents import scenarios
from edge.devapi.agents.running_turn import RunningTurn
from edge.devapi.agents.scenarios import BilingualText, Scenario, Step, ToolCall, TransientError
from edge.devapi.traces import KEPT_EVENTS
from edge.devapi.wire import Json, new_id, now

MAX_TURN_SECONDS = 600
MAX_ECHO = 1000  # characters

_VERBATIM = re.compile(r"\s*(?:say|复述)[:：] ?(.*)", re.IGNORECASE | re.DOTALL)
_INDENTED = re.compile(r"\n[ \t]")
_CHINESE = re.compile("[\u4e00-\u9fff]")


def _matches(pattern: str, message: str) -> bool:
    # With re.ASCII, `\b` also matches between an English word and Chinese text that follows without a space.
    return re.search(pattern.replace(" ", r"\s+"), message, re.IGNORECASE | re.ASCII) is not None


def wants_new_run(message: str) -> bool:
    return not _VERBATIM.match(message) and _matches("replaced? runner|更换运行器", message)


class _ScriptedTurn:
    def __init__(self, turn: RunningTurn) -> None:
        self.turn = turn
        self._events_to_repeat = turn.open()
        self._finish_requested = False

    def _translate(self, text: BilingualText, message: str | None = None) -> str:
        return text.chinese if _CHINESE.search(message or self.turn.message) else text.english

    async def step(self, step: Step) -> None:
        match step:
            case BilingualText():
                await self.turn.pause(0.4)
                self._events_to_repeat.append(self.turn.say(self._translate(step)))
            case TransientError():
                self.turn.report_error("provider-stream-disconnected", step.text)
                await self.turn.pause(0.5)
            case ToolCall():
                call, started = self._start_tool(step), time.monotonic()
                await self.turn.pause(step.seconds)
                self._end_tool(step, call, time.monotonic() - started)
                self._repeat_events()
        self._reply_to_steers()

    def _start_tool(self, tool: ToolCall) -> Json:
        command = f"/bin/sh -lc {shlex.quote(tool.command)}"
        call = {"toolName": "commandExecution", "itemId": new_id("call"), "command": command}
        placeholder = f"commandExecution inProgress: {command}"
        with self.turn.trace() as trace:
            fields = {**call, "status": "started", "stdoutSummary": placeholder}
            trace.add_runner_event("tool_call", "item/commandExecution:started", placeholder, **fields)
        return call

    def _end_tool(self, tool: ToolCall, call: Json, seconds: float) -> None:
        fields = {
            **call,
            "status": "completed",
            "exitCode": tool.exit_code,
            "durationMs": round(seconds * 1000),
            "stdoutSummary": tool.output,
            "outputBytes": len(tool.output.encode()),
        }
        with self.turn.trace() as trace:
            trace.add_runner_event("output", "agentrun:output:stdout", tool.output, itemId=call["itemId"])
            ended = trace.add_runner_event(
                "tool_call", "item/commandExecution:completed", tool.output, **fields
            )
            self._events_to_repeat.append(ended)
            trace.add_phases("thread/tokenUsage/updated")

    def _repeat_events(self) -> None:
        with self.turn.trace() as trace:
            for event in self._events_to_repeat:
                trace.append(event)
        self._events_to_repeat = []

    def _reply_to_steers(self) -> None:
        for steer in self.turn.take_steers():
            text = steer["text"]
            # Do not echo a pasted log: a reply is rendered as Markdown, which would lose the log's layout.
            if len(text) > MAX_ECHO or _INDENTED.search(text):
                reply = self._translate(scenarios.LOG_ACKNOWLEDGED, text)
            else:
                reply = self._translate(scenarios.STEER_ACKNOWLEDGED, text) + text
            self.turn.say(reply, commandId=steer["command_id"])
            self._finish_requested |= _matches(r"\bfinish\b|结束", text)

    def _rounds(self) -> Iterator[int]:
        deadline = time.monotonic() + MAX_TURN_SECONDS
        for number in count(1):
            if self._finish_requested or time.monotonic() > deadline:
                return
            yield number

    def complete(self, reply: BilingualText, *, flattened: bool = False) -> None:
        turn, text = self.turn, self._translate(reply)
        # Reply to steers and end the turn in one transaction. Otherwise a steer could be accepted between
        # the two steps and never get a reply.
        with turn.db.transaction():
            self._reply_to_steers()
            earlier = list(turn.said)
            last = turn.say(" ".join(text.split())[:120] + "..." if flattened else text)
            with turn.trace() as trace:
                trace.add_phases("turn/completed")
            if len(earlier) > 1:
                turn.say("".join(earlier))
            turn.end(None, text)
            turn.repeat_after_end(last)

    async def play_scenario(self, scenario: Scenario) -> None:
        await self.turn.pause(0.3)
        for step in scenario.steps:
            await self.step(step)
        # The real service sends the reply's event either in full, or shortened to one line. Cover both forms.
        self.complete(scenario.reply, flattened=scenario is scenarios.UART)

    async def long_turn(self) -> None:
        await self.step(scenarios.SOAK_BEGINS)
        for number in self._rounds():
            output = f"round {number}: 512 frames sent, 512 received, 0 CRC errors"
            await self.step(ToolCall(f"hwpod soak --pod sim-f103-01 --round {number}", output, 2))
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
                tool = ToolCall(f"hwpod verify --pod sim-h743-02 --page {number}", output)
                self._end_tool(tool, self._start_tool(tool), 0.012)
                self._repeat_events()
        for number in self._rounds():
            await asyncio.sleep(1)
            self.turn.say(f"Heartbeat {number}")
            self._reply_to_steers()
        self.complete(scenarios.SOAK_ENDS)

    async def failed_turn(self) -> None:
        await self.step(scenarios.BLINK.steps[0])
        for attempt in (1, 2):
            self.turn.report_error(
                "provider-unavailable", f"The provider answered 503; retry {attempt} of 2."
            )
            await self.turn.pause(0.8)
        self.turn.end("provider-unavailable", "The provider answered 503 three times (a scripted outage).")

    async def eviction(self) -> None:
        await self.turn.pause(1)
        self.turn.end(turns.EVICTED, "The session's storage was evicted, so its thread cannot be resumed.")

    async def rebuilt_trace(self) -> None:
        await self.play_scenario(scenarios.PODS)
        self.turn.db.update("turns", {"id": self.turn.row["id"]}, started_at=now(plus=1))


_SCRIPTS: dict[str, Callable[[_ScriptedTurn], Awaitable[None]]] = {
    "huge trace|超大轨迹": _ScriptedTurn.huge_trace,
    "long turn|长任务": _ScriptedTurn.long_turn,
    "failed turn|轮次失败": _ScriptedTurn.failed_turn,
    r"\bevict|驱逐": _ScriptedTurn.eviction,
    "rebuilt trace|重建轨迹": _ScriptedTurn.rebuilt_trace,
}
_SCENARIOS = {
    "failing tool|工具失败": scenarios.FAILING_TOOL,
    "build log|编译日志": scenarios.BUILD_LOG,
    r"\A\s*(help|帮助)\s*\Z": scenarios.HELP,
    r"\bus?art|串口": scenarios.UART,
    r"pods\b|\bhwpod|设备": scenarios.PODS,
}


async def play(turn: RunningTurn) -> None:
    scripted_turn = _ScriptedTurn(turn)
    if verbatim := _VERBATIM.match(turn.message):
        return await scripted_turn.play_scenario(Scenario((), BilingualText(verbatim[1], verbatim[1])))
    for pattern, script in _SCRIPTS.items():
        if _matches(pattern, turn.message):
            return await script(scripted_turn)
    matching = (scenario for pattern, scenario in _SCENARIOS.items() if _matches(pattern, turn.message))
    return await scripted_turn.play_scenario(next(matching, scenarios.BLINK))
