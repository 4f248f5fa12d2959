"""A gate with no sockets, in front of a login check that the test controls."""

from multidict import CIMultiDict

from edge.gate.admit import Gate
from edge.gate.context import RequestContext
from edge.gate.settings import GateSettings
from edge.http.messages import Request
from edge.logins.caller import Caller, Invalid
from edge.logins.identify import Identified
from edge.logins.reasons import Reason

ADA = Caller("ada", ("user",))
COOKIE = [("Cookie", "hwlab_session=ada")]
PEER = "192.0.2.1"


class FakeLogins:
    """An `Identity` for which any credential is `caller`'s. It notes the calls that it gets."""

    def __init__(self, caller=ADA, error=None, set_cookies=()):
        self.caller, self.error, self.set_cookies = caller, error, set_cookies
        self.clients, self.issued, self.ended = [], [], []

    async def identify(self, presented, client):
        self.clients.append(client)
        if self.error:
            raise self.error
        if credentials := presented.keys or presented.cookies:
            return Identified(self.caller, credentials[0], self.set_cookies, is_cached=lambda: True)
        return Invalid(Reason.NO_CREDENTIAL)

    def signed_in(self, cookie):
        self.issued.append(cookie.secret)

    def signed_out(self, presented):
        self.ended += [cookie.secret for cookie in presented.cookies]


def settings_of(**settings):
    return GateSettings(upstream="http://127.0.0.1:9", **settings)


def gate_of(policy, logins=None, **settings):
    return Gate(policy, settings_of(**settings), logins or FakeLogins())


def request_of(line, headers=(), peer=PEER, **connection):
    return Request(*line.split(), CIMultiDict(headers), peer, **connection)


async def admit(gate, line, headers=(), **connection):
    await gate.admit(context := RequestContext(request_of(line, headers, **connection), "req_1"))
    return context
