"""The built-in cloud-api, for the demo and for tests. It is no production server and runs no commands.

One handler, `CloudApi.handle`, turns a request's bytes into an answer's bytes. `start_backend` puts it on a
loopback port; a client in the same process calls it directly and passes the same validation.

- `routes` holds the route table. Dispatch and the OpenAPI document are both read from it.
- `accounts`, `sessions`, `turns`, `traces` and `pods` hold the rules, as functions over one SQLite database.
  A request is one transaction, committed before it is answered, and every query names its user.
- `agents` carry out turns in the background. They keep nothing that the database does not have, so several
  processes can share a data folder, and `presence` tells a turn whose process has died from one that is slow.
"""

from edge.devapi.accounts import Account
from edge.devapi.api import CloudApi
from edge.devapi.http_server import Backend, start_backend
from edge.devapi.options import BackendError, ModelEndpoint, OidcClient, Options
from edge.devapi.routes import openapi_document
from edge.devapi.wire import Answer

__all__ = [
    "Account",
    "Answer",
    "Backend",
    "BackendError",
    "CloudApi",
    "ModelEndpoint",
    "OidcClient",
    "Options",
    "openapi_document",
    "start_backend",
]
