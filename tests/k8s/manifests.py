"""The manifests as kustomize builds them."""

import subprocess
import tomllib
from functools import cache
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]
OVERLAY = ROOT / "k8s/overlays/hwlab-v02"
EDGE_NAME, FRPC_NAME = "hwlab-cloud-web", "hwlab-cloud-web-frpc"


@cache
def build(folder=OVERLAY):
    """Run `kustomize build`, and return the objects by (kind, name)."""
    text = subprocess.run(["kustomize", "build", folder], capture_output=True, check=True).stdout
    return {(each["kind"], each["metadata"]["name"]): each for each in yaml.safe_load_all(text)}


def pod(name):
    return build()["Deployment", name]["spec"]["template"]


def container(name):
    (only,) = pod(name)["spec"]["containers"]
    return only


def container_port(name):
    return next(port["containerPort"] for port in container(EDGE_NAME)["ports"] if port["name"] == name)


def service_target(name):
    """The number of the container port that the Service `name` targets."""
    (port,) = build()["Service", name]["spec"]["ports"]
    return container_port(port["targetPort"])


def frpc_config():
    (volume,) = [each for each in pod(FRPC_NAME)["spec"]["volumes"] if each["name"] == "config"]
    return tomllib.loads(build()["ConfigMap", volume["configMap"]["name"]]["data"]["frpc.toml"])


def tunnel_target():
    (proxy,) = frpc_config()["proxies"]
    return service_target(proxy["localIP"])


def environment():
    """What the ConfigMaps put in the edge's environment."""
    names = [
        each["configMapRef"]["name"] for each in container(EDGE_NAME)["envFrom"] if "configMapRef" in each
    ]
    return {key: value for name in names for key, value in build()["ConfigMap", name]["data"].items()}
