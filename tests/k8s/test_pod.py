"""The edge, started as the Deployment starts it.

No kubelet can run in a test, so bubblewrap imitates the Pod: its user, a read-only root file system, the
ConfigMap's volume, and a network namespace with only loopback. No argument, variable, port or path is
replaced.
"""

import json
import re
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from tests.k8s.inside_pod import POD_ADDRESS, RUNNER_ADDRESS
from tests.k8s.manifests import (
    EDGE_NAME,
    ROOT,
    build,
    container,
    container_port,
    environment,
    pod,
    service_target,
    tunnel_target,
)

pytestmark = pytest.mark.system


def sandbox(folder):
    spec, edge = pod(EDGE_NAME)["spec"], container(EDGE_NAME)
    assert edge["securityContext"]["readOnlyRootFilesystem"] and not spec["enableServiceLinks"]
    user = spec["securityContext"]
    addresses = " && ".join(f"ip address add {each} dev lo" for each in (POD_ADDRESS, RUNNER_ADDRESS))
    network = f'ip link set lo up && {addresses} && exec "$@"'
    command = ["unshare", "--map-root-user", "--net", "sh", "-c", network, "sh"]
    command += ["bwrap", "--unshare-user", "--unshare-pid", "--die-with-parent"]
    command += ["--uid", user["runAsUser"], "--gid", user["runAsGroup"], "--cap-drop", "ALL"]
    for path in Path("/").iterdir():
        if path.name not in ("dev", "etc", "proc", "sys"):
            command += ["--ro-bind-try", path, path]
    (hosts := folder / "hosts").write_text(
        f"127.0.0.1 {urlsplit(environment()['HWLAB_EDGE_UPSTREAM']).hostname}\n"
    )
    command += ["--ro-bind", hosts, "/etc/hosts", "--proc", "/proc", "--dev", "/dev"]
    for mount in edge["volumeMounts"]:
        (volume,) = [each for each in spec["volumes"] if each["name"] == mount["name"]]
        (files := folder / mount["name"]).mkdir()
        for name, text in build()["ConfigMap", volume["configMap"]["name"]]["data"].items():
            (files / name).write_text(text, "utf-8")
        command += ["--ro-bind", files, mount["mountPath"]]
    return [*map(str, command), "--remount-ro", "/", "--chdir", str(ROOT)]


def test_the_edge_starts_passes_its_probes_serves_the_tunnel_and_runners_and_stops(tmp_path):
    edge, image = container(EDGE_NAME), (ROOT / "Containerfile").read_text()
    entrypoint = json.loads(re.search(r"(?m)^ENTRYPOINT (.*)", image)[1])
    revision = re.search(r"(\w+)=\$\{REVISION\}", image.partition("\nENV PATH")[2])[1]
    probes = [edge[name]["httpGet"] for name in ("startupProbe", "readinessProbe", "livenessProbe")]
    plan = {
        "command": edge.get("command", entrypoint) + edge["args"],
        "environment": environment() | {revision: "abc123", "PATH": str(Path(sys.executable).parent)},
        "probes": [[container_port(probe["port"]), probe["path"]] for probe in probes],
        "port": tunnel_target(),
        "runnerPort": service_target(EDGE_NAME),
        "metricsPort": int(pod(EDGE_NAME)["metadata"]["annotations"]["prometheus.io/port"]),
    }
    command = [*sandbox(tmp_path), sys.executable, "-m", "tests.k8s.inside_pod", json.dumps(plan)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=150)
    assert done.returncode == 0, done.stderr
    seen = json.loads(done.stdout)

    assert seen["probes"] == [200, 200, 200]
    assert (seen["health"]["revision"], seen["health"]["environment"]) == ("abc123", "hwlab-v02")
    assert "hwlab_edge_info" in seen["metrics"]
    assert seen["page"] == 200
    public = urlsplit(environment()["HWLAB_EDGE_PUBLIC_ORIGIN"]).netloc
    assert (seen["forwarded"]["X-Forwarded-For"], seen["forwarded"]["X-Forwarded-Host"]) == (
        "203.0.113.7",
        public,
    )
    assert seen["runner"] == {"withProxyHeader": 400, "forwardedFor": [RUNNER_ADDRESS]}
    assert seen["doctor"].endswith("No hop is broken. Warnings: 0.\n")
    assert seen["exit"] == 0
