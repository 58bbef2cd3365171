"""The server behind a notebook's frame. It reads its settings from standard input, and ends when that closes.

A frame on another port gets no cookies, so the secret is a part of every address. That address is saved with the
notebook, where others may read it, so a connection must also come from the same user of the machine.
"""

import json
import secrets
import signal
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from bokeh.server.auth_provider import AuthProvider
from panel.io.server import get_server
from tornado.netutil import bind_sockets
from tornado.web import HTTPError, RequestHandler

from workbench.core.jobs import cancel_all
from workbench.server.peers import is_own_user
from workbench.ui.app import App
from workbench.workspace.home import Workspace

ADDRESS = "127.0.0.1"


class OwnUserOnly(AuthProvider):
    @property
    def get_user(self) -> Any:
        def user(handler: RequestHandler) -> str:
            connection: Any = handler.request.connection
            if not is_own_user(connection.stream.socket):
                raise HTTPError(403)
            return "owner"

        return user

    @property
    def login_url(self) -> str:
        return "/"


def main() -> None:
    settings = json.loads(sys.stdin.readline())
    folder, user, proxy = Path(settings["folder"]), settings["user"], settings["proxy"]
    with bind_sockets(0, ADDRESS)[0] as free:  # the proxy's path has the port in it, so that must be known first
        port = free.getsockname()[1]
    prefix = (f"{proxy}proxy/absolute/{port}/" if proxy else "/") + secrets.token_urlsafe(24)
    server = get_server(
        {"/": lambda: App(Workspace(folder, user=user)).page},
        port,
        ADDRESS,
        title="workbench",
        prefix=prefix,
        auth_provider=OwnUserOnly(),
        # A hub's host name is not known here. A websocket needs the secret path and a signed session all the same.
        websocket_origin=["*"] if proxy else [f"{ADDRESS}:{port}"],
        sign_sessions=True,
        secret_key=secrets.token_bytes(32),
        # Jupyter's own cookies and token come along, and have no place in the page.
        include_cookies=[],
        include_headers=[],
    )
    server.start()
    print(f"{'' if proxy else f'http://{ADDRESS}:{port}'}{prefix}/", flush=True)

    def wait_for_the_end() -> None:
        sys.stdin.read()
        server.io_loop.add_callback(server.io_loop.stop)

    threading.Thread(target=wait_for_the_end, daemon=True).start()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        server.io_loop.start()
    cancel_all()


if __name__ == "__main__":
    main()
