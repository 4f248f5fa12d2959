"""The file for `mitmdump -s`. `hwlab-edge mitm --script` prints its path."""

from mitmproxy.addonmanager import Loader

from edge.mitm.addon import EdgeAddon


def load(loader: Loader) -> None:
    # Not listed in `addons`: those go when the script changes or is removed.
    if loader.master.addons.get(EdgeAddon.name) is None:
        EdgeAddon().install(loader.master)
