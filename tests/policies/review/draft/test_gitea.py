"""Drafts from the real Gitea: from its OpenAPI document, and from a log that nginx wrote in front of it."""

import socket
import subprocess
from base64 import b64encode
from contextlib import suppress

import pytest

from edge.policies import Verdict, decide, match, parse_policy
from tests.examples.rig import Example, free_ports, request
from tests.rig import EDGE, wait_for

pytestmark = pytest.mark.system

NGINX = """
daemon off; master_process off; pid {folder}/pid; events {{}}
http {{
    access_log {folder}/access.log combined;
    client_body_temp_path {folder}/1; proxy_temp_path {folder}/2; fastcgi_temp_path {folder}/3;
    uwsgi_temp_path {folder}/4; scgi_temp_path {folder}/5;
    server {{ listen 127.0.0.1:{port}; location / {{ proxy_pass http://127.0.0.1:{gitea}; }} }}
}}
"""
OWNERS = ["acme", "bolt", "cobalt", "delta", "ember", "fjord", "garnet", "harbor", "indigo"]
REPOSITORIES = ["uart", "bootloader", "motor", "radio", "sensor", "display", "power", "bridge", "logger"]
ASSETS = ["js/index.js", "css/index.css", "img/logo.svg", "img/favicon.png"]
SCANNER = [
    *("GET /.env", "GET /.git/config", "GET /wp-login.php", "POST /xmlrpc.php", "GET /actuator/health"),
    *("GET /api/v1/admin/users", "DELETE /api/v1/version", "GET /cgi-bin/../../etc/passwd", "PROPFIND /"),
]


@pytest.fixture(scope="module")
def gitea():
    with Example("gitea", "gitea") as example:
        yield example


def run(*arguments):
    done = subprocess.run([EDGE, *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def draft(folder, *arguments):
    (file := folder / "draft.yaml").write_text(text := run("policy", "draft", *arguments), "utf-8")
    run("policy", "check", "--strict", file)
    return file, parse_policy(text, file.name)


def forwards(policy, line, who="user"):
    return decide(match(policy, *line.split(" ")), who).verdict is Verdict.FORWARD


@pytest.fixture(scope="module")
def document(gitea, tmp_path_factory):
    file = tmp_path_factory.mktemp("document") / "swagger.json"
    file.write_text(request(gitea.app_port, "GET", "/swagger.v1.json").text, "utf-8")
    return file


def test_the_document_gives_a_short_policy_with_no_drift(document, tmp_path):
    file, policy = draft(tmp_path, document)
    run("policy", "drift", file, document)
    assert 60 <= len(policy.routes) <= 120
    assert {route.access for route in policy.routes} == {"authenticated"}
    for unlisted in (
        "GET /api/v1/new",
        "POST /api/v1/admin/new",
        "DELETE /api/v1/user",
        "PUT /api/v1/version",
    ):
        assert not forwards(policy, unlisted), unlisted


def test_an_exact_draft_has_no_drift_and_no_fold(document, tmp_path):
    file, policy = draft(tmp_path, document, "--exact")
    run("policy", "drift", file, document)
    assert not any(route.pattern.rest for route in policy.routes)


def is_listening(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True


def use_gitea(port, password):
    """Returns the token that the requests after the first one use."""
    basic = {"Authorization": "Basic " + b64encode(f"engineer:{password}".encode()).decode()}
    asked = {"name": "draft", "scopes": ["all"]}
    token = request(port, "POST", "/api/v1/users/engineer/tokens", basic, asked).json["sha1"]

    def send(line, body=None):
        response = request(port, *line.split(" "), {"Authorization": f"token {token}"}, body)
        assert response.status < 400, (line, response.text)

    for owner, name in zip(OWNERS, REPOSITORIES, strict=True):
        send("POST /api/v1/orgs", {"username": owner})
        send(f"POST /api/v1/orgs/{owner}/repos", {"name": name, "auto_init": True})
        send(f"POST /api/v1/repos/{owner}/{name}/issues", {"title": "It does not boot"})
        for page in ("", "/issues", "/issues/1", "/src/branch/main/README.md"):
            send(f"GET /{owner}/{name}{page}")
        send(f"GET /api/v1/repos/{owner}/{name}/issues/1?token={token}")
    send("POST /api/v1/repos/acme/uart/branches", {"new_branch_name": "fix/baud"})
    send("GET /api/v1/repos/acme/uart/branches/fix%2Fbaud")
    for path in ("", "user/login", "explore/repos", *(f"assets/{name}" for name in ASSETS)):
        send(f"GET /{path}")
    return token


def test_a_log_of_nginx_gives_a_policy_that_replays_and_keeps_the_scanner_out(gitea, document, tmp_path):
    (port,), log = free_ports(1), tmp_path / "access.log"
    (config := tmp_path / "nginx.conf").write_text(
        NGINX.format(folder=tmp_path, port=port, gitea=gitea.app_port)
    )
    with subprocess.Popen(["nginx", "-e", "stderr", "-c", config]) as nginx:
        try:
            wait_for(lambda: is_listening(port))
            token = use_gitea(port, gitea.passwords["engineer"])
            for line in SCANNER:
                assert request(port, *line.split(" ")).status >= 400, line
            wait_for(lambda: "PROPFIND" in log.read_text())
        finally:
            nginx.kill()

    file, policy = draft(tmp_path, log)
    assert " 0 different" in run("replay", log, "--policy", file, "--as", "user")
    # These two have the form of an owner and a repository.
    assert [line for line in SCANNER if forwards(policy, line)] == [
        "GET /.git/config",
        "GET /actuator/health",
    ]
    assert not any(
        word in file.read_text() for word in (".env", ".git", "php", "actuator", "admin", "passwd")
    )
    assert {route.access for route in policy.routes} == {"authenticated"}
    assert len(policy.routes) <= 20
    assert token in log.read_text() and token not in file.read_text()
    for unseen in (
        "GET /juniper/modem/issues/7",
        "POST /api/v1/repos/juniper/modem/issues",
        "GET /assets/a/b.js",
    ):
        assert forwards(policy, unseen), unseen

    file, _ = draft(tmp_path, log, document)
    assert " 0 different" in run("replay", log, "--policy", file, "--as", "user")
    run("policy", "drift", file, document, "--allow-unused")
