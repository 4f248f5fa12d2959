"""Encodings, YAML variants and typing mistakes. Each case runs on a policy file and on a policy test file."""

import codecs
from itertools import count

import pytest
import yaml

from edge.policies import PolicyError, load_policy
from edge.policies.file.yamltree import read_bytes
from edge.policies.review.expectations import run_tests
from tests.policies.bombs import BOMBS
from tests.policies.builders import policy_of, route

POLICY = """\
version: 1
routes:
  - id: first
    methods: [GET]
    path: /a
    access: public
    idle_timeout: 90s
"""
TESTS = """\
version: 1
tests:
  - name: first
    request: GET /a
    as: user
    expect: forward
    idle_timeout: 90s
"""


class Policies:
    text, key, name = POLICY, "access: public", "id"

    @staticmethod
    def read(path):
        return [(r.id, r.methods, r.path, r.access, r.idle_timeout) for r in load_policy(path).routes]


class PolicyTests:
    text, key, name = TESTS, "expect: forward", "name"

    @staticmethod
    def read(path):
        policy = policy_of(route("GET /a", "public", idle_timeout="90s"))
        results = run_tests(policy, read_bytes(path), path.name).results
        return [(result.name, result.request, result.caller, result.failure) for result in results]


@pytest.fixture(params=[Policies, PolicyTests])
def form(request):
    return request.param


@pytest.fixture
def read(form, tmp_path):
    def read_data(data):
        (path := tmp_path / "file.yaml").write_bytes(data.encode() if isinstance(data, str) else data)
        return form.read(path)

    return read_data


@pytest.fixture
def refusal(read):
    def first_problem(data):
        with pytest.raises(PolicyError) as caught:
            read(data)
        problem = caught.value.problems[0]
        return f"{problem.line}:{problem.column}: {problem.message}"

    return first_problem


SAME = {
    "Chinese comments": lambda text: "# 路由：策略\n" + text.replace("90s", "90s # 超时，九十秒"),
    "a BOM": lambda text: codecs.BOM_UTF8 + text.encode(),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "UTF-16 with no BOM": lambda text: text.encode("utf-16-be"),
    "UTF-32": lambda text: text.encode("utf-32"),
    "a method in lower case": lambda text: text.replace("GET", "get"),
    "a method with no list": lambda text: text.replace("[GET]", "GET").replace("user", "[user]"),
    "capitals": lambda text: (
        text.replace("public", "Public").replace("forward", "FORWARD").replace("0s", "0S")
    ),
    "another unit": lambda text: text.replace("90s", "1.5 min"),
    "blank lines and trailing spaces": lambda text: text.replace("\n", "  \n\n").rstrip(),
    "document markers": lambda text: f"%YAML 1.2\n---\n{text}...\n---\n",
    "a merge": lambda text: text.replace(
        "idle_timeout: 90s", "<<: [{idle_timeout: 90s}, {idle_timeout: 1s}]"
    ),
    "a merge that is overridden": lambda text: text + "    <<: {idle_timeout: 1s}\n",
}


@pytest.mark.parametrize("save", SAME.values(), ids=SAME)
def test_reads_the_same_as_a_clean_file(form, read, save):
    assert read(save(form.text)) == read(form.text) != []


def test_anchors_are_merged(form, read):
    text = form.text.replace("  - ", "  - &first\n    ") + f"  - <<: *first\n    {form.name}: second\n"
    first, second = read(text + "    path: /b\n" * (form is Policies))
    assert (second[0], second[1], second[-1]) == ("second", first[1], first[-1])


REFUSED = {
    "a key twice": (
        "90s\n",
        "90s\n    idle_timeout: 1s\n",
        "8:5: duplicate key 'idle_timeout', first on line 7",
    ),
    "an unknown key": (
        "idle_timeout",
        "idle_timout",
        "7:5: unknown key 'idle_timout'; did you mean 'idle_timeout'?",
    ),
    "no unit": ("90s", "600", "7:19: idle_timeout: '600' is not a duration: a unit is needed"),
    "minutes and seconds": ("90s", "1:30", "7:19: idle_timeout: '1:30' is not a duration: a unit is needed"),
    "nothing for a timeout": (" 90s", "", "7:18: idle_timeout: an empty value is not a duration"),
    "a tab": ("    idle", "\tidle", "7:1: this line is indented with a tab"),
    "a full-width colon": ("timeout: ", "timeout：", "7:17: this is a full-width colon"),
    "a full-width colon at the top": ("version: ", "version：", "1:8: this is a full-width colon"),
    "a full-width space": ("    idle", "\u3000\u3000idle", "7:1: this is a full-width or no-break space"),
    "no space after a colon": ("timeout: ", "timeout:", "7:17: a colon needs a space after it"),
    "a line hidden in a comment": ("90s", "90s # a\u2028    b: c", "7:26: the invisible character U+2028"),
    "a newer version": (
        "version: 1",
        "version: 2\nnovelty: 1",
        "1:10: version 2 is newer than this release reads",
    ),
    "no version": ("version: 1\n", "", "1:1: the key 'version' is missing"),
    "true for a version": ("version: 1", "version: true", "1:10: version: expected 1"),
    "a tag": ("90s", "!!python/name:os.getcwd ''", "7:19: tags such as"),
    "an alias of itself": ("90s", "&a [*a]", "7:23: no finished anchor named 'a'"),
    "two documents": ("90s\n", "90s\n---\na: 1\n", "9:1: a second YAML document"),
    "a colon in text": ("90s", "90s: a", "7:22: text with a colon in it needs quotes"),
    "a merge conflict": ("90s\n", "90s\n<<<<<<< HEAD\n=======\n", "8:1: this is a merge conflict's marker"),
    "a code fence": ("version: 1", "```yaml\nversion: 1", "1:1: this is a Markdown code fence"),
    "a quoted version": (
        "version: 1",
        "version: '1'",
        "1:10: version: expected 1, not '1'; write it without",
    ),
    "a bare star": ("90s", "[*]", "7:20: a bare * starts a YAML alias"),
    "an open quote": ("90s", '"90s', "8:1: not valid YAML"),
}


@pytest.mark.parametrize(("old", "new", "want"), REFUSED.values(), ids=REFUSED)
def test_is_refused_with_the_line_and_the_cause(form, refusal, old, new, want):
    assert refusal(form.text.replace(old, new)).startswith(want)


@pytest.mark.parametrize("value", ["off", "no", "false", "", "null", "0", "[]", "''", "none", "true"])
def test_nothing_false_or_empty_is_a_verdict(form, refusal, value):
    key = form.key.partition(":")[0]
    message = refusal(form.text.replace(form.key, f"{key}: {value}"))
    assert message.startswith("6:") and f"{key}: " in message
    assert "use " in message or "did you mean" in message


def test_a_missing_dash_and_a_wrong_indent_are_explained(form, refusal):
    assert refusal(form.text + f"    {form.name}: second\n").endswith("or put a dash before a new item")
    assert refusal(form.text + "    idle_timeout: 1s\n").endswith("; keep one")
    assert refusal(form.text.replace("    idle", "   idle")).endswith("check this line's indentation")


def test_gbk_is_named(form, refusal):
    assert refusal((form.text + "# 路由策略\n").encode("gbk")).startswith(
        "8:4: the file is not UTF-8 (was it saved as GBK?)"
    )


def test_a_file_truncated_anywhere_loads_or_is_refused_cleanly(form, read):
    refused = 0
    for length in range(len(form.text)):
        try:
            read(form.text[:length])
        except PolicyError:
            refused += 1
    assert refused > len(form.text) * 0.7


@pytest.mark.parametrize("name", BOMBS)
def test_a_bomb_is_refused_at_a_stated_limit_and_read_no_further(refusal, monkeypatch, name):
    parse, read_so_far = yaml.parse, count()
    monkeypatch.setattr(
        yaml, "parse", lambda *given: (event for event, _ in zip(parse(*given), read_so_far, strict=False))
    )
    text, limit = BOMBS[name]
    assert limit in refusal(text)
    assert next(read_so_far) < 101_000


def test_a_missing_file_and_a_folder_are_problems_too(form, tmp_path):
    for path, reason in ((tmp_path / "absent", "No such file"), (tmp_path, "Is a directory")):
        with pytest.raises(PolicyError, match=reason):
            form.read(path)
