"""`hwlab-cli`: the workbench's API from a terminal or a script.

A command is a function from an `Invocation` (flags, variables, profile, connection) to a
`Report`. `root` prints the report as the JSON envelope or hands it a `Screen`, and is the one
place where a failure becomes output and an exit status. Every module is loaded on first use.
"""

import sys

# Written out, so that asking for it loads nothing: importing click takes longer than starting Python.
HELP = """\
Usage: hwlab-cli client COMMAND [ARGS]...
       hwlab-cli -p TASK [OPTIONS]

  Talk to the hardware lab's Code Agent, through the same API as the workbench.
  A terminal gets text; a pipe gets JSON.

Commands:
  client auth            login, status, logout, profiles
  client agent           send, steer, cancel, result, trace, inspect
  client agent session   create, list, select, status
  client agent composer  status, submit
  client workspace       what every tab and profile of the account shares
  client device-pod      list, status, job
  client api-key         list, create, revoke, regenerate

One task, headless:
  -p, --prompt TASK        Run one turn and print the reply; - reads standard input.
                           With no address, the built-in backend answers.
  --session-id ID          Go on in this agent session, in place of a new one.
  --provider-profile NAME  The new session's provider.
  --idle-timeout-ms N      Give up after this long with no answer; 0 means never.

Options, on every command:
  --base-url URL           The edge's address.  [HWLAB_RUNTIME_WEB_URL]
  --profile NAME           A saved address and key.  [HWLAB_PROFILE]
  --built-in               Use the built-in backend, in this process.
  --data-dir DIR           Where the built-in backend keeps its data.  [HWLAB_EDGE_DATA_DIR]
  --format json|text       Override the choice of output.
  --timeout-ms N           Give up after this long in all.
  --version                Show the version.
  -h, --help               Show the help of any command.

The key comes from HWLAB_API_KEY or a profile. To start:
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
