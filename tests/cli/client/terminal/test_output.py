import io
import json
import re
import subprocess
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.cli.client import HELP
from edge.cli.client.root import root
from edge.cli.client.terminal.printing import as_json, sanitize
from edge.cli.client.terminal.screen import Screen
from tests.client.cli_and_tunnel import CLI, KEY, Cli, Tunnel, respond
from tests.client.traces import long_trace

texts = st.lists(st.characters() | st.sampled_from(["\x1b[", "\x1b]", "\x9b", "\r", "\x07", "\ud83d"])).map(
    "".join
)


def controls(text):
    return {each for each in text if unicodedata.category(each) in ("Cc", "Cs")} - set("\n\t")


@given(texts)
def test_no_control_character_is_printed_and_json_loses_none(text):
    assert not controls(sanitize(text) + as_json(text))
    assert json.loads(as_json(text)) == json.loads(json.dumps(text))


def test_colour_codes_are_removed_and_the_text_is_kept():
    assert sanitize("\x1b[01;31m错误\x1b[0m\x1b[K: x\r\n") == "错误: x\n"


def test_markdown_keeps_what_looks_like_html_or_markup():
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    Screen(terminal := Terminal()).markdown_block("<stdio.h> [red]x[/red] &#x202e;\n\n<div>\nkept\n</div>")
    shown = terminal.getvalue()
    assert all(word in shown for word in ("<stdio.h>", "[red]x[/red]", "kept"))
    assert "\u202e" not in shown

    Screen(terminal := Terminal()).markdown_block("Add:\n\n```\nif (a)\n    b();\n```")
    assert re.sub(r"\x1b\[[\d;]*m", "", terminal.getvalue()) == "Add:\n\nif (a)\n    b();\n"


def test_the_static_help_names_every_option_and_command(tmp_path):
    def commands(group):
        for name in group.list_commands(None):
            yield name
            if hasattr(command := group.get_command(None, name), "list_commands"):
                yield from commands(command)

    named = {*commands(root), *(name for param in root.params for name in param.opts)}
    assert len(named) > 30
    assert named <= set(re.findall(r"[\w-]+", HELP))
    assert Cli(tmp_path).run("--help").out == HELP


@pytest.mark.parametrize(
    "ending,said",
    [
        ("| head -1", ""),
        ("--format text | head -1", ""),
        ("<&- >&-", ""),
        (">/dev/full", "Error: [Errno 28] No space left on device [io_error]\n"),
    ],
)
def test_a_closed_or_full_standard_output_causes_no_crash(tmp_path, ending, said):
    with Tunnel() as server:
        server.faults["GET"] = [respond(200, long_trace(1500))]
        line = ["sh", "-c", f'"$0" client agent trace trc_long {ending}', CLI]
        done = subprocess.run(line, env=Cli(tmp_path, server.url, KEY).env, capture_output=True, text=True)
    assert (done.stderr, len(server.seen)) == (said, 1)


def test_a_command_loads_only_what_it_uses(tmp_path):
    imports = Cli(tmp_path).run("client", "workspace", PYTHONPROFILEIMPORTTIME="1").err
    loaded = set(re.findall(r"(?m)\| +(\w+)$", imports))
    assert "click" in loaded
    assert not loaded & {"rich", "aiohttp", "pydantic", "asyncio", "quickjs"}
