"""Generates a trace of any length, with the irregularities of real traces, such as repeated events."""

from datetime import UTC, datetime, timedelta

START = datetime(2026, 3, 1, 23, 59, 30, tzinfo=UTC)


def _event(number):
    step, phase = divmod(number, 6)
    tool = {"type": "tool_call", "itemId": f"call_{step}", "command": f"/bin/sh -lc 'make -C 板卡/{step}'"}
    output = f"arm-none-eabi-gcc -c unit_{step}.c -o unit_{step}.o\n" * 8
    return [
        {"type": "assistant", "label": "agentrun:assistant:message", "message": f"第 {step} 步：**编译** 🔧"},
        tool | {"label": "item/commandExecution:started"},
        {"type": "output", "label": "agentrun:output:stdout", "message": output},
        tool | {"label": "item/commandExecution:completed", "stdoutSummary": output, "exitCode": step % 2},
        {"type": "backend", "label": "agentrun:backend:thread/status/changed"},
        {"type": "backend", "label": "agentrun:backend:turn/plan/updated", "message": "plan"},
    ][phase]


def long_trace(count, repeats=False):
    numbers = [n - 7 if repeats and n > 7 and n % 5 == 0 else n for n in range(count)]
    common = {"traceId": "trc_long", "status": "running", "source": "agentrun", "terminal": False}
    common |= {"runId": "run_" + "a" * 32, "commandId": "cmd_" + "b" * 32, "jobName": "runner-" + "c" * 12}
    common |= {"runnerId": "runner_1", "attemptId": "attempt_1", "namespace": "lab", "outputTruncated": False}
    events = [
        common | _event(n) | {"seq": seq, "sourceSeq": n + 1, "createdAt": _time(n)}
        for seq, n in enumerate(numbers, 1)
    ]
    ends = {
        "startedAt": _time(0),
        "finishedAt": _time(count),
        "finalResponse": {"text": "## 完成\n\n已烧录。"},
    }
    return {"traceId": "trc_long", "status": "completed", "eventCount": count, "events": events, **ends}


def _time(number):
    return (START + timedelta(milliseconds=333 * number)).isoformat(timespec="milliseconds")[:-6] + "Z"
