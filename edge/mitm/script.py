"""The file for `mitmdump -s`. `hwlab-edge mitm --script` prints its path."""

from mitmproxy.addonmanager import Loader

from edge.mitm.addon import EdgeAddon


def load(loader: Loader) -> None:
    # Not exported as `addons`, because mitmproxy removes those when the script is changed or deleted.
    if loader.master.addons.get(EdgeAddon.name) is None:
        EdgeAddon().install(loader.master)
