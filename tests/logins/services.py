"""The login checks as `serve` builds them, to be asked without the rest of the gate."""

import json
from contextlib import AsyncExitStack

import pytest

from edge.gate.build import open_gate
from edge.gate.settings import GateSettings
from edge.logins.credentials import PresentedCredentials
from edge.logins.settings import credential_names
from tests.wire import Backend, raw_response


def json_reply(value, *set_cookies):
    return raw_response(json.dumps(value).encode(), headers=[("Set-Cookie", line) for line in set_cookies])


@pytest.fixture
async def service():
    async with Backend() as running:
        yield running


@pytest.fixture
async def identify_with(backend):
    """`await identify_with(**settings)` gives a function from request headers to an `Identified`."""
    async with AsyncExitStack() as stack:

        async def build(**given):
            settings = GateSettings(upstream=backend.url, **given)
            gate = await stack.enter_async_context(open_gate(settings))

            async def identify(*headers):
                presented = PresentedCredentials(headers, credential_names(settings))
                return await gate.identity.identify(presented, "192.0.2.1")

            return identify

        yield build
