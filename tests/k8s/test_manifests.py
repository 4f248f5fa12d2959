"""A real Kubernetes API server accepts the manifests, and the manifests agree with each other."""

import json
import re
import shlex
import shutil
from urllib.parse import urlsplit

import pytest
import yaml

from edge.policies import SHIPPED_POLICY
from edge.server import Settings
from tests.k8s.manifests import (
    EDGE_NAME,
    FRPC_NAME,
    OVERLAY,
    ROOT,
    build,
    container,
    environment,
    frpc_config,
    pod,
    service_target,
    tunnel_target,
)

pytestmark = pytest.mark.system

POLICY_MAP = "ConfigMap", "hwlab-cloud-web-policy"


@pytest.mark.parametrize("folder,namespace", [(OVERLAY, "hwlab-v02"), (ROOT / "k8s/base", "base")])
def test_the_api_server_accepts_the_manifests_with_no_warning(kubectl, folder, namespace):
    done = kubectl("apply", "-n", namespace, "-k", folder)
    assert (done.returncode, done.stderr) == (0, "")
    assert len(done.stdout.splitlines()) == len(build(folder))


def test_the_documented_upgrade_keeps_the_old_tunnels_service_until_frpc_has_moved(kubectl):
    page = (ROOT / "docs/operations.md").read_text("utf-8").partition("### Upgrade to the direct port")[2]
    commands = re.search(r"(?s)```shell\n(.*?)```", page)[1].replace("k8s/", f"{ROOT}/k8s/").splitlines()
    first, *waits, last = [shlex.split(line, comments=True)[1:] for line in commands]
    assert {wait[-1] for wait in waits} == {f"deployment/{EDGE_NAME}", f"deployment/{FRPC_NAME}"}

    def targets():
        services = json.loads(kubectl("get", "-n", "hwlab-v02", "services", "-o", "json").stdout)["items"]
        return {each["metadata"]["name"]: each["spec"]["ports"][0]["targetPort"] for each in services}

    assert kubectl("delete", "--ignore-not-found", "-k", OVERLAY).returncode == 0
    labels = pod(EDGE_NAME)["metadata"]["labels"]
    old = {
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {"name": EDGE_NAME, "labels": labels},
        "spec": {"selector": labels, "ports": [{"name": "http", "port": 8080, "targetPort": "http"}]},
    }
    assert kubectl("apply", "-n", "hwlab-v02", "-f", "-", stdin=json.dumps(old)).returncode == 0
    assert len(kubectl(*first).stdout.splitlines()) == len(build()) - 1
    assert targets() == {EDGE_NAME: "http", f"{EDGE_NAME}-tunnel": "http"}
    assert kubectl(*last).returncode == 0
    assert targets() == {EDGE_NAME: "direct", f"{EDGE_NAME}-tunnel": "http"}


def test_a_pod_security_violation_fails_the_apply(kubectl):
    text = yaml.dump(build()["Deployment", EDGE_NAME]).replace("runAsNonRoot: true", "runAsNonRoot: false")
    done = kubectl("apply", "--dry-run=server", "-f", "-", stdin=text)
    assert done.returncode == 1
    assert "would violate PodSecurity" in done.stderr


def test_the_config_map_holds_the_shipped_policy_and_an_edit_restarts_no_pod(tmp_path):
    assert build()[POLICY_MAP]["data"] == {"policy.yaml": SHIPPED_POLICY.read_text("utf-8")}
    for folder in ("k8s", "edge/policies"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    with (tmp_path / SHIPPED_POLICY.relative_to(ROOT)).open("a") as policy:
        policy.write("# edited\n")
    edited = build(tmp_path / OVERLAY.relative_to(ROOT))
    assert [key for key in edited if edited[key] != build().get(key)] == [POLICY_MAP]
    assert not any("subPath" in mount for mount in container(EDGE_NAME)["volumeMounts"])


def test_every_selector_selects_its_own_pods():
    for (kind, name), item in build().items():
        if selector := item.get("spec", {}).get("selector") or item.get("spec", {}).get("podSelector"):
            wanted = selector.get("matchLabels", selector).items()
            chosen = [
                each for each in (EDGE_NAME, FRPC_NAME) if wanted <= pod(each)["metadata"]["labels"].items()
            ]
            assert chosen == [name.removesuffix("-tunnel")], kind


def test_a_pod_has_time_to_leave_the_service_and_then_to_drain():
    sleep = container(EDGE_NAME)["lifecycle"]["preStop"]["sleep"]["seconds"]
    grace = Settings.model_fields["grace"].default
    assert grace < sleep + grace < pod(EDGE_NAME)["spec"]["terminationGracePeriodSeconds"]


def test_the_edge_has_egress_only_to_cloud_api_and_dns():
    rules = build()["NetworkPolicy", EDGE_NAME]["spec"]
    assert rules["policyTypes"] == ["Ingress", "Egress"]
    assert all(rule["to"] for rule in rules["egress"])
    upstream = urlsplit(environment()["HWLAB_EDGE_UPSTREAM"])
    assert [{port["port"] for port in rule["ports"]} for rule in rules["egress"]] == [{upstream.port}, {53}]


def admitted_to(port):
    rules = build()["NetworkPolicy", EDGE_NAME]["spec"]["ingress"]
    # Allow only plain port numbers: the comparison below would miss a named port or a port range.
    assert all(each == {"port": int(each["port"])} for rule in rules for each in rule["ports"])
    assert all(rule["from"] and rule["ports"] for rule in rules)
    return [peer for rule in rules if {"port": port} in rule["ports"] for peer in rule["from"]]


def test_only_frpc_reaches_the_port_that_trusts_a_proxy_header():
    assert admitted_to(tunnel_target()) == [
        {"podSelector": {"matchLabels": pod(FRPC_NAME)["metadata"]["labels"]}}
    ]
    to_edge = build()["NetworkPolicy", FRPC_NAME]["spec"]["egress"][0]
    assert to_edge["ports"] == [{"port": tunnel_target()}]


def test_runners_reach_the_service_in_their_url():
    assert [port["port"] for port in build()["Service", EDGE_NAME]["spec"]["ports"]] == [8080]
    (peer,) = admitted_to(service_target(EDGE_NAME))
    assert peer["namespaceSelector"]["matchExpressions"] == [
        {"key": "kubernetes.io/metadata.name", "operator": "In", "values": ["agentrun-v01", "agentrun-v02"]}
    ]


def test_frpc_publishes_the_service_at_the_public_origin_with_a_token_from_a_secret():
    volumes = {volume["name"]: volume for volume in pod(FRPC_NAME)["spec"]["volumes"]}
    mounts = {mount["name"]: mount["mountPath"] for mount in container(FRPC_NAME)["volumeMounts"]}
    config = frpc_config()
    (proxy,) = config["proxies"]
    (port,) = build()["Service", proxy["localIP"]]["spec"]["ports"]
    assert (proxy["localPort"], proxy["remotePort"]) == (port["port"], 19666)
    assert urlsplit(environment()["HWLAB_EDGE_PUBLIC_ORIGIN"]).port == proxy["remotePort"]
    assert proxy["transport"]["proxyProtocolVersion"] == "v2"
    (item,) = volumes["token"]["secret"]["items"]
    assert config["auth"]["tokenSource"]["file"]["path"] == f"{mounts['token']}/{item['path']}"
    assert "token" not in config["auth"]
