"""Any bytes as an access log, through `replay --policy` and `policy draft`.

Only `CaptureError` is raised. The report counts each line once, its JSON and JUnit forms parse, and its text
has no control character. A draft loads.
"""

import json
from xml.etree import ElementTree

from bench.fuzz.inputs import saved
from bench.fuzz.policies import POLICY, check_draft
from bench.fuzz.targets import log_files
from edge.policies.review.draft.collect import Collector, Observation
from edge.traffic.formats.source import Source
from edge.traffic.replay.log import TrafficLog
from edge.traffic.replay.offline_log import replay_log
from edge.traffic.replay.render import as_json, as_junit, as_text
from edge.traffic.replay.traffic import Traffic

SEEDS = [*log_files.SEEDS, *(seed.replace(b"%2F", b"/") for seed in log_files.SEEDS if seed.isascii())]
WORDS = [*log_files.WORDS, "lab", "admin", "secret"]


def check(data: bytes) -> bool:
    if (lines := log_files.parse(data)) is None:
        return False
    report = replay_log(TrafficLog(Source(saved(data)), None), POLICY, "user", None)
    assert json.loads(as_json(report).encode())["entries"] == len(lines), as_json(report)
    ElementTree.fromstring(as_junit(report).encode())
    assert as_text(report).replace("\n", "").isprintable(), ascii(as_text(report))
    collector = Collector()
    collector.add_requests(
        Observation(
            seen.method,
            seen.target,
            seen.status,
            None if seen.login == "none" else seen.roles,
            seen.size,
            seen.facts,
        )
        for seen in Traffic(TrafficLog(Source(saved(data)), None)).requests()
    )
    check_draft(collector)
    return True
