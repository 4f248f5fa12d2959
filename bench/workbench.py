"""The workbench under a 6,000-event, 5 MB trace that changes every second, in Chromium through the real edge.

Typing: from a key press, as the browser process stamps it, to the end of the frame that shows it. The same keys
are first typed into an idle page, which gives the ratio.
News: from an event's `createdAt` to the frame in which its row appears, on a link throttled to 5 Mbit/s.
"""

import json
import random
import statistics
import sys
import tempfile
import time
from datetime import datetime
from urllib.request import Request, urlopen

from playwright.sync_api import expect

from frontend_build.browser import launch_chromium
from tests.browser.tab import CHROMIUM_ARGS, Tab, origin_of
from tests.rig import Demo

KEYS = 300
NEWS_SECONDS = 30
KEY_TARGET_MS = 50
NEWS_TARGET_MS = 2000
LINK = {"offline": False, "latency": 40, "downloadThroughput": 5e6 / 8, "uploadThroughput": 5e6 / 8}

# A message posted from an animation frame is handled once that frame has been painted.
PROBES = """() => {
  const afterPaint = (run) => requestAnimationFrame(() => {
    const { port1, port2 } = new MessageChannel();
    port1.onmessage = run;
    port2.postMessage(null);
  });
  window.keyDelays = [];
  addEventListener("keydown", ({ timeStamp }) => afterPaint(() => keyDelays.push(performance.now() - timeStamp)));
  window.shownAt = {};
  new MutationObserver((changes) => {
    for (const node of changes.flatMap((change) => [...change.addedNodes])) {
      const beat = /^Heartbeat \\d+$/.exec(node.textContent);
      if (beat) afterPaint(() => (shownAt[beat[0]] ??= Date.now()));
    }
  }).observe(document.body, { childList: true, subtree: true });
}"""


def typing_delays(tab: Tab) -> list[float]:
    pauses = random.Random(4)
    tab.input.fill("")
    tab.page.evaluate("keyDelays.length = 0")
    for index in range(KEYS):
        tab.page.keyboard.press("abcdefg "[index % 8])
        time.sleep(pauses.uniform(0.04, 0.12))
    tab.page.wait_for_timeout(500)
    return tab.page.evaluate("keyDelays")


def fetch_trace(demo: Demo, trace_id: str, encoding: str = "identity") -> bytes:
    headers = {"X-Api-Key": demo.users[1].api_key, "Accept-Encoding": encoding}
    with urlopen(Request(f"{demo.url}/v1/agent/chat/trace/{trace_id}", headers=headers)) as answer:
        return answer.read()


def news_delays(tab: Tab, demo: Demo, trace_id: str) -> list[float]:
    devtools = tab.page.context.new_cdp_session(tab.page)
    devtools.send("Network.enable")
    devtools.send("Network.emulateNetworkConditions", LINK)
    began = time.time()
    tab.page.wait_for_timeout((NEWS_SECONDS + 5) * 1000)
    shown = tab.page.evaluate("shownAt")
    created = {}
    for event in json.loads(fetch_trace(demo, trace_id))["events"]:
        if event["message"].startswith("Heartbeat"):
            created.setdefault(event["message"], datetime.fromisoformat(event["createdAt"]).timestamp())
    # An event that never showed counts as infinitely late.
    during = {name: at for name, at in created.items() if began <= at <= began + NEWS_SECONDS}
    return [shown.get(name, float("inf")) - at * 1000 for name, at in during.items()]


def report(name: str, delays: list[float], target: float | None = None) -> bool:
    cuts = statistics.quantiles(delays, n=100, method="inclusive")
    over = sum(delay >= target for delay in delays) if target else 0
    verdict = f"  {over} at or over {target} ms: {'missed' if over else 'met'}" if target else ""
    print(
        f"{name:<20} n={len(delays):<4} median {cuts[49]:6.1f}  p95 {cuts[94]:6.1f}  p99 {cuts[98]:6.1f}"
        f"  max {max(delays):6.1f} ms{verdict}"
    )
    return not over


def main() -> int:
    with tempfile.TemporaryDirectory() as data, Demo(data) as demo, launch_chromium(CHROMIUM_ARGS) as browser:
        tab = Tab(browser.new_context(viewport={"width": 1440, "height": 900}), origin_of(demo))
        tab.open()
        tab.sign_in(demo.users[1])
        tab.new_session()
        tab.page.evaluate(PROBES)
        idle = typing_delays(tab)

        trace_id = tab.start("huge trace")
        expect(tab.turn).to_contain_text("Heartbeat 2")
        body, packed = fetch_trace(demo, trace_id), fetch_trace(demo, trace_id, "gzip")
        events = len(json.loads(body)["events"])
        print(f"trace: {events} events, {len(body) / 1e6:.1f} MB, {len(packed) / 1e3:.0f} kB gzipped")

        tab.requests.clear()
        began = time.monotonic()
        loaded = typing_delays(tab)
        fetches = sum("/trace/" in request.url for request in tab.requests)
        print(f"fetched {fetches} times in {time.monotonic() - began:.0f} s of typing")
        report("key, idle page", idle)
        met = report("key, huge trace", loaded, KEY_TARGET_MS)
        print(f"{'':<20} {statistics.median(loaded) / statistics.median(idle):.2f} times the idle median")
        met &= report("new event, 5 Mbit/s", news_delays(tab, demo, trace_id), NEWS_TARGET_MS)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
