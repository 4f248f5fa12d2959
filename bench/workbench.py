"""The workbench's latency while it shows a 6,000-event, 5 MB trace that changes every second.

It runs in Chromium, through the edge, and measures two delays.

Typing: from a key press until its frame is on screen, by the browser's Event Timing API, in steps of 8 ms.
A third as many keys are first typed into an idle page, as a baseline.

New events: from an event's `createdAt` to the frame in which its row appears, on a link of 5 Mbit/s.
"""

import argparse
import json
import random
import statistics
import sys
import tempfile
import time
from datetime import datetime
from pathlib import Path
from urllib.request import Request, urlopen

from playwright.sync_api import Browser, expect

from bench.trace_backend import CASES, Case, trace_backend
from frontend_build.browser import launch_chromium
from tests.browser.tab import CHROMIUM_ARGS, Tab, origin_of
from tests.rig import Serve

KEY_TARGET_MS = 50
# Event Timing reports nothing under 16 ms, so a faster key press counts as the next lower step, 8 ms.
UNREPORTED_KEY_MS = 8.0
EVENT_TARGET_MS = 2000
LINK = {"offline": False, "latency": 40, "downloadThroughput": 5e6 / 8, "uploadThroughput": 5e6 / 8}

# A message posted from an animation frame is handled once that frame has been painted.
PROBES = """() => {
  const afterPaint = (run) => requestAnimationFrame(() => {
    const { port1, port2 } = new MessageChannel();
    port1.onmessage = run;
    port2.postMessage(null);
  });
  window.keyDelays = new Map();
  new PerformanceObserver((entries) => {
    for (const { name, interactionId: key, duration } of entries.getEntries()) {
      if (key && name.startsWith("key")) keyDelays.set(key, Math.max(duration, keyDelays.get(key) ?? 0));
    }
  }).observe({ type: "event", durationThreshold: 16 });
  window.shownAt = {};
  new MutationObserver((changes) => {
    for (const node of changes.flatMap((change) => [...change.addedNodes])) {
      const beat = /^Heartbeat \\d+$/.exec(node.textContent);
      if (beat) afterPaint(() => (shownAt[beat[0]] ??= Date.now()));
    }
  }).observe(document.body, { childList: true, subtree: true });
}"""
# Blocks the page during the next key press. It listens for `input`, not `keydown`: `fill("")` presses Delete
# first, and in an empty composer that key fires no `input` event.
STALL_NEXT_KEY = """(ms) => addEventListener("input", () => {
  const end = performance.now() + ms;
  while (performance.now() < end);
}, { once: true })"""


def typing_delays(tab: Tab, keys: int) -> list[float]:
    pauses = random.Random(4)
    tab.input.fill("")
    tab.page.wait_for_timeout(500)
    tab.page.evaluate("keyDelays.clear()")
    for index in range(keys):
        tab.page.keyboard.press("abcdefg "[index % 8])
        time.sleep(pauses.uniform(0.04, 0.12))
    tab.page.wait_for_timeout(500)
    delays: list[float] = tab.page.evaluate("[...keyDelays.values()]")
    return delays + [UNREPORTED_KEY_MS] * (keys - len(delays))


def check_key_probe(tab: Tab) -> None:
    """Check that a slow key press is reported. If none were, every key would count as fast."""
    tab.page.evaluate(STALL_NEXT_KEY, 2 * KEY_TARGET_MS)
    if max(typing_delays(tab, 1)) < KEY_TARGET_MS:
        sys.exit("The browser did not report a stalled key, so keys cannot be timed in it.")


def download(request: Request, encoding: str = "identity") -> bytes:
    request.add_header("Accept-Encoding", encoding)
    with urlopen(request) as response:
        return bytes(response.read())


def event_delays(tab: Tab, trace: Request, seconds: int) -> list[float]:
    devtools = tab.page.context.new_cdp_session(tab.page)
    devtools.send("Network.enable")
    devtools.send("Network.emulateNetworkConditions", LINK)
    began = time.time()
    tab.page.wait_for_timeout((seconds + 4) * 1000)
    shown = tab.page.evaluate("shownAt")
    created: dict[str, float] = {}
    for event in json.loads(download(trace))["events"]:
        if event["message"].startswith("Heartbeat"):
            created.setdefault(event["message"], datetime.fromisoformat(event["createdAt"]).timestamp())
    # An event that never showed counts as infinitely late.
    during = {name: at for name, at in created.items() if began <= at <= began + seconds}
    return [shown.get(name, float("inf")) - at * 1000 for name, at in during.items()]


def report(name: str, delays: list[float], target: float | None = None) -> bool:
    p = statistics.quantiles(delays, n=100, method="inclusive")
    over = sum(delay >= target for delay in delays) if target else 0
    verdict = f"  {over} at or over {target} ms: {'missed' if over else 'met'}" if target else ""
    print(
        f"  {name:<20} n={len(delays):<4} median {p[49]:6.1f}  p95 {p[94]:6.1f}  p99 {p[98]:6.1f}"
        f"  max {max(delays):6.1f} ms{verdict}"
    )
    return not over


def describe(trace: Request) -> str:
    body, compressed = download(trace), download(trace, "gzip")
    return (
        f"{len(json.loads(body)['events'])} events, {len(body) / 1e6:.1f} MB, "
        f"{len(compressed) / 1e3:.0f} kB gzipped ({len(body) / len(compressed):.1f} to 1)"
    )


def measure(browser: Browser, case: Case, keys: int, seconds: int) -> bool:
    with (
        tempfile.TemporaryDirectory() as data,
        trace_backend(Path(data), case) as (upstream, user),
        Serve(upstream) as edge,
        browser.new_context(viewport={"width": 1440, "height": 900}, locale="en-US") as context,
    ):
        tab = Tab(context, origin_of(edge))
        tab.open()
        tab.sign_in(user)
        tab.new_session()
        tab.page.evaluate(PROBES)
        check_key_probe(tab)
        idle = typing_delays(tab, keys // 3)

        url = f"{edge.url}/v1/agent/chat/trace/{tab.start('huge trace')}"
        trace = Request(url, headers={"X-Api-Key": user.api_key})
        expect(tab.turn).to_contain_text("Heartbeat 2")
        print(f"  {describe(trace)}")

        tab.requests.clear()
        loaded = typing_delays(tab, keys)
        results, traces = (sum(part in r.url for r in tab.requests) for part in ("/result/", "/trace/"))
        print(f"  while typing, the page fetched {results} results and {traces} whole traces")
        report("key, idle page", idle)
        met = report("key, huge trace", loaded, KEY_TARGET_MS)
        print(f"  {'':<20} {statistics.median(loaded) / statistics.median(idle):.2f} times the idle median")
        events = event_delays(tab, trace, seconds)
        # No target applies if each poll fetches the whole trace. That takes over a second on this link,
        # and an event that is created just after one fetch begins has to wait for the next.
        return (
            report("new event, 5 Mbit/s", events, EVENT_TARGET_MS if case.events_in_results else None) and met
        )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--case", choices=CASES, action="append", help="all of them by default")
    parser.add_argument("--keys", type=int, default=300, help="how many keys to type")
    parser.add_argument("--seconds", type=int, default=20, help="how long to watch for new events")
    arguments = parser.parse_args()
    met = True
    with launch_chromium(CHROMIUM_ARGS) as browser:
        for name in arguments.case or CASES:
            print(f"{name}: {CASES[name].description}")
            met &= measure(browser, CASES[name], arguments.keys, arguments.seconds)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
