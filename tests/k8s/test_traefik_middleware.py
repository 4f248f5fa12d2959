"""The real Traefik reads the example's Middleware from a real API server, and the table holds behind it."""

import json
import re

import pytest
import yaml

from tests.authz.proxies import Authz, running
from tests.authz.table import table_flags, wrong_rows
from tests.examples.rig import EXAMPLES
from tests.rig import free_port

# Traefik waits until it can list each of these.
KINDS = (
    *("IngressRoute", "IngressRouteTCP", "IngressRouteUDP", "Middleware", "MiddlewareTCP"),
    *("ServersTransport", "ServersTransportTCP", "TLSOption", "TLSStore", "TraefikService"),
)


def example(name):
    return yaml.safe_load((EXAMPLES / "traefik" / name).read_text())


def definition(kind):
    """With no schema, unlike the real one. Traefik itself reads the fields."""
    plural = f"{kind.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    version = {"name": "v1alpha1", "served": True, "storage": True, "schema": schema}
    names = {"kind": kind, "plural": plural}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.traefik.io"},
        "spec": {"group": "traefik.io", "scope": "Namespaced", "names": names, "versions": [version]},
    }


def test_the_middlewares_are_those_of_the_file_example():
    in_cluster = {each["metadata"]["name"]: each["spec"] for each in example("middleware.yaml")["items"]}
    in_file = example("site.yaml")["http"]["middlewares"]
    for middleware in (*in_cluster.values(), *in_file.values()):
        del middleware["forwardAuth"]["address"]
    assert in_cluster == in_file


@pytest.mark.system
async def test_the_table_holds_behind_the_middleware(kubectl, backend, tmp_path):
    def apply(*objects):
        done = kubectl("apply", "-n", "hwlab-v02", "-f", "-", stdin=yaml.dump_all(objects))
        assert done.returncode == 0, done.stderr

    apply(*map(definition, KINDS))
    assert kubectl("wait", "--for=condition=Established", "crd", "--all").returncode == 0
    with Authz("traefik", backend.url, *table_flags(tmp_path)) as authz:
        # As text, so that kubectl itself reads the anchors.
        text = re.sub(
            r"address: \S+", f"address: {authz.url}", (EXAMPLES / "traefik/middleware.yaml").read_text()
        )
        assert kubectl("apply", "-f", "-", stdin=text).returncode == 0
        services = [{"name": "application", "port": backend.port}]
        routes = [
            {"kind": "Rule", "match": each["rule"], "middlewares": [{"name": each["middlewares"][0]}]}
            | {"services": services}
            for each in example("site.yaml")["http"]["routers"].values()
        ]
        named = {"metadata": {"name": "application"}}
        service = {"type": "ExternalName", "externalName": "localhost"}
        apply(
            {"apiVersion": "traefik.io/v1alpha1", "kind": "IngressRoute", "spec": {"routes": routes}} | named,
            {"apiVersion": "v1", "kind": "Service", "spec": service} | named,
        )
        static, port = example("traefik.yaml"), free_port()
        static["entryPoints"]["web"]["address"] = f"127.0.0.1:{port}"
        cluster = {
            "endpoint": kubectl.server,
            "token": kubectl.token,
            "certAuthFilePath": str(kubectl.authority),
        }
        static["providers"] = {"kubernetesCRD": cluster | {"allowExternalNameServices": True}}
        (tmp_path / "traefik.json").write_text(json.dumps(static))
        with running(["traefik", "--configFile=traefik.json"], tmp_path, port):
            assert await wrong_rows(port, backend) == {}
