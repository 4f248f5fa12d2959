"""Runs npm's `oidc-provider` as a process on loopback, with one registered client."""

import json
import os
import subprocess
from pathlib import Path
from urllib.parse import urljoin

from edge.devapi import OidcClient

CLIENT_ID = "hwlab-workbench"


class OidcProvider:
    """The sign-in page has `input[name=login]`, and the buttons `allow` and `deny`. It accepts any name,
    and a name that starts with `admin-` gets the admin role.

    The sign-out page has `button[name=logout]` and `#stay`.

    As in Keycloak by default, the roles are only in the access token. With `roles_in="id_token"` they are in
    the ID token, and the access token is opaque.
    """

    def __init__(
        self,
        redirect_uri,
        secret=None,
        *,
        ends_sessions=True,
        post_logout_registered=True,
        roles_in="access_token",
    ):
        self._secret = secret
        authentication = {"client_secret": secret} if secret else {"token_endpoint_auth_method": "none"}
        client = {"client_id": CLIENT_ID, "redirect_uris": [redirect_uri], **authentication}
        if post_logout_registered:
            client["post_logout_redirect_uris"] = [urljoin(redirect_uri, "/")]
        self._settings = {"client": client, "endsSessions": ends_sessions, "rolesIn": roles_in}

    def __enter__(self):
        command = ["node", Path(__file__).with_suffix(".mjs"), json.dumps(self._settings)]
        env = os.environ | {"NODE_EXTRA_CA_CERTS": ""}  # Unused here, and slow to load.
        self._process = subprocess.Popen(
            command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        announced = (line.split()[1] for line in self._process.stdout if line.startswith("issuer "))
        self.issuer = next(announced, None)
        assert self.issuer, "the provider did not start; run `npm ci` in frontend_build"
        self.client = OidcClient(self.issuer, CLIENT_ID, self._secret)
        self.flags = ["--oidc-issuer", self.issuer, "--oidc-client-id", CLIENT_ID]
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.communicate()
