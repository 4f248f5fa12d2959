"""A real Kubernetes API server, with no nodes."""

import secrets
import subprocess
from contextlib import ExitStack

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.rig import free_port, wait_for


@pytest.fixture(scope="module")
def kubectl(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    token, port = secrets.token_hex(), free_port()
    store, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    (folder / "tokens.csv").write_text(f"{token},admin,1,system:masters\n")
    (folder / "kubeconfig").touch()
    key = rsa.generate_private_key(65537, 2048).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    (folder / "accounts.key").write_bytes(key)
    etcd = f"""etcd --data-dir=etcd --unsafe-no-fsync --listen-client-urls={store}
        --advertise-client-urls={store} --listen-peer-urls={peer}"""
    apiserver = f"""kube-apiserver --etcd-servers={store} --secure-port={port} --cert-dir=certs
        --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --endpoint-reconciler-type=none
        --token-auth-file=tokens.csv --authorization-mode=RBAC --service-cluster-ip-range=10.96.0.0/24
        --service-account-issuer=https://127.0.0.1:{port} --service-account-key-file=accounts.key
        --service-account-signing-key-file=accounts.key"""
    client = f"""kubectl --kubeconfig=kubeconfig --cache-dir=cache --server=https://127.0.0.1:{port}
        --token={token} --certificate-authority=certs/apiserver.crt --warnings-as-errors"""

    def run(*arguments, stdin=None):
        command = [*client.split(), *arguments]
        return subprocess.run(command, cwd=folder, input=stdin, capture_output=True, text=True)

    with ExitStack() as stack:
        log = stack.enter_context((folder / "log").open("wb"))
        for command in (etcd, apiserver):
            process = stack.enter_context(
                subprocess.Popen(command.split(), cwd=folder, stdout=log, stderr=log)
            )
            stack.callback(process.kill)
        wait_for(lambda: run("get", "--raw=/readyz").returncode == 0, 120)
        for namespace in ("hwlab-v02", "base"):
            labels = [f"pod-security.kubernetes.io/{mode}=restricted" for mode in ("enforce", "warn")]
            assert run("create", "namespace", namespace).returncode == 0
            assert run("label", "namespace", namespace, *labels).returncode == 0
        run.server, run.token, run.authority = (
            f"https://127.0.0.1:{port}",
            token,
            folder / "certs/apiserver.crt",
        )
        yield run
