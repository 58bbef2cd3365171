"""A clock that a test moves, a shop whose days it plays, and real listeners for alerts."""

import email
import email.policy
import json
import random
import threading
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

from aiosmtpd.controller import Controller
from helpers import rule
from servers import free_port

import workbench as wb

START = datetime(2026, 3, 2, 5, tzinfo=UTC)  # a Monday
RULES = [
    rule("quantity > 0", id="positive", group_by=["vendor"]),
    {"id": "mail", "kind": "not_blank", "column": "email", "severity": "warning", "labels": ["contact"]},
    {"id": "volume", "kind": "anomaly", "allow_empty": True},
    {"id": "columns", "kind": "same_schema", "severity": "fatal", "allow_empty": True},
    rule("quantity < 3", id="curious", check_type="profiling"),
]


class Shop:
    """Each day's file has that day's orders: about 200 on a weekday, and 60 at the weekend."""

    def __init__(self, folder="home"):
        self.now, self._chance = START, random.Random(7)
        self.home = wb.Workspace(folder, user="analyst", now=lambda: self.now)
        self.deliver()
        self.home.import_table("orders.csv", "sales.orders")
        self.home.add_rules("sales.orders", RULES)

    def deliver(self, share=1.0, negative=0, blank=0, renamed=False):
        count = round((200 if self.now.weekday() < 5 else 60) * self._chance.gauss(1, 0.03) * share)
        lines = [
            f"{n},{self.now.date()},{'AB'[n % 2]},{-77 if n < negative * 2 and n % 2 else 1 + n % 5},{'' if n < blank else 'a@b.c'},x"
            for n in range(count)
        ]
        Path("orders.csv").write_text(
            f"id,day,vendor,quantity,email,{'remark' if renamed else 'note'}\n" + "\n".join(lines)
        )

    def go_to(self, day, **later):
        self.now = START + timedelta(day, **later)


@contextmanager
def listeners():
    """`posts` and `mails` are what has arrived. While `answer` is not 200, posts are turned away."""
    heard = SimpleNamespace(posts=[], mails=[], answer=200)

    class Posts(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            heard.posts += [(self.path, body)] * (heard.answer == 200)
            self.send_response(heard.answer)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

        def log_message(self, *_):
            pass

    class Mails:
        async def handle_DATA(self, server, session, envelope):
            heard.mails.append(
                (envelope.rcpt_tos, email.message_from_bytes(envelope.content, policy=email.policy.default))
            )
            return "250 OK"

    with ThreadingHTTPServer(("127.0.0.1", 0), Posts) as web:
        threading.Thread(target=web.serve_forever, args=[0.02], daemon=True).start()
        (
            post_office := Controller(Mails(), hostname="127.0.0.1", port=free_port(), server_hostname="localhost")
        ).start()
        heard.url = f"http://127.0.0.1:{web.server_port}"
        heard.smtp = {"host": "127.0.0.1", "port": post_office.port, "security": "none", "sender": "dq@example.com"}
        try:
            yield heard
        finally:
            post_office.stop()
            web.shutdown()
