"""`workbench serve`: on loopback, for whoever has the link."""

import errno
import hmac
import html
import secrets
import signal
import threading
import webbrowser
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from bokeh.server.auth_provider import AuthProvider
from panel.io.server import get_server
from tornado.web import RequestHandler

from workbench.core.errors import WorkbenchError
from workbench.core.jobs import cancel_all
from workbench.engines.duck import scratch_folder
from workbench.server.page import is_loopback, page
from workbench.workspace.home import Workspace
from workbench.workspace.monitoring.schedules import Scheduler

FIRST_PORT = 5006


class _NoToken(RequestHandler):
    def get(self) -> None:
        self.set_status(403)
        self.set_header("Content-Type", "text/plain; charset=utf-8")
        self.write("Open the link that workbench serve printed when it started. It carries the token that lets you in.")


class TokenLogin(AuthProvider):
    """The link's token is exchanged for a cookie, so that the address bar need not keep it."""

    def __init__(self) -> None:
        self.token = secrets.token_urlsafe(32)
        # Browsers share cookies between ports, so each server has one of its own.
        self.cookie = f"workbench-{secrets.token_hex(4)}"
        super().__init__()

    def _user(self, handler: RequestHandler) -> str | None:
        def matches(given: str | None) -> bool:
            return hmac.compare_digest((given or "").encode(errors="replace"), self.token.encode())

        if matches(handler.get_query_argument("token", None)):
            handler.set_cookie(self.cookie, self.token, httponly=True, samesite="Lax")
            return "owner"
        return "owner" if matches(handler.get_cookie(self.cookie)) else None

    @property
    def get_user(self) -> Any:
        return self._user

    @property
    def login_url(self) -> str:
        return "/login"

    @property
    def login_handler(self) -> Any:
        return _NoToken


def serve(folder: Path, address: str, port: int | None, *, open_browser: bool, announce: Callable[[str], None]) -> None:
    if not is_loopback(address):
        raise WorkbenchError(
            f"Without a login, workbench listens only on this machine, and {address} would let others in. "
            "Leave --address out, and reach it from elsewhere through an SSH tunnel."
        )
    home, login = Workspace(folder), TokenLogin()
    host = f"[{address}]" if ":" in address else address
    server = _listening(
        home.folder, address, host, [port] if port is not None else range(FIRST_PORT, FIRST_PORT + 50), login
    )
    link = f"http://{host}:{server.port}/?token={login.token}"
    server.start()
    announce(f"Workspace: {home.folder}\nOpen {link}\nPress Ctrl+C to stop.")
    if open_browser:
        threading.Thread(target=_open, args=[link], daemon=True).start()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), Scheduler(home):
        server.io_loop.start()
    cancel_all()  # or the process would wait for their threads


def _listening(folder: Path, address: str, host: str, ports: list[int] | range, login: TokenLogin) -> Any:
    for port in ports:
        try:
            server = get_server(
                {"/": lambda: page(folder)},
                port,
                address,
                title="workbench",
                auth_provider=login,
                # Signed, or a websocket could start a session without ever passing the login.
                sign_sessions=True,
                secret_key=secrets.token_bytes(32),
                exclude_cookies=[login.cookie],
                exclude_headers=["Cookie"],
            )
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise WorkbenchError(f"Cannot listen on {host}:{port}: {error.strerror}.") from None
        else:
            server._tornado.websocket_origins.update(f"{name}:{server.port}" for name in (host, "localhost"))
            return server
    raise WorkbenchError(f"Port {ports[-1]} is in use. Choose another with --port.")


def _open(link: str) -> None:
    """Through a private file, since other users can read the command line of the browser."""
    file = scratch_folder() / "open.html"
    file.write_text(f'<meta http-equiv="refresh" content="0;url={html.escape(link)}">', encoding="utf-8")
    webbrowser.open(file.as_uri())
