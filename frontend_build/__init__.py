"""The build step: from the TypeScript in workbench/ to the files that are committed and shipped.

Users do not need Node, because both build outputs are committed: the page in static/, and
edge/client/core.js, the core that the CLI runs. `bundle` builds both as bytes in memory. The `build` command
writes those bytes, and the `check` command compares them with the committed files, so the two commands cannot
disagree.

`project` finds the files and runs the Node tools. `browser` starts Chromium for all tests and benchmarks, and
`doctor` reports whether that works on this machine.
"""
