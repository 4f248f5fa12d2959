import re

from edge.devapi.agents.build_log import diagnostic
from tests.devapi.api_client import CHAT

# What GCC 12.2 printed for this source line.
RECORDED = (
    "\x1b[01m\x1b[Kadc.c:\x1b[m\x1b[K In function ‘\x1b[01m\x1b[Kadc_read\x1b[m\x1b[K’:\n"
    "\x1b[01m\x1b[Kadc.c:6:5:\x1b[m\x1b[K \x1b[01;31m\x1b[Kerror: \x1b[m\x1b[Kimplicit declaration of "
    "function ‘\x1b[01m\x1b[Kdma_start\x1b[m\x1b[K’ [\x1b[01;31m\x1b[K\x1b]8;;https://gcc.gnu.org/onlinedocs"
    "/gcc/Warning-Options.html#index-Wimplicit-function-declaration\a-Werror=implicit-function-declaration"
    "\x1b]8;;\a\x1b[m\x1b[K]\n"
    "    6 |     \x1b[01;31m\x1b[Kdma_start\x1b[m\x1b[K(ch, 64);\n"
    "      |     \x1b[01;31m\x1b[K^~~~~~~~~\x1b[m\x1b[K"
)


def test_a_diagnostic_has_gccs_bytes():
    written = diagnostic(
        "adc.c",
        "adc_read",
        6,
        "    dma_start(ch, 64);",
        name="dma_start",
        problem="implicit declaration of function",
        option="implicit-function-declaration",
        error=True,
    )
    assert written == RECORDED


async def test_the_build_log_is_long_and_its_first_error_is_far_from_both_ends(me, session):
    trace = await me.trace((await me.turn(session, "build log"))["traceId"])
    log = next(event["stdoutSummary"] for event in trace["events"] if event.get("exitCode"))
    before, _, after = re.sub("\x1b\\[[0-9;]*[mK]", "", log).partition(" error: ")
    assert min(len(before), len(after)) > 15_000
    assert before.count(" warning: ") == after.count(" warning: ") == 12


async def test_a_pasted_log_is_not_repeated_as_markdown(me, session):
    trace_id = await me.send(session, "long turn")
    await me.post(f"{CHAT}/steer", traceId=trace_id, message=RECORDED)
    trace = await me.until(trace_id, "Noted")
    assert not any("dma_start" in e["message"] for e in trace["events"] if e["type"] == "assistant")
