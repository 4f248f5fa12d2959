"""Providers' tokens. Each is made up at run time, so that no secret scanner finds one in this file."""

import base64
import json
import random
import re
import string
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge.traffic.formats.entries import Entry, Message
from edge.traffic.redact.file import redact_file
from edge.traffic.redact.redactor import Redactor
from tests.traffic.captures import entry, leaks, save

ALPHABETS = {
    "a": string.ascii_letters + string.digits,
    "w": string.ascii_letters + string.digits + "-_",
    "b": string.ascii_letters + string.digits + "+/",
    "U": string.ascii_uppercase + "234567",
    "l": string.ascii_lowercase + string.digits,
    "h": "0123456789abcdef",
    "d": string.digits,
}
# `<a20>` is 20 characters of alphabet `a`.
SHAPES = [
    "AKIA<U16>",
    "ASIA<U16>",
    "ABSK<b120>",
    "xoxb-<d12>-<d13>-<a24>",
    "xoxp-<d12>-<d12>-<d13>-<h32>",
    "xoxe.xoxp-1-<a166>",
    "xapp-1-<U11>-<d13>-<h64>",
    "xoxd-<b110>",
    "https://hooks.slack.com/services/T<U8>/B<U10>/<a24>",
    "https://hooks.slack.com/triggers/T<U8>/<d13>/<h32>",
    *(f"gl{kind}-<w20>" for kind in ("pat", "dt", "rt", "ft", "soat", "ffct")),
    "glpat-<w40>.01.<l9>",
    "glrt-t1_<w30>.<l9>",
    "glcbt-64_<w20>",
    "glptt-<h40>",
    "gloas-<h64>",
    "GR1348941<w20>",
    "github_pat_<a22>_<a59>",
    "AIza<w35>",
    "GOCSPX-<w28>",
    "ya29.<w120>",
    "sk_live_<a24>",
    "whsec_<a32>",
    "npm_<a36>",
    "pypi-AgEIcHlwaS5vcmc<w70>",
    "rubygems_<h48>",
    "hf_<a34>",
    "gsk_<a52>",
    "xai-<a80>",
    "SG.<w22>.<w43>",
    "dop_v1_<h64>",
    "dckr_pat_<w27>",
    "hvs.<w95>",
    "shpat_<h32>",
    "LTAI<a20>",
    "ATATT<w180>=<U8>",
    "dapi<h32>",
    "glsa_<a32>_<h8>",
    "lin_api_<a40>",
    "PMAK-<h24>-<h34>",
    "sntryu_<h64>",
    "sbp_<h40>",
    "tskey-auth-<a12>-<a32>",
    "ops_eyJ<b250>",
    "AGE-SECRET-KEY-1<U58>",
    "AccountKey=<b86>==",
    "https://discord.com/api/webhooks/<d18>/<w68>",
    "https://api.telegram.org/bot<d10>:<w35>",
    "https://open.feishu.cn/open-apis/bot/v2/hook/<h8>-<h4>-<h4>-<h4>-<h12>",
    "https://a.webhook.office.com/webhookb2/<h36>@<h36>/IncomingWebhook/<h32>/<h36>",
]


def made_up(shape, seed=0):
    """Return a token of this shape, and its random parts that are long enough to search for."""
    rng, parts = random.Random(seed), []

    def fill(found):
        parts.append("".join(rng.choices(ALPHABETS[found[1]], k=int(found[2]))))
        return parts[-1]

    return re.sub(r"<(\w)(\d+)>", fill, shape), [part for part in parts if len(part) >= 8]


def redact(text):
    return Redactor().redact_text(text)


@pytest.mark.parametrize("shape", SHAPES)
def test_a_token_in_a_prompt_is_removed_whole(shape):
    token, _ = made_up(shape)
    kept = r"(?:https://[a-z0-9./-]+|AccountKey=|xoxe\.)?"
    assert re.fullmatch(
        rf"请用{kept}REDACTED(?:-[0-9a-f]{{8}})?, then flash", redact(f"请用{token}, then flash")
    )


SURROUNDINGS = [
    lambda text: f"use {text}.",
    lambda text: f"\x1b[1m{text}\x1b[0m",
    lambda text: f"cut short: a\\n{text}",
    lambda text: json.dumps({"log": f"a\n{text}\n"}).replace("/", "\\/"),
    lambda text: "to=" + quote(f"a {text}", safe=""),
    lambda text: base64.b64encode(f"x {text}".encode()).decode(),
]


@settings(max_examples=300, derandomize=True)
@given(st.sampled_from(SHAPES), st.integers(), st.sampled_from(SURROUNDINGS))
def test_a_token_is_removed_wherever_it_is(shape, seed, surround):
    token, parts = made_up(shape, seed)
    result = redact(surround(token))
    assert "REDACTED" in result and not any(part[-8:] in result for part in parts)


KEY_ID, AWS_SECRET = made_up("AKIA<U16>")[0], made_up("<a13>/<a7>+<a18>")[0]
AWS_BODIES = {
    "credentials file": f"[default]\naws_secret_access_key = {AWS_SECRET}\n",
    "YAML": f"secretAccessKey: {AWS_SECRET}",
    "command": f"aws configure set aws_secret_access_key {AWS_SECRET}",
    "prompt of aws configure": f"AWS Secret Access Key [None]: {AWS_SECRET}",
    "session token": f"aws_session_token = {AWS_SECRET * 5}",
    "CSV": f"{KEY_ID},{AWS_SECRET}",
    "before the id": f"use {AWS_SECRET} with {KEY_ID}",
    "another field": {"a": AWS_SECRET, "b": KEY_ID},
    "beside an id that has a name": {"a": AWS_SECRET, "accessKey": KEY_ID},
}


@pytest.mark.parametrize("body", AWS_BODIES.values(), ids=AWS_BODIES)
def test_an_aws_secret_key_is_found_by_its_name_or_its_id(tmp_path, body):
    path = save(tmp_path, entry("POST", request_body=body), entry(response_body=body))
    assert leaks(path, [AWS_SECRET])
    redact_file(path, path)
    assert not leaks(path, [AWS_SECRET, KEY_ID])


def test_a_secret_that_holds_a_token_is_removed_whole_before_it_is_named():
    secret, redactor = f"{KEY_ID}/opensesame", Redactor()
    body = json.dumps({"echo": f"got {secret}", "password": secret}).encode()
    result = redactor.redact(Entry(1, 0, 0, "GET", "http://lab.test/", Message(), 200, Message(body=body)))
    assert b"opensesame" not in result.response.body


def test_what_only_resembles_a_token_stays():
    commit = made_up("<h40>")[0]
    assert commit in redact(f"{KEY_ID} leaked in {commit}")
    redactor = Redactor()
    redactor.redact_text(KEY_ID)
    for text in (
        f"checksum {AWS_SECRET}",
        "npm_config_cache hf_hub_download xoxo-hugs-and-kisses-for-all glpat-short",
        made_up("<a9>AKIA<U16> AKIA<U17> <a9>AIza<a35>")[0],
    ):
        assert redactor.redact_text(text) == text
