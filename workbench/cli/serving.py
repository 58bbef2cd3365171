"""`workbench serve`."""

from typing import Any

import click

from workbench.cli import shared

_FILE = click.Path(exists=True, dir_okay=False)


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), help="By default 5006, or the next that is free.")
@click.option("--address", default="127.0.0.1", show_default=True, help="Any but loopback needs a login.")
@click.option("--oauth-provider", default="", metavar="NAME", help="One of Panel's, such as azurev2, okta or generic.")
@click.option("--certificate", type=_FILE, help="A PEM file, for HTTPS.")
@click.option("--certificate-key", type=_FILE, help="Its private key, if that is in another file.")
@click.option("--no-browser", is_flag=True, help="Print the link without opening it.")
@shared.workspace_option
def serve(no_browser: bool, **how: Any) -> None:
    """Run the app, the API and the schedules. Until there are users, only whoever has the printed link gets in."""
    from workbench.server import launch

    launch.serve(shared.workspace_folder(), launch.Listening(**how), open_browser=not no_browser, announce=shared.say)
