"""`hwlab-edge demo`: the edge and the built-in backend in one process, on loopback."""

from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any

import click
from platformdirs import user_data_path

from edge.cli.backend_options import backend_options
from edge.cli.captures import record_flag
from edge.cli.flags import flag, make_settings, settings_flags
from edge.cli.help_groups import GroupedCommand
from edge.cli.process import run, until_stopped
from edge.cli.serve import start_edge
from edge.devapi import Backend, BackendError, Options, start_backend
from edge.server import Edge, Settings, StartError


@click.command(
    cls=GroupedCommand,
    groups={
        "Essentials": "--port --data-dir",
        "The built-in backend": "--pace --dialect --login-seconds",
        "A real model": "--model-url --model --model-key-file",
        "OIDC sign-in": "--oidc-issuer --oidc-client-id --oidc-client-secret-file",
    },
)
@settings_flags(
    Settings, "port", "policy", "policy_tests", "shadow_policy", "static", "public_origin", "admin_port"
)
@settings_flags(Settings, "backend", "identity_header", "sign_in_url", "trusted_proxy", "immutable")
@flag("data_dir", "DIR", "Where the backend keeps its data. [hwlab-edge/demo in your data folder]")
@flag("access_log", None, "Write a JSON line for each request.")
@record_flag
@backend_options
def demo(data_dir: str | None, access_log: bool, record: str | None, options: Options, **values: Any) -> None:
    """Run the edge and a built-in backend on this machine.

    It needs no flag, and prints its URL, a sign-in and an API key.
    """
    # Validate the settings before the backend starts. `upstream` is a placeholder until its port is known.
    settings = make_settings(Settings, values | {"upstream": "http://127.0.0.1", "environment": "demo"})
    folder = Path(data_dir) if data_dir else user_data_path("hwlab-edge") / "demo"

    async def main() -> int:
        async with AsyncExitStack() as stack:
            try:
                running = await start_backend(folder, options=options)
            except BackendError as error:
                raise StartError(str(error)) from error
            stack.push_async_callback(running.close)
            edge_settings = settings.model_copy(update={"upstream": running.url})
            edge = await start_edge(stack, edge_settings, access_log=access_log, record=record)
            return await until_stopped(edge, lambda: _print_welcome(edge, running, folder, options.dialect))

    run(main)


def _print_welcome(edge: Edge, backend: Backend, folder: Path, dialect: str | None) -> None:
    first, *others = backend.accounts
    lines = [
        f"The hwlab-edge demo is running. Open {click.style(edge.url, bold=True)}",
        "",
        f"  Username: {first.username}",
        f"  Password: {first.password}",
        f"  API key:  {first.api_key}",
        "",
        "For hwlab-cli or curl, in another terminal:",
        f"  export HWLAB_RUNTIME_WEB_URL={edge.url} HWLAB_API_KEY={first.api_key}",
        "",
        "More accounts (name, role, password, API key):",
        *(f"  {each.username}  {each.role}  {each.password}  {each.api_key}" for each in others),
        "",
        *(
            [f"It imitates the cloud-api of {dialect.title()} 2026, so some features are missing."]
            if dialect
            else []
        ),
        f"The built-in backend keeps its data in {folder}; its boards are simulated. Ctrl-C stops it.",
    ]
    click.echo("\n".join(lines))
