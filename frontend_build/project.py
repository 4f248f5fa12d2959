"""Where the front end's files are, and how its Node tools are run."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

TOOL_TIMEOUT_SECONDS = 120


class BuildError(Exception):
    """A failure of the build or of a check. The message gives the problem and how to fix it."""

    def __init__(self, problem: str, fix: str) -> None:
        super().__init__(f"{problem.strip()}\nTo mend it: {fix}")


@dataclass(frozen=True, slots=True)
class Project:
    root: Path

    @property
    def frontend(self) -> Path:
        return self.root / "frontend_build"

    @property
    def workbench(self) -> Path:
        return self.frontend / "workbench"

    def run(self, tool: str, *args: str | Path, fix: str) -> str:
        """Run `node` or an installed tool in frontend_build/, and return what it printed."""
        # No tool uses the network, and extra certificates would triple the start-up time of Node 20.
        env = {name: value for name, value in os.environ.items() if name != "NODE_EXTRA_CA_CERTS"}
        try:
            done = subprocess.run(
                [self._find(tool), *args],
                cwd=self.frontend,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                encoding="utf-8",
                errors="replace",
                timeout=TOOL_TIMEOUT_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise BuildError(f"{tool} did not end within {TOOL_TIMEOUT_SECONDS} s.", fix) from None
        if done.returncode != 0:
            raise BuildError(done.stdout or f"{tool} exited with {done.returncode}.", fix)
        return done.stdout

    def _find(self, tool: str) -> str:
        node = shutil.which("node")
        if node is None:
            raise BuildError("Node is not on PATH.", "install Node 20 or later.")
        found = node if tool == "node" else shutil.which(tool, path=self.frontend / "node_modules" / ".bin")
        if found is None:
            raise BuildError(f"{tool} is not installed.", "run `npm ci` in frontend_build/.")
        return found
