"""`workbench serve`: the app, the API and the schedules, in one process and on one port."""

import asyncio
import errno
import html
import logging
import secrets
import signal
import threading
import webbrowser
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import panel as pn
from panel.io.server import get_server

from workbench.core.errors import WorkbenchError, suggestion
from workbench.core.jobs import cancel_all
from workbench.engines.duck import scratch_folder
from workbench.server.api.gate import MOST_BYTES, Gate
from workbench.server.logins import Login, NoFrames, OAuthLogin, PasswordLogin, TokenLogin
from workbench.server.page import is_loopback, page
from workbench.workspace.home import Workspace
from workbench.workspace.jobs import Queue
from workbench.workspace.monitoring.schedules import Scheduler
from workbench.workspace.store import is_workspace

FIRST_PORT = 5006
# Bokeh warns of any origin being let in, and cannot know that the login checks it.
logging.getLogger("bokeh.server.util").addFilter(lambda record: "Host wildcard" not in record.getMessage())


@dataclass(frozen=True)
class Listening:
    address: str = "127.0.0.1"
    port: int | None = None
    oauth_provider: str = ""
    certificate: str | None = None
    certificate_key: str | None = None

    @property
    def host(self) -> str:
        return f"[{self.address}]" if ":" in self.address else self.address


def serve(folder: Path, how: Listening, *, open_browser: bool, announce: Callable[[str], None]) -> None:
    has_passwords = is_workspace(folder) and Workspace(folder).team.users.have_passwords()
    if not (is_loopback(how.address) or has_passwords or how.oauth_provider):
        raise WorkbenchError(
            f"Without a login, workbench listens only on this machine, and {how.address} would let others in. "
            "Add a first user, with workbench users add NAME --role admin, or give --oauth-provider."
        )
    home = Workspace(folder)
    login = (
        _oauth(home, how.oauth_provider)
        if how.oauth_provider
        else PasswordLogin(home)
        if has_passwords
        else TokenLogin(home)
    )
    with closing(Queue(home)) as queue:
        server = _listening(home, how, login, _routes(queue))
        link = f"http{'s' * bool(how.certificate)}://{how.host}:{server.port}/"
        link += f"?token={login.token}" if isinstance(login, TokenLogin) else ""
        server.start()
        announce(f"Workspace: {home.folder}\nOpen {link}\nPress Ctrl+C to stop.")
        if not (is_loopback(how.address) or how.certificate):
            announce("Passwords and keys travel unencrypted. Give --certificate, or put a proxy with HTTPS in front.")
        if open_browser and is_loopback(how.address):
            threading.Thread(target=_open, args=[link], daemon=True).start()
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt), Scheduler(home):
            server.io_loop.start()
    cancel_all()  # or the process would wait for their threads


def _oauth(home: Workspace, provider: str) -> Login:
    from panel.auth import AUTH_PROVIDERS

    if provider not in AUTH_PROVIDERS:
        raise WorkbenchError(
            f"There is no OAuth provider {provider}.{suggestion(provider, AUTH_PROVIDERS, listed='There are')}"
        )
    if not pn.config.oauth_key:
        raise WorkbenchError("OAuth needs the environment variables PANEL_OAUTH_KEY and PANEL_OAUTH_SECRET.")
    if not home.team.users():
        raise WorkbenchError(
            "Nobody could get in. Add a first user, with workbench users add NAME --role admin --no-password."
        )
    settings: Any = pn.config
    settings.oauth_provider, settings.cookie_secret = provider, settings.cookie_secret or secrets.token_hex(32)
    return OAuthLogin(home)


def _routes(queue: Queue) -> Callable[[], Awaitable[Any]]:
    """They take half a second to make, which the app's first page should not wait for."""
    lock = threading.Lock()

    @cache
    def made() -> Any:
        from workbench.server.api.app import application

        return application(queue)

    def once() -> Any:
        with lock:
            return made()

    async def routes() -> Any:
        return made() if made.cache_info().currsize else await asyncio.to_thread(once)

    return routes


def _listening(home: Workspace, how: Listening, login: Login, routes: Callable[[], Awaitable[Any]]) -> Any:
    ports = [how.port] if how.port is not None else range(FIRST_PORT, FIRST_PORT + 50)
    for port in ports:
        try:
            server = get_server(
                {"/": lambda: page(home.folder)},
                port,
                how.address,
                title="workbench",
                auth_provider=login,
                extra_patterns=[(r"/api(?:/.*)?", Gate, {"home": home, "routes": routes, "visitor": login.visitor})],
                # Its name is not known here. The login lets a websocket in only from the page's own origin.
                websocket_origin=["*"],
                # Signed, or a websocket could start a session without ever passing the login.
                sign_sessions=True,
                secret_key=secrets.token_bytes(32),
                include_cookies=[],
                include_headers=[],
                ssl_certfile=how.certificate,
                ssl_keyfile=how.certificate_key,
                http_server_kwargs={"max_body_size": MOST_BYTES},
            )
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise WorkbenchError(f"Cannot listen on {how.host}:{port}: {error.strerror}.") from None
        else:
            server._tornado.add_transform(NoFrames)
            return server
    raise WorkbenchError(f"Port {ports[-1]} is in use. Choose another with --port.")


def _open(link: str) -> None:
    """Through a private file, since other users can read the command line of the browser."""
    file = scratch_folder() / "open.html"
    file.write_text(f'<meta http-equiv="refresh" content="0;url={html.escape(link)}">', encoding="utf-8")
    webbrowser.open(file.as_uri())
