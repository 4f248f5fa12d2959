"""The formats of well-known providers' tokens, which are secrets wherever they appear.

Lengths are lower bounds, because providers lengthen their tokens. Every pattern must take linear time: an
unbounded repeat is possessive, and nothing after it can fail.
"""

import re

_AWS_PREFIXES = ("AKIA", "ASIA", "ABIA", "ACCA")
_AWS_KEY_ID_REST = r"[A-Z0-9]{16}(?![A-Za-z0-9])"
_WORD, _ALNUM, _HEX, _BASE64 = r"[\w-]", "[A-Za-z0-9]", "[0-9a-fA-F]", "[A-Za-z0-9+/=]"
_GITLAB_KINDS = ("pat", "oas", "dt", "rt", "rtr", "cbt", "ptt", "ft", "imt", "agent", "soat", "ffct", "wt")

# By provider: the prefixes, and the pattern of what follows them.
_TOKENS: dict[str, tuple[tuple[str, ...], str]] = {
    "1Password": (("ops_eyJ",), r"[\w+/=-]{100,}+"),
    "age": (("AGE-SECRET-KEY-1",), "[A-Z0-9]{58,}+"),
    "Alibaba Cloud key id": (("LTAI",), rf"{_ALNUM}{{12,26}}+(?![\w+/])"),
    "Atlassian": (("ATATT", "ATCTT"), r"[\w=-]{100,}+"),
    "AWS key id": (_AWS_PREFIXES, _AWS_KEY_ID_REST),
    "AWS Bedrock": (("ABSK", "bedrock-api-key-"), rf"{_BASE64}{{100,}}+"),
    "Databricks": (("dapi",), rf"{_HEX}{{32,}}+"),
    "DigitalOcean": (("dop_v1_", "doo_v1_", "dor_v1_"), rf"{_HEX}{{64,}}+"),
    "Docker Hub": (("dckr_pat_", "dckr_oat_"), rf"{_WORD}{{27,}}+"),
    "GitHub fine-grained": (("github_pat_",), r"\w{50,}+"),
    # A routable token ends in a version and a checksum, after dots.
    "GitLab": (
        (*(f"gl{kind}-" for kind in _GITLAB_KINDS), "GR1348941"),
        rf"{_WORD}{{20,}}+(?:(?:\.[0-9a-z]{{2}})?\.[0-9a-z]{{9}}\b)?",
    ),
    "Google API key": (("AIza",), rf"{_WORD}{{35}}(?![\w+/-])"),
    "Google OAuth": (("GOCSPX-", "ya29."), r"[\w.-]{28,}+"),
    "Grafana": (("glsa_", "glc_"), r"[\w+/=]{40,}+"),
    "Groq": (("gsk_",), rf"{_ALNUM}{{48,}}+"),
    "HashiCorp Vault": (("hvs.", "hvb.", "hvr."), rf"{_WORD}{{24,}}+"),
    "Hugging Face": (("hf_",), rf"{_ALNUM}{{34,}}+"),
    "Linear": (("lin_api_",), rf"{_ALNUM}{{40,}}+"),
    "npm": (("npm_",), rf"{_ALNUM}{{36,}}+"),
    "Postman": (("PMAK-",), "[0-9a-fA-F-]{59,}+"),
    "PyPI": (("pypi-AgE",), rf"{_WORD}{{50,}}+"),
    "RubyGems": (("rubygems_",), rf"{_HEX}{{48,}}+"),
    "SendGrid": (("SG.",), rf"{_WORD}{{22}}\.{_WORD}{{43,}}+"),
    "Sentry": (("sntrys_", "sntryu_"), r"[\w+/=]{64,}+"),
    "Shopify": (("shpat_", "shpca_", "shppa_", "shpss_"), rf"{_HEX}{{32,}}+"),
    "Slack": ((*(f"xox{kind}-" for kind in "abceoprs"), "xapp-", "xwfp-"), rf"(?=\d){_WORD}{{16,}}+"),
    "Slack cookie": (("xoxd-",), r"[\w+/%=-]{40,}+"),
    "Stripe": (("sk_live_", "sk_test_", "rk_live_", "rk_test_", "whsec_"), rf"{_ALNUM}{{20,}}+"),
    "Supabase": (("sbp_", "sb_secret_"), rf"{_WORD}{{31,}}+"),
    "Tailscale": (("tskey-",), rf"{_WORD}{{24,}}+"),
    "xAI": (("xai-",), rf"{_WORD}{{70,}}+"),
}
# The same for URLs that are secrets. The prefix stays, so that the URL is still recognisable.
WEBHOOKS: dict[str, tuple[tuple[str, ...], str]] = {
    "Discord": (("discord.com/api/webhooks/", "discordapp.com/api/webhooks/"), r"\d{10,24}/[\w-]{40,}+"),
    "Feishu": (("/open-apis/bot/v2/hook/",), rf"{_WORD}{{32,}}+"),
    "Microsoft Teams": ((".webhook.office.com/webhookb2/",), r"[\w@/-]{60,}+"),
    "Slack": (
        tuple(f"hooks.slack.com/{kind}/" for kind in ("services", "workflows", "triggers")),
        r"[\w/+]{30,}+",
    ),
    "Telegram": (("api.telegram.org/bot",), r"\d{5,16}:[\w-]{30,}+"),
}


def _token(prefixes: tuple[str, ...], rest: str) -> str:
    """A short prefix occurs by chance inside words and base64, so it must begin a word.

    An escape such as `\\n` or a terminal's colour code also ends a word. The check follows the prefix,
    because `re` is much faster when every alternative begins with a literal.
    """
    return "|".join(
        rf"{each}(?:(?<![A-Za-z0-9]{each})|(?<=\\[nrt]{each})|(?<=[\d\[]m{each})){rest}"
        for each in map(re.escape, prefixes)
    )


PROVIDER_TOKEN = re.compile("|".join(_token(*each) for each in _TOKENS.values()), re.ASCII)
AWS_KEY_ID = re.compile(_token(_AWS_PREFIXES, _AWS_KEY_ID_REST), re.ASCII)
# An AWS secret key has no prefix: it is 40 characters of base64. Both cases, unlike a commit's hash.
AWS_SECRET_KEY = (
    r"(?:(?<![A-Za-z0-9+/\\])|(?<=\\[nrt]))(?=[A-Za-z0-9+/]{40}(?![A-Za-z0-9+/=]))"
    r"(?-i:(?=.{0,39}?[a-z])(?=.{0,39}?[A-Z])).{40}"
)
