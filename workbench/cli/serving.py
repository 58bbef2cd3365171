"""`workbench serve`."""

import click

from workbench.cli import shared


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), help="By default 5006, or the next that is free.")
@click.option("--address", default="127.0.0.1", show_default=True, help="A loopback address to listen on.")
@click.option("--no-browser", is_flag=True, help="Print the link without opening it.")
@shared.workspace_option
def serve(port: int | None, address: str, no_browser: bool) -> None:
    """Open the app. Only whoever has the printed link gets in."""
    from workbench.server.launch import serve as launch

    launch(shared.workspace_folder(), address, port, open_browser=not no_browser, announce=shared.say)
