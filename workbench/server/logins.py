"""Who gets into the app: whoever has the link, a user with a password, or one whom an OAuth provider vouches for."""

import asyncio
import hashlib
import hmac
import secrets
import time
from collections import OrderedDict
from typing import Any, cast
from urllib.parse import urlsplit

from bokeh.server.auth_provider import AuthProvider
from tornado.web import HTTPError, OutputTransform, RequestHandler
from tornado.websocket import WebSocketHandler

from workbench.reports.nodes import el, styles, to_html
from workbench.workspace.access.accounts import SIGN_IN_DAYS, Visitor
from workbench.workspace.home import Workspace

MOST_TRIES, PAUSE_SECONDS = 5, 60


class NoFrames(OutputTransform):
    """Another site could lay its own page over ours, and have the user click on what they cannot see."""

    def transform_first_chunk(self, status_code: int, headers: Any, chunk: bytes, finishing: bool) -> Any:
        headers.update({"Content-Security-Policy": "frame-ancestors 'none'", "X-Frame-Options": "DENY"})
        headers.update({"X-Content-Type-Options": "nosniff", "Referrer-Policy": "same-origin"})
        return status_code, headers, chunk


def from_our_own_page(handler: RequestHandler) -> None:
    """A browser sends cookies along whichever site asks it to, but says which one did."""
    headers = handler.request.headers
    hosts = {host.lower() for host in (handler.request.host, headers.get("X-Forwarded-Host", "")) if host}
    if "Origin" in headers and urlsplit(headers["Origin"]).netloc.lower() not in hosts:
        raise HTTPError(403)


def _page(handler: RequestHandler, *content: Any) -> None:
    body = to_html(el("main", el("h1", "workbench"), content))
    head = '<meta charset="utf-8"><meta name="viewport" content="width=device-width"><title>workbench</title>'
    head += f"<style>{styles('login.css')}</style>"
    handler.finish(f'<!doctype html><html lang="en">{head}<link rel="icon" href="data:,">{body}</html>')


class Login(AuthProvider):
    """Each way in says who the `visitor` is. The page finds that on its request."""

    def __init__(self, home: Workspace) -> None:
        self.home = home
        super().__init__()

    async def visitor(self, handler: RequestHandler) -> Visitor | None:
        raise NotImplementedError

    @property
    def get_user_async(self) -> Any:
        async def user(handler: RequestHandler) -> str | None:
            if isinstance(handler, WebSocketHandler):
                from_our_own_page(handler)
            if handler.request.path.endswith("autoload.js"):  # which is for showing the app in other sites
                raise HTTPError(403)
            visitor = vars(handler.request)["visitor"] = await self.visitor(handler)
            return visitor.name if visitor else None

        return user

    @property
    def login_url(self) -> str:
        return "/login"


class TokenLogin(Login):
    """The link's token is exchanged for a cookie, so that the address bar need not keep it."""

    def __init__(self, home: Workspace) -> None:
        self.token = secrets.token_urlsafe(32)
        # Browsers share cookies between ports, so each server has one of its own.
        self._cookie = f"workbench-{secrets.token_hex(4)}"
        super().__init__(home)

    async def visitor(self, handler: RequestHandler) -> Visitor | None:
        def matches(given: str | None) -> bool:
            return hmac.compare_digest((given or "").encode(errors="replace"), self.token.encode())

        if matches(handler.get_query_argument("token", None)):
            handler.set_cookie(self._cookie, self.token, httponly=True, samesite="Lax")
        elif not matches(handler.get_cookie(self._cookie)):
            return None
        return Visitor(self.home.user, signed_in=False)

    @property
    def login_handler(self) -> Any:
        return _NoToken


class _NoToken(RequestHandler):
    def get(self) -> None:
        self.set_status(403)
        _page(self, el("p", "Open the link that workbench serve printed when it started. Its token lets you in."))


class PasswordLogin(Login):
    def __init__(self, home: Workspace) -> None:
        self.cookie = f"workbench-{hashlib.sha256(bytes(home.folder)).hexdigest()[:8]}"
        self.failures: OrderedDict[tuple[str, str], list[float]] = OrderedDict()
        self.hashing = asyncio.Semaphore(1)
        """Each hash takes 32 MB and a fifth of a second, which strangers must not be able to multiply."""
        super().__init__(home)

    async def visitor(self, handler: RequestHandler) -> Visitor | None:
        token = handler.get_cookie(self.cookie)
        return await asyncio.to_thread(self.home.team.users.signed_in, token) if token else None

    @property
    def login_handler(self) -> Any:
        return _SignIn

    @property
    def logout_url(self) -> str:
        return "/logout"

    @property
    def logout_handler(self) -> Any:
        return _SignOut


class _SignIn(RequestHandler):
    def get(self, problem: str = "") -> None:
        name = el("label", "Name", el("input", name="name", autocomplete="username", autofocus="on", required="on"))
        password = el("input", name="password", type="password", autocomplete="current-password", required="on")
        submit = el("input", type="submit", value="Sign in")
        alert = el("p", problem, role="alert") if problem else None
        _page(self, el("form", alert, name, el("label", "Password", password), submit, method="post"))

    async def post(self) -> None:
        from_our_own_page(self)
        login: PasswordLogin = cast(Any, self.application).auth_provider
        name = self.get_body_argument("name", "")[:200]
        password = self.get_body_argument("password", "", strip=False)[:1_001]
        who, now = (name.lower(), str(self.request.remote_ip)), time.monotonic()
        recent = [at for at in login.failures.pop(who, []) if at > now - PAUSE_SECONDS]
        login.failures[who] = recent + [now] * (len(recent) < MOST_TRIES)
        if len(login.failures) > 10_000:
            login.failures.popitem(last=False)
        if len(recent) >= MOST_TRIES:
            self.set_status(429)
            return self.get("Too many tries. Wait a minute.")
        async with login.hashing:
            token = await asyncio.to_thread(login.home.team.users.sign_in, name, password)
        if token is None:
            self.set_status(401)
            return self.get("That name or password is wrong.")
        login.failures.pop(who, None)
        is_secure = "https" in (self.request.protocol, self.request.headers.get("X-Forwarded-Proto"))
        self.set_cookie(login.cookie, token, expires_days=SIGN_IN_DAYS, httponly=True, samesite="Lax", secure=is_secure)
        wanted = urlsplit(self.get_query_argument("next", "").replace("[", "")).query  # never another site's address
        return self.redirect("/" + f"?{wanted}" * (wanted.isascii() and wanted.isprintable() and bool(wanted)))


class _SignOut(RequestHandler):
    def get(self) -> None:
        _page(self, el("form", el("input", type="submit", value="Sign out"), method="post"))

    async def post(self) -> None:
        from_our_own_page(self)
        login = cast(Any, self.application).auth_provider
        if isinstance(login, PasswordLogin) and (token := self.get_cookie(login.cookie)):
            await asyncio.to_thread(login.home.team.users.sign_out, token)
        self.clear_all_cookies()
        _page(self, el("p", "You are signed out. ", el("a", "Sign in again", href="/")))


class OAuthLogin(Login):
    """Panel speaks to the provider. Only those whom an admin has listed get in."""

    def __init__(self, home: Workspace) -> None:
        from panel.auth import OAuthProvider

        self._provider: Any = OAuthProvider()
        super().__init__(home)

    async def visitor(self, handler: RequestHandler) -> Visitor | None:
        name = await self._provider.get_user_async(handler)
        return Visitor(name, signed_in=True) if name else None

    @property
    def login_handler(self) -> Any:
        return self._provider.login_handler

    logout_url = PasswordLogin.logout_url
    logout_handler = PasswordLogin.logout_handler
