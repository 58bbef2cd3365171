"""Where alerts go: a webhook, Slack or email."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

from workbench.core.kinds import Choice, Count, Problem, Switch, Text, Texts
from workbench.core.secrets import Address, HasSecrets, SecretName
from workbench.rules.severity import LEVELS
from workbench.workspace.monitoring.selection import fits

WAIT_SECONDS = 10
Alert = dict[str, Any]


class Channel(HasSecrets):
    tables = Text(label="Only for the tables", doc="As schema.table, or with *. If left out, for all.", precedence=1)
    severity = Choice(LEVELS, "warning", label="From the severity", doc="Milder incidents send nothing.", precedence=1)
    with_values = Switch(
        False, label="Include cell values", doc="Whether examples and the rules' messages are sent.", precedence=1
    )

    def takes(self, table: str, severity: int) -> bool:
        return fits(self.tables, table) and severity > LEVELS.index(self.severity)

    def send(self, alert: Alert) -> None:
        raise NotImplementedError


class Webhook(Channel):
    """A JSON POST."""

    kind, title = "webhook", "Webhook"
    url = Address(label="URL", doc="Starting with https:// or http://.")
    url_env = SecretName(label="Or the variable with the URL", doc="For a URL that holds a secret.")
    authorization_env = SecretName(label="Variable with the Authorization header", doc="If it needs one.")

    def problems(self) -> Iterator[Problem]:
        if bool(self.url) == bool(self.url_env) or not re.match("https?://[^/]|$", self.url):
            yield Problem("url", "Give either a url, starting with https:// or http://, or url_env.")
        elif "hooks.slack.com" in self.url:
            yield Problem("url", "Slack's URL is a secret. Name its environment variable in url_env.")

    def send(self, alert: Alert) -> None:
        _post(
            self.secret("url_env") or self.url,
            alert | {"text": _for_slack(alert["text"])},
            self.secret("authorization_env"),
        )


class Slack(Channel):
    """A message through a Slack incoming webhook."""

    kind, title = "slack", "Slack"
    url_env = SecretName(required=True, label="Variable with the webhook's URL", doc="The URL is a secret.")

    def send(self, alert: Alert) -> None:
        _post(self.secret("url_env") or "", {"text": _for_slack(alert["text"]), "mrkdwn": False, "unfurl_links": False})


def _for_slack(text: str) -> str:
    """So that a name such as <!channel> calls nobody."""
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _post(url: str, body: Alert, authorization: str | None = None) -> None:
    from urllib.request import HTTPRedirectHandler, Request, build_opener

    class NoRedirects(HTTPRedirectHandler):
        """Following one would turn the POST into a GET, and a lost alert into a success."""

        def redirect_request(self, *_: object, **__: object) -> None:
            return None

    if not re.match("https?://", url):
        raise ValueError("its URL does not start with https:// or http://")
    headers = {"Content-Type": "application/json"} | ({"Authorization": authorization} if authorization else {})
    build_opener(NoRedirects).open(Request(url, json.dumps(body).encode(), headers), timeout=WAIT_SECONDS).close()


class Email(Channel):
    """A plain-text email, through an SMTP server."""

    kind, title = "email", "Email"
    to = Texts(required=True, doc="List the addresses.")
    sender = Text(required=True, label="From", doc="Give the sender's address.")
    host = Address(required=True, label="SMTP server", doc="Give its name.")
    port = Count(None, doc="If left out, the usual one.")
    security = Choice(
        {"starttls": "", "tls": "", "none": "not encrypted"}, "starttls", doc="How the line is protected."
    )
    user = Text(doc="If the server needs a login.")
    password_env = SecretName(label="Variable with the password", doc="An environment variable's name.")

    def problems(self) -> Iterator[Problem]:
        yield from super().problems()
        for key, given in (("to", self.to), ("sender", [self.sender] * bool(self.sender))):
            if odd := [address for address in given if not re.fullmatch(r"[^\s@<>,;]+@[^\s@<>,;]+", address.strip())]:
                yield Problem(key, f"{key} needs plain addresses, one to an entry, and {odd[0]!r} is none.")

    def send(self, alert: Alert) -> None:
        import smtplib
        import ssl
        from email.message import EmailMessage
        from email.utils import formatdate, make_msgid

        message = EmailMessage()
        message["Subject"] = " ".join(alert["text"].partition("\n")[0].replace("=?", "= ?").split())[:200]
        message["From"], message["To"] = self.sender.strip(), ", ".join(map(str.strip, self.to))
        message["Date"], message["Message-ID"] = formatdate(), make_msgid(domain=self.sender.strip().partition("@")[2])
        message.set_content(alert["text"])
        port, context = (
            self.port or {"starttls": 587, "tls": 465, "none": 25}[self.security],
            ssl.create_default_context(),
        )
        options: dict[str, Any] = {"timeout": WAIT_SECONDS} | ({"context": context} if self.security == "tls" else {})
        with (smtplib.SMTP_SSL if self.security == "tls" else smtplib.SMTP)(self.host, port, **options) as server:
            if self.security == "starttls":
                server.starttls(context=context)
            if self.user:
                server.login(self.user, self.secret("password_env") or "")
            server.send_message(message)


CHANNELS: dict[str, type[Channel]] = {kind.kind: kind for kind in (Webhook, Slack, Email)}
