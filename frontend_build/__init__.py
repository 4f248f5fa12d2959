"""The build step: from the TypeScript in workbench/ to the files that are committed and shipped.

Users need no Node, so two products are committed: the page in static/, and the core that the CLI runs in
edge/client/core.js. `bundle` makes both as bytes in memory. `build` writes those bytes and `check` compares
them with what is committed, so the two commands cannot disagree. `browser` is the one way to start Chromium.
"""
