import json

import pytest

from edge.client import core
from edge.client.errors import ClientError
from edge.client.json_client import parse_response
from edge.client.transport import ApiResponse


def test_a_response_that_ends_at_any_byte_is_reported_as_truncated():
    whole = json.dumps({"a": {"b": [True, -1.5e3, {}]}, "说明": "好}"}, ensure_ascii=False).encode()
    for length in range(1, len(whole)):
        with pytest.raises(ClientError) as raised:
            parse_response(ApiResponse(200, (), whole[:length]))
        assert raised.value.code == "truncated_response", whole[:length]


def test_numbers_that_json_cannot_hold_read_as_null():
    body = parse_response(ApiResponse(200, (), b'{"traceSummary": {"a": NaN, "b": 1e999, "c": 0.5}}'))
    assert core.call("traceView", body)["traceSummary"] == {"a": None, "b": None, "c": 0.5}
