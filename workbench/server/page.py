"""The page that one visitor gets, under `workbench serve` and `panel serve` alike."""

import ipaddress
import logging
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import panel as pn
from tornado.websocket import WebSocketClosedError

from workbench.core.errors import WorkbenchError
from workbench.ui.app import App
from workbench.workspace.home import Workspace
from workbench.workspace.store import EDITOR

TURNED_AWAY = (
    "This workbench has no login, so it opens only on the machine that runs it, at localhost.\n"
    "To share it, add users and run workbench serve."
)
_PROXY_HEADERS = ("Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Real-Ip")
# A tab that is closed while something is on its way to it is no fault.
logging.getLogger("asyncio").addFilter(
    lambda record: not (record.exc_info and record.exc_info[0] is WebSocketClosedError)
)


def is_loopback(host: str | None) -> bool:
    try:
        address = ipaddress.ip_address(host or "")
    except ValueError:
        return host == "localhost"
    return bool((getattr(address, "ipv4_mapped", None) or address).is_loopback)


def is_local(request: Any) -> bool:
    """Behind a proxy everyone seems local, and so does a web page whose host name has been pointed at 127.0.0.1."""
    proxied = any(header in request.headers for header in _PROXY_HEADERS)
    return is_loopback(request.remote_ip) and is_loopback(urlsplit(f"//{request.host}").hostname) and not proxied


def page(folder: Path | None = None) -> pn.viewable.Viewable:
    """The app on a workspace: by default $WORKBENCH_HOME, or else ./workbench-home."""
    context: Any = pn.state.curdoc and pn.state.curdoc.session_context
    # Bokeh's stand-in for the request takes its headers from the visitor's own token; this is the real one.
    request = context and context.request and context.request._request
    visitor, user = getattr(request, "visitor", None), _signed_in_user()
    if request and not (visitor or user or is_local(request)):
        return pn.pane.Str(TURNED_AWAY, margin=40)
    try:
        home = Workspace(folder)
        if visitor:  # of workbench serve
            return App(home.as_user(visitor.name, signed_in=visitor.signed_in)).page
        return App(home.as_user(user, unlisted=EDITOR) if user else home).page
    except WorkbenchError as error:
        return pn.pane.Str(str(error), margin=40)


def _signed_in_user() -> str:
    has_login = pn.config.oauth_provider or pn.config.basic_auth
    user = pn.state.user if has_login else None
    return "" if user in (None, "guest") else str(user)
