"""Hands requests under /api from the app's own server to the routes, once their key and their size have passed."""

import asyncio
import json
import logging
from collections.abc import Awaitable, Callable
from typing import Any
from urllib.parse import unquote

from tornado.web import RequestHandler, stream_request_body

from workbench.core.errors import AccessError
from workbench.workspace.access.accounts import Visitor
from workbench.workspace.home import Workspace

MOST_BYTES = 1_000_000
_DRAINED_BYTES = 64_000_000
"""A client that is still sending may never read a refusal, so a body of up to this size is let through, unread."""
_log = logging.getLogger(__name__)


@stream_request_body
class Gate(RequestHandler):
    def initialize(
        self,
        home: Workspace,
        routes: Callable[[], Awaitable[Any]],
        visitor: Callable[[RequestHandler], Awaitable[Visitor | None]],
    ) -> None:
        """`visitor` knows who has signed in to the app, which is enough for reading the documentation."""
        self._home, self._routes, self._visitor = home, routes, visitor
        self._body, self._size = bytearray(), 0

    def set_default_headers(self) -> None:
        self.set_header("Cache-Control", "no-store")

    def prepare(self) -> None:
        connection: Any = self.request.connection
        connection.set_max_body_size(_DRAINED_BYTES)
        if (length := self.request.headers.get("Content-Length", "")).isdecimal() and float(length) > _DRAINED_BYTES:
            self._refuse(413, f"A request's body has at most {MOST_BYTES:,} bytes.")

    def data_received(self, chunk: bytes) -> None:
        self._size += len(chunk)
        self._body += chunk * (self._size <= MOST_BYTES)

    def _refuse(self, code: int, message: str) -> None:
        self.set_status(code)
        self.set_header("Content-Type", "application/json")
        if code == 401:
            self.set_header("WWW-Authenticate", "Bearer")
        self.finish(json.dumps({"message": message}))

    def write_error(self, status_code: int, **_: Any) -> None:
        self._refuse(status_code, f"{self._reason}.")

    def _caller(self) -> Workspace | None:
        scheme, _, key = self.request.headers.get("Authorization", "").strip().partition(" ")
        holder = self._home.team.keys.holder(key.strip()) if scheme.lower() == "bearer" else None
        return self._home.as_user(holder.name, signed_in=holder.signed_in) if holder else None

    async def get(self) -> None:
        path, home = self.request.path, None
        is_documentation = path in ("/api/docs", "/api/openapi.json") or path.startswith("/api/docs/static/")
        if path != "/api/ishealthy" and not (is_documentation and await self._visitor(self)):
            try:
                home = await asyncio.to_thread(self._caller)
            except AccessError:
                home = None
            if home is None:
                other_way = " Or open the app first, in this browser." * is_documentation
                return self._refuse(401, f"Send a valid API key, as Authorization: Bearer KEY.{other_way}")
        if self._size > MOST_BYTES:
            return self._refuse(413, f"A request's body has at most {MOST_BYTES:,} bytes.")
        try:
            await (await self._routes())(self._scope(home), self._receive, self._send)
        except Exception:
            _log.exception("%s %s failed", self.request.method, path)
            self.clear()
            self._refuse(500, "Something unexpected went wrong. The server's log has more.")
        return None

    post = put = delete = patch = head = options = get

    def _scope(self, home: Workspace | None) -> dict[str, Any]:
        """In ASGI's terms. Every body is JSON, whatever a pipeline calls it."""
        request = self.request
        headers = {"content-type": "application/json", "host": "workbench"}
        return {
            "type": "http",
            "asgi": {"version": "3.0", "spec_version": "2.4"},
            "http_version": "1.1",
            "method": request.method,
            "scheme": request.protocol,
            "path": unquote(request.path),
            "root_path": "",
            "query_string": request.query.encode("latin-1", errors="replace"),
            "headers": [(name.encode(), value.encode()) for name, value in headers.items()],
            "home": home,
        }

    async def _receive(self) -> dict[str, Any]:
        return {"type": "http.request", "body": bytes(self._body)}

    async def _send(self, message: dict[str, Any]) -> None:
        if message["type"] == "http.response.start":
            self.set_status(message["status"])
            for name, value in message["headers"]:
                self.set_header(name.decode(), value.decode("latin-1"))
        elif body := message.get("body"):
            self.write(body)

    def compute_etag(self) -> None:
        return None
