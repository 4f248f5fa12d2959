"""The gate as a mitmproxy addon.

mitmproxy fails open: it forwards a request whose addon raised, and drops a script that does not reload. So
`script` only installs the addon, which then lives on its own at the end of the chain, and `addon` answers
every request with a refusal before it asks the gate. `options` holds mitmproxy to settings under which no
request gets around that, `flows` translates, and `forwarded` watches a request that went on.

Importing this package does not import mitmproxy, which is an extra.
"""

from pathlib import Path

SCRIPT = Path(__file__).with_name("script.py")
