"""Any bytes as a policy file.

Only `PolicyError` is raised, with positions in the file. A policy that loads has the same routes with CRLF,
in UTF-16, and when PyYAML has read it and written it again, with its own handling of anchors and merge keys.
"""

import json
from contextlib import suppress

import yaml

from bench.fuzz.policies import POLICY_TEXT, YAML_WORDS, check_positions
from edge.policies import Policy, PolicyError, parse_policy
from edge.policies.file.model import RouteEntry

SEEDS = [
    POLICY_TEXT.encode(),
    b"version: 1\nroutes:\n- id: a\n  path: /a\n  access: deny\n  description: text\n",
]
WORDS = [
    *YAML_WORDS,
    *(each.alias or name for name, each in RouteEntry.model_fields.items()),
    *("public", "deny", "any", "::ffff:0:0/96", "10.0.0.1/8", "10.0.0.0/255.0.0.0", '"http://[::1]:80"'),
    "%2A",
]


def parse(data: bytes) -> Policy | None:
    try:
        return parse_policy(data, "policy.yaml")
    except PolicyError as error:
        check_positions(error, data)
        return None


def check(data: bytes) -> bool:
    if (policy := parse(data)) is None:
        return False
    text = data.decode(json.detect_encoding(data))
    forms = [text.replace("\r\n", "\n").replace("\n", "\r\n").encode("utf-16")]
    # PyYAML refuses an anchor that is defined twice, which YAML allows.
    with suppress(yaml.composer.ComposerError):
        forms.append(
            yaml.dump(_plain(yaml.compose(text, yaml.CSafeLoader)), Dumper=yaml.CSafeDumper).encode()
        )
    for form in forms:
        assert _meaning(parse_policy(form, "form.yaml")) == _meaning(policy), form
    return True


def _meaning(policy: Policy) -> object:
    routes = [(route.id, route.methods, route.pattern, route.rule) for route in policy.routes]
    return routes, policy.pages.patterns(), policy.pages.bundle


def _plain(node: yaml.Node) -> object:
    if isinstance(node, yaml.SequenceNode):
        return [_plain(each) for each in node.value]
    if isinstance(node, yaml.MappingNode):
        yaml.constructor.SafeConstructor().flatten_mapping(node)
        return {key.value: _plain(value) for key, value in node.value}
    if node.tag.endswith(":bool") and node.value.lower() in ("true", "false"):
        return node.value.lower() == "true"
    return 1 if node.tag.endswith(":int") and node.value == "1" else node.value
