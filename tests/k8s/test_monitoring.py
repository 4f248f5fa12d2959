"""Check the alert rules, the dashboard and docs/operations.md with promtool and a running edge."""

import json
import re
import subprocess
from unittest.mock import patch

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from edge.cli.serve import serve
from edge.pages.responses import Pages
from edge.server import Settings, start
from tests.k8s.manifests import EDGE_NAME, FRPC_NAME, ROOT
from tests.rig import free_port
from tests.wire import SIGNED_IN, Backend, Client, ask

ALERTS = ROOT / "k8s/monitoring/alerts.yaml"
RULES = {rule["alert"]: rule for rule in yaml.safe_load(ALERTS.read_text())["groups"][0]["rules"]}
DASHBOARD = json.loads((ROOT / "k8s/monitoring/dashboard.json").read_text())
PANEL_QUERIES = [target["expr"] for panel in DASHBOARD["panels"] for target in panel["targets"]]
PAGE = (ROOT / "docs/operations.md").read_text("utf-8")
# Prometheus adds these labels when it scrapes.
TARGET_LABELS = {"namespace", "instance"}
# From kube-state-metrics.
AVAILABLE = 'kube_deployment_status_replicas_available{deployment="%s"}'

# alert: (the labels that it fires with, series under which it fires, series just under the threshold)
# Each series has one sample a minute, and the alert is evaluated at 30 minutes.
CASES = {
    "HwlabEdgeDown": ({}, {"info{}": "1x10 stale"}, {'info{pod="a"}': "1x10 stale", 'info{pod="b"}': "1x30"}),
    "HwlabEdgeOneReplica": (
        {},
        {'info{pod="a"}': "1x30", 'info{pod="b"}': "1x10 stale"},
        {'info{pod="a"}': "1x30", 'info{pod="b"}': "1x20 stale"},
    ),
    "HwlabEdgeBackendFailing": (
        {},
        {
            'requests_total{verdict="forward",status="200"}': "0+94x30",
            'requests_total{verdict="forward",status="502"}': "0+6x30",
        },
        {
            'requests_total{verdict="forward",status="404"}': "0+96x30",
            'requests_total{verdict="forward",status="502"}': "0+4x30",
            'requests_total{verdict="refuse",status="503"}': "0+50x30",
            'requests_total{verdict="forward",status="500",code="internal_error"}': "0+50x30",
        },
    ),
    "HwlabEdgeInternalErrors": (
        {},
        {'requests_total{code="internal_error"}': "_x25 1x5"},
        {'requests_total{code="internal_error"}': "_x5 1x25", 'requests_total{code=""}': "0+9x30"},
    ),
    "HwlabEdgeBackendSlow": (
        {},
        {
            'upstream_seconds_bucket{le="2.5"}': "0+94x30",
            'upstream_seconds_bucket{le="10.0"}': "0+100x30",
            'upstream_seconds_bucket{le="+Inf"}': "0+100x30",
        },
        {
            'upstream_seconds_bucket{le="2.5"}': "0+96x30",
            'upstream_seconds_bucket{le="10.0"}': "0+100x30",
            'upstream_seconds_bucket{le="+Inf"}': "0+100x30",
        },
    ),
    "HwlabEdgeLoginChecksFailing": (
        {},
        {'login_checks_total{result="valid"}': "0+8x30", 'login_checks_total{result="unknown"}': "0+2x30"},
        {'login_checks_total{result="invalid"}': "0+99x30", 'login_checks_total{result="unknown"}': "0+2x30"},
    ),
    "HwlabEdgeLoginChecksSlow": (
        {},
        {
            'login_seconds_bucket{le="1.0"}': "0+94x30",
            'login_seconds_bucket{le="2.5"}': "0+100x30",
            'login_seconds_bucket{le="+Inf"}': "0+100x30",
        },
        {
            'login_seconds_bucket{le="1.0"}': "0+96x30",
            'login_seconds_bucket{le="2.5"}': "0+100x30",
            'login_seconds_bucket{le="+Inf"}': "0+100x30",
        },
    ),
    "HwlabEdgePolicyRejected": (
        {"file": "policy"},
        {
            'policy_last_reload_ok{file="policy",pod="a"}': "1x20 0x10",
            'policy_last_reload_ok{file="policy",pod="b"}': "1x30",
        },
        {'policy_last_reload_ok{file="policy"}': "0x20 1x10"},
    ),
    "HwlabEdgePoliciesDiffer": (
        {},
        {'info{policy="old"}': "1x30", 'info{policy="new"}': "1x30"},
        {'info{policy="old"}': "1x30", 'info{policy="new"}': "_x25 1x5"},
    ),
    "HwlabEdgeNearlyFull": (
        {},
        {"connections{}": "81x30", "max_connections{}": "100x30"},
        {"connections{}": "79x30", "max_connections{}": "100x30"},
    ),
    "HwlabEdgeRateLimiting": (
        {"route": "login"},
        {'requests_total{route="login",code="rate_limited"}': "0+70x30"},
        {
            'requests_total{route="login",code="rate_limited"}': "0+50x30",
            'requests_total{route="login",code="cross_origin"}': "0+70x30",
        },
    ),
    "HwlabEdgeRateStoreDown": ({}, {"rate_store_up{}": "1x20 0x10"}, {"rate_store_up{}": "1x27 0x3"}),
    "HwlabEdgeTunnelDown": (
        {},
        {AVAILABLE % FRPC_NAME: "2x27 0x3", AVAILABLE % EDGE_NAME: "2x30"},
        {AVAILABLE % FRPC_NAME: "1x29 0", AVAILABLE % EDGE_NAME: "0x30"},
    ),
}


def promtool(*arguments):
    done = subprocess.run(["promtool", *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def scenario(alert, series, firing):
    named = {
        re.sub("^(?!kube_)", "hwlab_edge_", name).replace("{", '{namespace="lab",'): values
        for name, values in series.items()
    }
    rule = RULES[alert]
    expected = [
        {"exp_labels": rule["labels"] | each, "exp_annotations": rule["annotations"]} for each in firing
    ]
    return {
        "interval": "1m",
        "input_series": [{"series": name, "values": values} for name, values in named.items()],
        "alert_rule_test": [{"eval_time": "30m", "alertname": alert, "exp_alerts": expected}],
    }


def unit_test(folder, *scenarios):
    (path := folder / "test.yaml").write_text(
        yaml.dump({"rule_files": [str(ALERTS)], "tests": list(scenarios)})
    )
    promtool("test", "rules", path)


@pytest.mark.system
@pytest.mark.parametrize("alert", RULES)
def test_an_alert_fires_past_its_threshold_and_not_before(tmp_path, alert):
    labels, bad, good = CASES[alert]
    unit_test(tmp_path, scenario(alert, bad, [labels | {"namespace": "lab"}]), scenario(alert, good, []))


@pytest.mark.system
def test_an_edge_that_never_reported_is_down(tmp_path):
    unit_test(tmp_path, scenario("HwlabEdgeDown", {}, [{}]))


@pytest.mark.system
def test_promtool_accepts_the_rules_and_the_dashboards_queries(tmp_path):
    queries = [
        query.replace("$__rate_interval", "5m").replace("$namespace", "lab") for query in PANEL_QUERIES
    ]
    rules = [{"record": f"panel:{index}", "expr": query} for index, query in enumerate(queries)]
    (path := tmp_path / "panels.yaml").write_text(yaml.dump({"groups": [{"name": "panels", "rules": rules}]}))
    promtool("check", "rules", "--lint-fatal", ALERTS, path)


@pytest.fixture
async def running(tmp_path, monkeypatch):
    """The samples and access lines of an edge with every feature on, after each kind of traffic."""
    route = "version: 1\nroutes: [{id: r, methods: [GET, POST], path: /v1, access: %s}]"
    (policy := tmp_path / "policy.yaml").write_text(
        route % "authenticated, rate_limit: 1/minute, websocket: true"
    )
    (shadow := tmp_path / "shadow.yaml").write_text(route % "deny")
    features = {"policy": policy, "shadow_policy": shadow, "redis_url": f"redis://127.0.0.1:{free_port()}"}
    monkeypatch.setenv("OTEL_TRACES_EXPORTER", "console")
    lines = []
    async with Backend() as backend:
        settings = Settings(upstream=backend.url, port=0, admin_port=0, **features)
        async with await start(settings, on_access=lines.append) as edge, Client(edge.admin_port) as admin:
            assert [(await ask(edge, "GET", "/v1", SIGNED_IN)).status for _ in range(2)] == [200, 429]
            upgrade = [("Cookie", "hwlab_session=root"), ("Connection", "Upgrade"), ("Upgrade", "websocket")]
            assert (await ask(edge, "GET", "/v1", upgrade)).status == 200
            assert (await ask(edge, "POST", "/v1", [("Origin", "https://other.test")])).status == 403
            backend.reply = b"not HTTP\r\n\r\n"
            assert (await ask(edge, "GET", "/v1", [("Cookie", "hwlab_session=bob")])).status == 502
            with patch.object(Pages, "respond", side_effect=KeyError):
                assert (await ask(edge, "GET", "/")).status == 500
            text = (await admin.ask("GET", "/metrics")).body.decode()
    return [sample for family in text_string_to_metric_families(text) for sample in family.samples], lines


async def test_every_metric_label_and_value_that_a_query_names_exists(running):
    samples, _ = running
    for query in [*PANEL_QUERIES, *(rule["expr"] for rule in RULES.values())]:
        selectors = re.findall(r"\b((?:hwlab|process)_\w+)(?:\{(.*?)\})?", query)
        assert selectors or AVAILABLE % FRPC_NAME in query, query
        labels = set(TARGET_LABELS)
        for name, matchers in selectors:
            found = [sample.labels for sample in samples if sample.name == name]
            for label, operator, value in re.findall(r'(\w+)(=~|!=|=)"(.*?)"', matchers):
                if label not in TARGET_LABELS:
                    found = [
                        each for each in found if bool(re.fullmatch(value, each[label])) != (operator == "!=")
                    ]
            assert found, f"{name}{{{matchers}}}"
            labels |= set(found[0])
        assert set(re.findall(r"\w+", " ".join(re.findall(r"by \((.*?)\)", query)))) <= labels, query


def first_column(heading):
    section = PAGE.partition(f"## {heading}\n")[2].partition("\n## ")[0]
    cells = re.findall(r"(?m)^\| (.*?) \|", section)
    return {name for cell in cells for name in re.findall(r"`([\w-]+)", cell)}


async def test_the_operations_page_lists_every_flag_field_metric_and_alert(running):
    samples, lines = running
    ours = [sample.name for sample in samples if sample.name.startswith("hwlab_edge_")]
    metrics = {re.sub(r"^hwlab_edge_|_(bucket|count|sum)$", "", name) for name in ours}
    assert first_column("Metrics") == metrics
    assert first_column("The access line") == {field for line in lines for field in line}
    assert first_column("Alerts") == set(RULES)
    assert first_column("Settings") == {option.opts[0] for option in serve.params}
