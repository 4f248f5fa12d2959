"""Starts the built-in backend in this process. It opens no port and serves no bundle."""

import os
from pathlib import Path

import click
from platformdirs import user_data_path

from edge.cli.backend_options import backend_options
from edge.client.errors import ClientError
from edge.client.in_process import HandlerThread, InProcessTransport
from edge.devapi import BackendError, CloudApi, Options

ACCOUNT = "admin"


@click.command()
@backend_options
def _options_from_variables(options: Options) -> Options:
    return options


def open_built_in(data_dir: str | None) -> tuple[InProcessTransport, str]:
    """Return a transport to a new built-in backend, and the API key of its `ACCOUNT` user."""
    # The default is the data folder of `hwlab-edge demo`, so that the demo's workbench shows these sessions.
    folder = Path(data_dir or os.environ.get("HWLAB_EDGE_DATA_DIR") or user_data_path("hwlab-edge") / "demo")
    try:
        options = _options_from_variables.main([], standalone_mode=False)
    except click.ClickException as error:
        message = f"A HWLAB_EDGE_ variable of the built-in backend is wrong. {error.format_message()}"
        raise ClientError("built_in_unavailable", message) from error

    async def create() -> CloudApi:
        return CloudApi(folder, options)

    thread = HandlerThread()
    try:
        backend = thread.run(create())
    except BackendError as error:
        thread.stop()
        raise ClientError("built_in_unavailable", str(error)) from error
    key = next(account.api_key for account in backend.accounts if account.username == ACCOUNT)
    return InProcessTransport(backend, thread), key
