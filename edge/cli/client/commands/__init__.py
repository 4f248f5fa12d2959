"""The commands of `hwlab-cli`, one module for each subject.

A command calls `invocation.api`, and returns a `CommandResult`: the JSON body, and a `show` function that
prints the text form. `show` imports `terminal.screen` inside the function, so that JSON output never loads
rich. A command's docstring is its `--help` text.

auth         `client auth`
agent        `client agent send`, `steer`, `cancel`, `result` and `inspect`
trace        `client agent trace`
sessions     `client agent session`
composer     `client agent composer`
workspace    `client workspace`
device_pods  `client device-pod`
api_keys     `client api-key`
headless     `hwlab-cli -p TASK`, which prints its own output and returns an exit status
turns        no command: the code that the others share to send a turn, wait for it and report it
"""
