import json

import pytest

from edge.logins.caller import CheckUnavailable
from edge.logins.introspection import read_login_response


def read(**answer):
    return read_login_response(200, json.dumps(answer).encode())


def test_an_answer_with_no_actor_is_no_login():
    assert read(authenticated=True) is None


@pytest.mark.parametrize("actor_id", ["", True, None])
def test_an_actor_with_no_id_is_neither_let_in_nor_signed_out(actor_id):
    with pytest.raises(CheckUnavailable):
        read(actor={"id": actor_id})


@pytest.mark.parametrize(
    "moment", ["1970-01-02T08:00:00+08:00", "1970-01-02T00:00:00Z", "1970-01-02T00:00:00"]
)
def test_an_expiry_keeps_its_zone(moment):
    assert read(actor={"id": 7}, expiresAt=moment).expires == 86400
