"""The alerts that wait to be sent. Each is queued with the change that it tells of, and tried until it arrives."""

from __future__ import annotations

import json
from collections.abc import Callable
from datetime import datetime
from typing import Any

from workbench.core.errors import WorkbenchError, WorkspaceError
from workbench.core.words import listing
from workbench.workspace.monitoring.channels import CHANNELS, Alert, Channel
from workbench.workspace.monitoring.facts import iso
from workbench.workspace.monitoring.settings import Settings, filled
from workbench.workspace.store import ADMIN, Store, Transaction

RETRY_MINUTES = (1, 5, 15, 60, 180, 360, 720)
_SHOWN = ("id", "incident", "channel", "at", "status", "attempts", "due", "error")


class Alerts:
    def __init__(self, store: Store, settings: Settings, now: Callable[[], datetime]) -> None:
        self._store, self._settings, self._now = store, settings, now

    def settings(self) -> dict[str, Any]:
        """Of each channel, as the file has them."""
        self._store.needs(ADMIN, "see where alerts go")
        return self._settings.section("alerts")

    def drafted(self, name: str, spec: Any) -> Channel:
        if not isinstance(spec, dict) or (kind := str(spec.get("kind")).lower()) not in CHANNELS:
            raise WorkspaceError(f"The alert {name} needs a kind: {listing(list(CHANNELS), 'or')}.")
        return filled(CHANNELS[kind](name=name or "alert"), spec, f"The alert {name}")

    def add(self, name: str, kind: str, /, *, replace: bool = False, **settings: Any) -> None:
        self._settings.put("alerts", name, self.drafted(name, {"kind": kind, **settings}).spec(), replace=replace)

    def remove(self, name: str) -> None:
        self._settings.remove("alerts", name)
        self._store.rows("DELETE FROM alerts WHERE channel = ? AND status <> 'sent'", name)

    def test(self, channel: str | Channel) -> None:
        self._store.needs(ADMIN, "send alerts")
        if isinstance(channel, str):
            channel = self.drafted(channel, self._settings.entry("alerts", channel))
        if error := _sent(channel, {"status": "test", "text": "This is a test of workbench's alerts."}):
            raise WorkspaceError(f"The test did not arrive: {error}")

    def queue(self, transaction: Transaction, table: str, alert: Alert, with_values: Alert, above: int) -> None:
        """For an incident that has grown worse, only the channels that want none as mild as `above` are told.

        A channel that is set up wrongly still gets its alert, which then shows why it cannot be sent.
        """
        for name, spec in self._settings.section("alerts").items():
            try:
                channel = self.drafted(name, spec)
                wanted = channel.takes(table, alert["highest_severity"]) and not channel.takes(table, above)
                body = with_values if channel.with_values else alert
            except WorkspaceError:
                wanted, body = not above, alert
            if wanted:
                transaction.execute(
                    "INSERT INTO alerts (incident, channel, at, due, body) VALUES (?1, ?2, ?3, ?3, ?4)",
                    [alert["incident_id"], name, self._now().timestamp(), json.dumps(body)],
                )

    def deliver(self) -> None:
        """Those that are due. One incident's go in order, and a channel that has just failed is left alone."""
        failed: list[str] = []
        while found := self._take(failed):
            number, name, body, attempts = found
            try:
                error = _sent(self.drafted(name, self._settings.entry("alerts", name)), json.loads(body))
            except WorkbenchError as problem:
                error = str(problem)
            status = "sent" if not error else "waiting" if attempts <= len(RETRY_MINUTES) else "failed"
            self._store.rows("UPDATE alerts SET status = ?, error = ? WHERE id = ?", status, error, number)
            failed += [name] * bool(error)

    def _take(self, passed_over: list[str]) -> Any:
        """One statement puts its next try off, so that no other process sends it meanwhile."""
        first = (
            "SELECT id FROM alerts a WHERE status = 'waiting' AND due <= ?1 "
            "AND channel NOT IN (SELECT value FROM json_each(?2)) "
            "AND NOT EXISTS (SELECT 1 FROM alerts WHERE status = 'waiting' "
            "AND (incident, channel) = (a.incident, a.channel) AND id < a.id) ORDER BY id LIMIT 1"
        )
        values = self._now().timestamp(), json.dumps(passed_over)
        if not self._store.rows(first, *values):
            return None
        query = (
            "UPDATE alerts SET attempts = attempts + 1, due = ?1 + 60 * coalesce(?3 ->> attempts, 60) "
            f"WHERE id = ({first}) RETURNING id, channel, body, attempts"
        )
        return next(iter(self._store.rows(query, *values, json.dumps(RETRY_MINUTES))), None)

    def retry(self) -> None:
        """All that have not arrived, now."""
        self._store.needs(ADMIN, "send alerts")
        self._store.rows("UPDATE alerts SET status = 'waiting', due = 0 WHERE status <> 'sent' AND error <> ''")
        self.deliver()

    def deliveries(self, incident: int | None = None, most: int = 100) -> list[dict[str, Any]]:
        """Those that have not arrived, and then the latest. They are for admins."""
        if not self._store.may(ADMIN):
            return []
        query = (
            f"SELECT {', '.join(_SHOWN)} FROM alerts WHERE incident = coalesce(?, incident) ORDER BY status = 'sent', "
            "id DESC LIMIT ?"
        )
        rows = (dict(zip(_SHOWN, row, strict=True)) for row in self._store.rows(query, incident, most))
        return [
            row | {"at": iso(row["at"]), "due": iso(row["due"]) if row["status"] == "waiting" else ""} for row in rows
        ]


def _sent(channel: Channel, alert: Alert) -> str:
    """Why it did not arrive, or nothing."""
    try:
        channel.send(alert)
    except Exception as error:
        reason = error.reason if isinstance(getattr(error, "reason", None), OSError) else error  # type: ignore[attr-defined]
        return channel.hidden(" ".join(str(reason).split()))[:300] or type(error).__name__
    return ""
