"""`hwlab-cli`: the workbench's API from a terminal or a script.

A command is a function that takes an `Invocation` and returns a `CommandResult`. The invocation holds the
flags, and creates the API client from the flags, environment variables and profile. The result can be printed
in two ways: as text on a `Screen`, or as the *envelope*, one JSON object for scripts. A command that fails
raises `ClientError`, and only `root` turns that into output and an exit status.

A module imports only modules that are listed below it:

root        the top of the command tree; prints the result or the error
commands/   the commands, one module for each subject
advice      the commands that are suggested after a failure
envelope    builds the JSON output
declare     `CommandResult`, the click classes and the shared options
invocation  `Invocation`
built_in    starts the built-in backend in this process
text_input  reads a message from an argument, a file or standard input
terminal/   prints text safely

The requests themselves are made by `edge.client`. To keep startup fast, each command's module is imported on
first use, and `hwlab-cli --help` imports nothing but this file.
"""

import sys

# A static text, so that `--help` need not import click, which takes longer than starting Python.
HELP = """\
Usage: hwlab-cli client COMMAND [ARGS]...
       hwlab-cli -p TASK [OPTIONS]

  Use the hardware lab's Code Agent, through the same API as the web workbench.
  `client` prints text on a terminal, and JSON in a pipe or a file.

Commands:
  client auth            login, status, logout, profiles
  client agent           send, steer, cancel, result, trace, inspect
  client agent session   create, list, select, status
  client agent composer  status, submit
  client workspace       show the account's shared state, such as the selected session
  client device-pod      list, status, job
  client api-key         list, create, revoke, regenerate

Run one task (headless mode):
  -p, --prompt TASK        Run one turn and print the reply; - reads standard input.
                           If no URL is set, it uses the built-in backend.
  --session-id ID          Continue this agent session instead of creating one.
  --provider-profile NAME  The model provider of the new session.
  --idle-timeout-ms N      Fail after N ms with no response; 0 means never.

Options for every command:
  --base-url URL           The edge's URL.  [HWLAB_RUNTIME_WEB_URL]
  --profile NAME           Use this saved URL and API key.  [HWLAB_PROFILE]
  --built-in               Run the built-in backend in this process, and use it.
  --data-dir DIR           The built-in backend's data folder.  [HWLAB_EDGE_DATA_DIR]
  --format json|text       Choose the output format.
  --timeout-ms N           Fail if the whole command takes more than N ms.
  -h, --help               Show the command's help.
  --version                Show the version (only as `hwlab-cli --version`).

The API key comes from HWLAB_API_KEY or a profile. To get started:
  hwlab-cli client auth login --base-url http://127.0.0.1:8080
  hwlab-cli client agent session create
  hwlab-cli client agent send --wait -m "Build and flash the blinky firmware"
"""


def main() -> None:
    if sys.argv[1:] in (["--help"], ["-h"]):
        sys.stdout.write(HELP)
        return
    try:
        from edge.cli.client.root import run_cli
    except KeyboardInterrupt:
        sys.exit(130)
    sys.exit(run_cli(sys.argv[1:]))
