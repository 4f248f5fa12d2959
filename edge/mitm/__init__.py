"""The gate as a mitmproxy addon.

mitmproxy fails open: it forwards a request whose addon raised an exception, and removes a script that fails
to reload. So `script` only installs the addon, which then stays at the end of the addon chain, and `addon`
sets an error response on every request before it runs the gate.

`options` rejects mitmproxy options that would let a request bypass the gate. `flows` converts between
mitmproxy's objects and the gate's. `forwarded` follows a request after it was forwarded, and `websocket`
after its 101.

Importing this package does not import mitmproxy, which is an optional dependency.
"""

from pathlib import Path

SCRIPT = Path(__file__).with_name("script.py")
