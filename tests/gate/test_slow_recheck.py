"""After a reload, open requests are checked again independently of one another."""

import asyncio
from unittest.mock import Mock

from edge.gate import reload
from edge.gate.admit import Gate
from edge.policies import parse_policy
from tests.gate.test_checks import SETTINGS, LoginService, context_of
from tests.wire import until

ROUTES = """
version: 1
routes:
  - {id: a, methods: GET, path: /a, access: %s}
  - {id: b, methods: GET, path: /b, access: %s}
"""


async def test_a_hanging_login_check_does_not_keep_another_refused_request_open():
    before, after = (
        parse_policy((ROUTES % each).encode(), "") for each in [("public",) * 2, ("authenticated", "deny")]
    )
    responded = asyncio.Event()
    gate = Gate(before, SETTINGS, LoginService(None, responded.wait))
    waiting, denied = requests = [Mock(context=context_of(line)) for line in ("GET /a", "GET /b")]
    for request in requests:
        await gate.admit(request.context)
    enforcing = asyncio.create_task(reload._enforce(gate, requests, Mock(policy=after, error=None)))
    await until(lambda: denied.abort.called)
    assert not waiting.abort.called
    responded.set()
    await enforcing
    assert waiting.abort.called
