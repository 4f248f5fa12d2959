"""The real Traefik reads the example's Middleware from a real API server, and the table holds behind it."""

import json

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


def test_the_middleware_is_that_of_the_file_example():
    in_cluster = example("middleware.yaml")["spec"]["forwardAuth"]
    in_file = example("site.yaml")["http"]["middlewares"]["hwlab-edge"]["forwardAuth"]
    assert in_cluster | {"address": ""} == in_file | {"address": ""}


@pytest.mark.system
async def test_the_table_holds_behind_the_middleware(kubectl, backend, tmp_path):
    def apply(*objects):
        done = kubectl("apply", "-n", "hwlab-v02", "-f", "-", stdin=yaml.dump_all(objects))
        assert done.returncode == 0, done.stderr

    apply(*map(definition, KINDS))
    assert kubectl("wait", "--for=condition=Established", "crd", "--all").returncode == 0
    with Authz("traefik", backend.url, *table_flags(tmp_path)) as authz:
        middleware = example("middleware.yaml")
        middleware["spec"]["forwardAuth"]["address"] = authz.url
        rule = {"match": "PathPrefix(`/`)", "kind": "Rule", "middlewares": [{"name": "hwlab-edge"}]}
        rule["services"] = [{"name": "application", "port": backend.port}]
        named = {"metadata": {"name": "application"}}
        service = {"type": "ExternalName", "externalName": "localhost"}
        apply(
            middleware,
            {"apiVersion": "traefik.io/v1alpha1", "kind": "IngressRoute", "spec": {"routes": [rule]}} | named,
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
