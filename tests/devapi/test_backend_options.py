import click
import pytest
from click.testing import CliRunner

from edge.cli.backend_options import backend_options
from edge.devapi import ModelEndpoint, OidcClient, Options

URL = "http://127.0.0.1:1/v1"
MODEL = ["--model-url", URL, "--model", "small-1"]


@click.command()
@backend_options
@click.pass_obj
def command(seen, options):
    seen.append(options)


def run(*flags, **environment):
    """Return the parsed `Options`, or the error output if the flags were rejected."""
    seen = []
    result = CliRunner().invoke(command, list(map(str, flags)), env=environment, obj=seen)
    assert result.exit_code == (0 if seen else 2)
    return seen[0] if seen else result.output


def test_no_flags_give_the_defaults():
    assert run() == Options()


def test_a_pace_of_zero_is_not_replaced_by_the_default():
    assert run("--pace", 0).pace == 0


def test_the_help_states_the_real_default_length_of_a_login():
    printed = " ".join(CliRunner().invoke(command, ["--help"]).output.split())
    assert f"by default, {Options().login_seconds / 3600:g} hours" in printed


def test_each_flag_is_also_a_variable():
    assert run(
        HWLAB_EDGE_PACE="0.5",
        HWLAB_EDGE_MODEL_URL=f"{URL}/chat/completions/",
        HWLAB_EDGE_MODEL="small-1",
        HWLAB_EDGE_MODEL_KEY="key",
        HWLAB_EDGE_OIDC_ISSUER=URL,
        HWLAB_EDGE_OIDC_CLIENT_ID="web",
        HWLAB_EDGE_LOGIN_SECONDS="5",
    ) == Options(0.5, ModelEndpoint(URL, "small-1", "key"), OidcClient(URL, "web"), 5)


@pytest.mark.parametrize("saved", [b"key", b"key\n", b"\xef\xbb\xbfkey\r\n\r\n"])
def test_a_key_file_reads_the_same_however_it_was_saved(tmp_path, saved):
    (tmp_path / "key").write_bytes(saved)
    assert run(*MODEL, "--model-key-file", tmp_path / "key").model.key == "key"


@pytest.mark.parametrize(
    "saved,words", [(b"", "one line"), (b"hush\nhush", "one line"), ("hush".encode("utf-16"), "not UTF-8")]
)
def test_a_bad_key_file_is_explained_and_not_quoted(tmp_path, saved, words):
    (tmp_path / "key").write_bytes(saved)
    printed = run(*MODEL, "--model-key-file", tmp_path / "key")
    assert words in printed and "hush" not in printed


@pytest.mark.parametrize(
    "flags,words",
    [
        (MODEL[:2], "both --model-url and --model"),
        (["--oidc-client-id", "web"], "both --oidc-issuer"),
        (["--model-url", "localhost:8000"], "http://"),
        (["--model-url", "http://[::1"], "http://"),
        (["--model-url", "http://me:hush@127.0.0.1/v1"], "no credentials"),
        ([*MODEL, "--model-key-file", "missing"], "cannot read missing"),
        (["--pace", "nan"], "a number"),
    ],
)
def test_a_bad_flag_names_the_cause(flags, words):
    assert words in run(*flags)
