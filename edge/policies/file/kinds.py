"""Tells a route policy from the other YAML files that are called a policy."""

import re

from edge.policies.file.yamltree import read_text

# The text is searched and not parsed: a policy with a syntax error must still be recognised, and other tools'
# files may be templates, or hold several documents.
_KUBERNETES = re.compile(r"""^["']?apiVersion["']? *:""", re.MULTILINE)
_OUR_KEYS = re.compile(
    r"""^[ \t{]*["']?routes?["']? *[:：]|\baccess["']? *[:：] *["']?(?:public|authenticated|deny)\b""",
    re.MULTILINE | re.IGNORECASE,
)
_OTHER_KEY = re.compile(r"""^(?!version|defaults|pages)(?:- +)?["']?\w""", re.MULTILINE)


def is_another_kind(data: bytes, name: str) -> bool:
    """False in case of doubt, so that an emptied or mistyped policy is checked. Raises PolicyError."""
    text = read_text(data, name)
    return bool(_KUBERNETES.search(text) or (_OTHER_KEY.search(text) and not _OUR_KEYS.search(text)))
