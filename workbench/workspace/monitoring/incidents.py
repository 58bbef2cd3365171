"""Repeated failures, gathered by table, category and family of rule."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime, timedelta
from functools import cache
from typing import Any

from workbench.core.errors import NotFoundError, WorkspaceError
from workbench.core.words import counted, listing
from workbench.rules import details
from workbench.rules.outcome import Outcome
from workbench.rules.severity import STATUSES, worst
from workbench.sources.table import Table
from workbench.workspace.monitoring.alerts import Alerts
from workbench.workspace.monitoring.facts import checks_in, iso
from workbench.workspace.monitoring.selection import fits
from workbench.workspace.store import Store, Transaction

STATES = ("open", "acknowledged", "resolved", "muted")
JOINS_FOR = timedelta(60)
AVAILABILITY = "Availability"
"""The category of a run that failed as a whole, which is one incident however many rules it had."""


@dataclass(frozen=True)
class Incident:
    id: int
    table: str
    """Or a scheduled workflow's name."""
    connection: str
    category: str
    family: str
    first_seen: str
    last_seen: str
    severity: str
    failed_checks: int
    rule_ids: list[str]
    check_type: str = ""
    run: int | None = None
    """The last that failed."""
    status: str = "open"
    ticket: str = ""
    passing_since: str = ""
    """Set while all of its rules pass again."""
    group: str = ""
    details: list[str] = field(default_factory=list)
    """These two may hold cell values."""
    events: list[dict[str, str]] = field(default_factory=list)
    """Each has `at`, `user`, `status` and `comment`."""

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @property
    def what(self) -> str:
        if self.category == AVAILABILITY:
            return (
                f"the workflow {self.table} failed"
                if self.family == "workflow"
                else f"{self.table} could not be checked"
            )
        return f"{self.category} of {self.table} ({listing(self.rule_ids, most=5)})"

    def alert(self, *, with_values: bool = False) -> dict[str, Any]:
        schema, _, table = self.table.partition(".") if self.family != "workflow" else ("", "", self.table)
        event = self.events[-1]
        lines = [
            f"Incident {self.id} is {self.status}: {self.what}",
            f"Severity {self.severity}; {counted(self.failed_checks, 'failed check')} since {self.first_seen}.",
            *[f"{event['user']}: {event['comment']}"] * bool(event["comment"]),
            *[f"Ticket: {self.ticket}"] * bool(self.ticket),
            *(self.details if with_values else ()),
        ]
        return {
            "incident_id": self.id,
            "connection": self.connection,
            "schema": schema,
            "table": table,
            "first_seen": self.first_seen,
            "last_seen": self.last_seen,
            "data_group_name": (self.group if with_values else "(withheld)") if self.group else "no grouping",
            "quality_dimension": self.category,
            "check_category": self.family,
            "check_type": self.check_type,
            "check_name": ", ".join(self.rule_ids),
            "highest_severity": STATUSES.index(self.severity),
            "failed_checks_count": self.failed_checks,
            "status": self.status,
            "issue_url": self.ticket,
            "text": "\n".join(lines),
        }


def _is_failure(check: Outcome) -> bool:
    """A rule that only lacks rows or history has found nothing wrong."""
    return not check.ran or (check.status != "valid" and check.failed > 0)


class Incidents:
    def __init__(
        self, store: Store, alerts: Alerts, now: Callable[[], datetime], user: str, sees: Callable[[str], bool]
    ) -> None:
        """An incident tells of the whole table, so it is for whoever `sees` all of that."""
        self._store, self._alerts, self._now, self._user, self._sees = store, alerts, now, user, sees

    def __call__(self, status: str | Iterable[str] = (), table: str = "", most: int = 500) -> list[Incident]:
        """The open ones first, and then the latest."""
        wanted = ([status] if isinstance(status, str) else list(status)) or list(STATES)
        query = (
            "SELECT key, id, facts FROM incidents WHERE status IN (SELECT value FROM json_each(?)) ORDER BY status <> "
            "'open', id DESC"
        )
        sees, rows = cache(self._sees), self._store.rows(query, json.dumps(list(map(_state, wanted))))
        found = (_incident(*row) for key, *row in rows if sees(key))
        return [incident for incident in found if fits(table, incident.table)][:most]

    def __getitem__(self, number: int) -> Incident:
        found = self._store.rows("SELECT key, facts FROM incidents WHERE id = ?", number) if abs(number) < 2**63 else []
        if found and self._sees(found[0][0]):
            return _incident(number, found[0][1])
        raise NotFoundError(f"There is no incident {number}.")

    def update(self, number: int, status: str = "", *, comment: str = "", ticket: str | None = None) -> Incident:
        """A new status sends an alert. A comment or a ticket alone does not."""
        if ticket and not re.fullmatch(r"https?://[^\s/]\S{0,2000}", ticket := ticket.strip()):
            raise WorkspaceError("A ticket is a link that starts with https:// or http://.")
        with self._store.transaction() as transaction:
            old = self[number]
            new = replace(old, status=_state(status or old.status), ticket=old.ticket if ticket is None else ticket)
            if new != old or comment.strip():
                new = self._save(transaction, new, self._user, comment.strip()[:4_000], tells=new.status != old.status)
        self._alerts.deliver()
        return new

    def _save(
        self, transaction: Transaction, incident: Incident, user: str = "", comment: str = "", *, tells: bool = False
    ) -> Incident:
        if user:
            event = {"at": iso(self._now().timestamp()), "user": user, "status": incident.status, "comment": comment}
            incident = replace(incident, events=[*incident.events, event])
        facts = json.dumps({key: value for key, value in incident.to_dict().items() if key != "id"})
        transaction.execute(
            "UPDATE incidents SET status = ?, facts = ? WHERE id = ?", [incident.status, facts, incident.id]
        )
        if tells:
            self._tell(transaction, incident)
        return incident

    def _tell(self, transaction: Transaction, incident: Incident, above: int = 0) -> None:
        self._alerts.queue(transaction, incident.table, incident.alert(), incident.alert(with_values=True), above)

    def _unresolved(self, transaction: Transaction, key: str) -> list[Incident]:
        query = "SELECT id, facts FROM incidents WHERE key = ? AND status <> 'resolved' ORDER BY id DESC"
        return [_incident(*row) for row in transaction.execute(query, [key]).fetchall()]

    def _gather(self, transaction: Transaction, key: str, found: Incident) -> None:
        for old in self._unresolved(transaction, key):
            age = datetime.fromisoformat(found.last_seen) - datetime.fromisoformat(old.first_seen)
            if (old.category, old.family) == (found.category, found.family) and age <= JOINS_FOR:
                joined = replace(
                    found,
                    **{name: getattr(old, name) for name in ("id", "first_seen", "status", "ticket", "events")},
                    severity=worst([old.severity, found.severity]),
                    failed_checks=old.failed_checks + found.failed_checks,
                    rule_ids=list(dict.fromkeys([*old.rule_ids, *found.rule_ids])),
                )
                self._save(transaction, joined)
                if joined.severity != old.severity and old.status == "open":
                    self._tell(transaction, joined, above=STATUSES.index(old.severity))
                return
        number = transaction.execute(
            "INSERT INTO incidents (key, status, facts) VALUES (?, 'open', '')", [key]
        ).lastrowid
        self._save(transaction, replace(found, id=number or 0), "workbench", tells=True)

    def after_failure(
        self, transaction: Transaction, key: str, about: Mapping[str, Any], family: str, message: str
    ) -> None:
        """`about` has the `table`, its `connection`, the `run`, and the time as `last_seen`."""
        found = Incident(
            0,
            **about,
            first_seen=about["last_seen"],
            category=AVAILABILITY,
            family=family,
            severity="error",
            failed_checks=1,
            rule_ids=[],
            details=[message],
        )
        self._gather(transaction, key, found)

    def after_run(
        self,
        transaction: Transaction,
        key: str,
        about: Mapping[str, Any],
        outcomes: Sequence[Outcome],
        table: Table | None,
    ) -> None:
        watching = [outcome for outcome in outcomes if outcome.rule.check_type != "profiling"]
        failing: dict[tuple[str, str], list[Outcome]] = {}
        for outcome in watching:
            if any(_is_failure(check) for _, check in checks_in(outcome)):
                failing.setdefault((outcome.rule.category, outcome.rule.family()), []).append(outcome)
        for (category, family), own in failing.items():
            checks = [check for outcome in own for _, check in checks_in(outcome) if _is_failure(check)]
            assert table is not None
            found = Incident(
                0,
                **about,
                first_seen=about["last_seen"],
                category=category,
                family=family,
                severity=worst(check.status for check in checks),
                failed_checks=len(checks),
                rule_ids=list(dict.fromkeys(outcome.rule.id for outcome in own)),
                check_type=own[0].rule.check_type,
                group=listing([g.label for check in checks for g in check.groups if g.status != "valid"], most=5),
                details=[line[:500] for line in details.faults(table, own[:3])],
            )
            self._gather(transaction, key, found)
        ran = {outcome.rule.id for outcome in watching}
        for old in self._unresolved(transaction, key):
            if (old.category, old.family) not in failing and not old.passing_since and ran >= set(old.rule_ids):
                self._save(transaction, replace(old, passing_since=about["last_seen"]))


def _incident(number: int, facts: str) -> Incident:
    return Incident(number, **json.loads(facts))


def _state(word: str) -> str:
    if word.strip().lower() not in STATES:
        raise WorkspaceError(f"An incident is {listing(STATES, 'or')}, not {word}.")
    return word.strip().lower()
