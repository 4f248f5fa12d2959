"""The built-in backend: a stand-in for cloud-api, for the demo and for tests.

It is not a production server, and it runs no shell commands. docs/cloud-api.md describes the API.

Every request goes through one method, `CloudApi.handle`, which returns an HTTP response (an `Answer`).
`start_backend` serves that method on a loopback port. A client in the same process calls the method directly,
and its requests get the same validation.

Handling a request:
- `api` holds `CloudApi`, which finds the route, authenticates, parses the body and calls the route's handler.
  `http_server` connects it to aiohttp, and `options` holds its configuration.
- `routes` holds the route table and the handlers. Dispatch and the OpenAPI document both use that table.
  `dialects` derives smaller tables from it, which imitate recorded versions of the real cloud-api.
- `wire` has the formats of responses, errors, ids and times. `results` builds the JSON of a turn.

Data:
- `accounts`, `sessions`, `turns`, `traces` and `pods` hold the rules, as functions over one SQLite database
  (`database`, `schema`). A request is one transaction, which is committed before the response is sent.
  Queries filter by user id, so that no user can read another user's data.
- `agents` run turns as background tasks. They write all their progress to the database, so several processes
  can share a data folder. `process_lock` shows whether the process that runs a turn has died or is only slow.

Outgoing requests: `oidc` (to an OpenID provider) and `agents.model` (to a model service) both use `fetch`.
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
