"""The two ways to run the addon, each in a real mitmproxy process."""

import os
import re
import sys
from pathlib import Path

from edge.mitm import SCRIPT
from tests.launch import launch
from tests.rig import Process, wait_for


class Command(Process):
    """`hwlab-edge mitm`."""

    def __init__(self, upstream, folder, **settings):
        self.flows = folder / "flows"
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]
        super().__init__("mitm", "--upstream", upstream, "--save-flows", self.flows, *flags)


class Mitmdump(Process):
    """The addon as a script in a user's own mitmdump."""

    def __init__(self, upstream, folder, *more, script=SCRIPT, **settings):
        self.flows = folder / "flows"
        options = [f"--set=hwlab_{name}={value}" for name, value in settings.items()]
        super().__init__(
            *("-s", script, "--mode", f"reverse:{upstream}", "-p", 0, "-w", self.flows),
            *(f"--set=confdir={folder.parent / 'mitmproxy'}", *options, *more),
            command=[Path(sys.executable).with_name("mitmdump")],
            env=os.environ | {"PYTHONUNBUFFERED": "1"},
        )

    def start(self):
        with self._file("out").open("wb") as out:
            self.process = launch(self.arguments, stdout=out, stderr=out, env=self.env)

        def listening():
            assert self.process.poll() is None, self.stdout
            return re.search(r"listening at 127\.0\.0\.1:(\d+)", self.stdout)

        self.port = int(wait_for(listening)[1])

    @property
    def stderr(self):
        return self.stdout
