"""`hwlab-edge mitm`."""

import asyncio
import json
import signal
import ssl
import sys
from contextlib import ExitStack
from importlib.util import find_spec
from tempfile import TemporaryDirectory
from typing import Any

import click

from edge.cli.captures import open_recorder, record_flag
from edge.cli.flags import make_settings, settings_flags
from edge.cli.help_groups import GroupedCommand
from edge.cli.output import logging_to_stderr
from edge.gate.recording import Recorder
from edge.gate.settings import StartError
from edge.http.origins import bracketed
from edge.mitm import SCRIPT
from edge.server.settings import ListenSettings


@click.command(
    cls=GroupedCommand,
    groups={"Essentials": "--upstream --policy --host --port", "mitmproxy": "--script --save-flows"},
    epilog="For mitmweb, or mitmdump with your own options:\n\n\b\n"
    '  mitmweb -s "$(hwlab-edge mitm --script)" --mode reverse:http://HOST:PORT',
)
@settings_flags(ListenSettings)
@record_flag
@click.option("--save-flows", metavar="FILE", help="Write mitmproxy's flow file. It holds credentials.")
@click.option("--script", is_flag=True, help="Print the path of the addon, for mitmproxy's -s.")
def mitm(record: str | None, save_flows: str | None, script: bool, **values: Any) -> None:
    """Run the same gate inside mitmproxy, and log each request's verdict.

    \b
    In front of a cloud-api on this machine:
      hwlab-edge mitm --upstream http://127.0.0.1:6667
    """
    if find_spec("mitmproxy") is None:
        raise click.ClickException(
            "mitmproxy is not installed. Install the extra: in hwlab-edge's checkout, pip install '.[mitm]'"
        )
    if script:
        click.echo(SCRIPT)
        return
    settings = make_settings(ListenSettings, values)
    # Stop on SIGINT, as `serve` does. A shell script that starts a command with `&` sets SIGINT to ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with logging_to_stderr(), ExitStack() as stack:
        # mitmproxy creates a certificate authority at start-up. No client needs to trust it, so it is
        # temporary.
        folder = stack.enter_context(TemporaryDirectory())
        try:
            recorder = open_recorder(stack, record, settings)
            asyncio.run(_run(settings, folder, save_flows, recorder))
        except StartError as error:
            raise click.ClickException(str(error)) from None
        except KeyboardInterrupt:
            sys.exit(130)


async def _run(
    settings: ListenSettings, folder: str, save_flows: str | None, recorder: Recorder | None
) -> None:
    from mitmproxy.exceptions import OptionsError
    from mitmproxy.options import Options
    from mitmproxy.tools.dump import DumpMaster

    from edge.mitm.addon import EdgeAddon
    from edge.mitm.options import as_options

    # Turn off mitmdump's own log lines, which would show query strings.
    master = DumpMaster(Options(confdir=folder), with_termlog=False, with_dumper=False)
    addon = EdgeAddon(recorder)
    try:
        master.options.set(*as_options(settings), defer=True)
        master.options.update(
            mode=[f"reverse:{settings.upstream}@{settings.host}:{settings.port}"],
            listen_host=settings.host,
            save_stream_file=save_flows,
            # The same certificate authorities that `serve` trusts.
            ssl_verify_upstream_trusted_ca=ssl.get_default_verify_paths().cafile,
        )
    except OptionsError as error:
        raise click.ClickException(str(error)) from None
    addon.install(master)
    if sys.platform != "win32":
        loop = asyncio.get_running_loop()
        loop.add_signal_handler(signal.SIGHUP, addon.reload)
        loop.add_signal_handler(signal.SIGTERM, master.shutdown)
    master.addons.add(_Announcer(master))
    await master.run()


class _Announcer:
    def __init__(self, master: Any) -> None:
        self._addons = master.addons

    def running(self) -> None:
        if self._addons.get("errorcheck").logger.has_errored:
            return
        host, port, *_ = self._addons.get("proxyserver").listen_addrs()[0]
        url = f"http://{bracketed(host)}:{port}"
        if not sys.stdout.isatty():
            click.echo(json.dumps({"event": "listening", "url": url}))
        click.echo(f"hwlab-edge is listening on {url}, inside mitmproxy", err=True)
