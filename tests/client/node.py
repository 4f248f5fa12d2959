"""Runs the built core in Node, which has the same JavaScript engine as Chromium."""

import json
import os
import subprocess

from edge.client.core import BUILT_CORE

_SCRIPT = """
const fs = require("node:fs");
require("node:vm").runInThisContext(fs.readFileSync(process.argv[1], "utf8"));
process.stdout.write(hwlabCall(process.argv[2], fs.readFileSync(0, "utf8")));
"""


def call_in_node(name, *arguments):
    # Use a different time zone from the embedded engine's, because rows must not depend on the time zone.
    done = subprocess.run(
        ["node", "-e", _SCRIPT, BUILT_CORE, name],
        input=json.dumps(arguments).encode(),
        env=os.environ | {"TZ": "Asia/Shanghai", "NODE_EXTRA_CA_CERTS": ""},
        capture_output=True,
        check=True,
    )
    return json.loads(done.stdout)
