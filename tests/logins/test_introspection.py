import json

import pytest

from edge.logins.caller import CheckUnavailable, Invalid
from edge.logins.introspection import read_login_response
from edge.logins.reasons import Reason


def read(**fields):
    return read_login_response(200, json.dumps(fields).encode())


def test_a_response_with_no_actor_means_not_signed_in():
    assert read(authenticated=True) == Invalid(Reason.NO_ID)


@pytest.mark.parametrize("actor_id", ["", True, None])
def test_an_actor_with_no_id_makes_the_check_unavailable(actor_id):
    with pytest.raises(CheckUnavailable):
        read(actor={"id": actor_id})


@pytest.mark.parametrize(
    "moment", ["1970-01-02T08:00:00+08:00", "1970-01-02T00:00:00Z", "1970-01-02T00:00:00"]
)
def test_an_expiry_uses_its_time_zone_and_defaults_to_utc(moment):
    assert read(actor={"id": 7}, expiresAt=moment).expires == 86400
