"""`home.monitoring`: recorded runs of a workspace's rules, and all that follows from them."""

from __future__ import annotations

import json
from collections.abc import Iterable
from datetime import UTC, date, datetime, timedelta
from typing import TYPE_CHECKING, Any

from workbench.core.clock import Clock
from workbench.core.errors import NotFoundError, WorkbenchError, WorkspaceError
from workbench.core.jobs import part_of_job
from workbench.rules.partitions import Period, Window
from workbench.rules.past import Past
from workbench.rules.result import Result
from workbench.sources.table import Table
from workbench.workspace.access.limits import OPEN
from workbench.workspace.access.policies import digest
from workbench.workspace.monitoring import history, samples
from workbench.workspace.monitoring.alerts import Alerts
from workbench.workspace.monitoring.dashboard import Dashboard, dashboard
from workbench.workspace.monitoring.facts import CheckRun, Checks, iso
from workbench.workspace.monitoring.incidents import Incidents
from workbench.workspace.monitoring.recording import Request, record
from workbench.workspace.monitoring.schedules import Schedules
from workbench.workspace.monitoring.selection import Selection
from workbench.workspace.monitoring.settings import Retention, Settings, filled
from workbench.workspace.monitoring.status import Asked, table_status
from workbench.workspace.monitoring.watched import active_rules
from workbench.workspace.store import EDITOR

if TYPE_CHECKING:
    from workbench.flows.run import Run
    from workbench.workspace.home import Workspace


def moment(given: datetime | date | str, what: str) -> datetime:
    """In UTC, unless it has a zone."""
    try:
        found = datetime.fromisoformat(str(given))
    except ValueError:
        raise WorkspaceError(f"{what} must be a date such as 2026-03-31, not {given}.") from None
    if not 1900 < found.year < 9000:
        raise WorkspaceError(f"{what} is out of range: {given}.")
    return found if found.tzinfo else found.replace(tzinfo=UTC)


def window_of(days: int | None, months: int | None, start: date | str | None, end: date | str | None) -> Window:
    first, last = (moment(day, "A window's end").date() if day else None for day in (start, end))
    if first and last and first > last:
        raise WorkspaceError(f"The window starts on {first}, which is after its end, {last}.")
    return Window(days, months, first, last)


class Monitoring:
    def __init__(self, home: Workspace) -> None:
        self._home, self._store = home, home.catalog.store
        self.settings = Settings(self._store)
        self.alerts = Alerts(self._store, self.settings, home.now)
        self.incidents = Incidents(self._store, self.alerts, home.now, home.user, self._sees_whole)
        self.schedules = Schedules(home, self.settings)

    def run(
        self,
        table: str = "",
        *,
        recent_days: int | None = None,
        recent_months: int | None = None,
        from_date: date | str | None = None,
        to_date: date | str | None = None,
        only_new: bool = False,
        **selection: Any,
    ) -> Checks:
        """Runs and records the rules that match: by table, connection, column, labels, category, check_type or rule.

        The dates, or the numbers of recent days and months, are for partitioned rules. With `only_new`, the verdict
        that is given goes by the violations that are new since the last accepted run.
        """
        chosen = filled(Selection(), {"table": table, **selection}, "The selection")
        if table.strip() and "*" not in table:
            self._home.catalog.entry(table)
        return self.run_selection(
            chosen, window=window_of(recent_days, recent_months, from_date, to_date), only_new=only_new
        )

    def run_selection(self, selection: Selection, *, started_by: str = "", **how: Any) -> Checks:
        """A table that cannot be read fails its own run, and the others go on."""
        home, runs = self._home, list[CheckRun]()
        self._store.needs(EDITOR, "run checks")
        entries = [e for e in home.catalog.entries() if selection.takes_table(e.name, e.connection_name)]
        for number, entry in enumerate(entries):
            with part_of_job(entry.name, number, len(entries)):
                ended = record(home, entry.name, Request(started_by or home.user, home.now(), selection, **how))
            runs += ended[:1] if ended else ()
        return Checks(runs)

    def run_workflow(self, name: str, configuration: str = "") -> Run:
        """For a run that nobody is watching, whose failure is an incident."""
        from workbench.workspace.running import run

        key = f"workflow {name.lower()}"
        about = {"table": name, "connection": "", "run": None, "last_seen": iso(self._home.now().timestamp())}
        try:
            done = run(name, configuration, workspace=self._home)
        except WorkbenchError as error:
            with self._store.transaction() as transaction:
                self.incidents.after_failure(transaction, key, about, "workflow", str(error))
            self.alerts.deliver()
            raise
        with self._store.transaction() as transaction:
            self.incidents.after_run(transaction, key, about, [], None)
        return done

    def past_of(self, table: Table, clock: Clock) -> Past:
        return history.past_when_browsing(self._store, self.key(table.name), table.version, clock.now)

    def key(self, table: str) -> str:
        """Under which this user's history of a table is kept."""
        return self._keys([self._home.catalog.entry(table).name]).popitem()[1]

    def _keys(self, tables: Iterable[str]) -> dict[str, str]:
        """A role that is limited in a table, or in one that its rules read, has a history of its own."""
        limits, keys = self._home.catalog.limits(), {name: name.lower() for name in tables}
        for name, key in keys.items() if limits else ():
            read = [
                key,
                *(other for (other,) in self._store.rows("SELECT other FROM reads WHERE key = ? ORDER BY 1", key)),
            ]
            if limited := {other: policy for other in read if (policy := limits.on_name(other)) != OPEN}:
                keys[name] = f"{key}@{digest(limited)}"
        return keys

    def _sees_whole(self, key: str) -> bool:
        """A workflow's failure may quote any table."""
        catalog = self._home.catalog
        return not catalog.limits() or bool(catalog.find(key) and self.key(key) == key)

    def runs(self, table: str, most: int = 100) -> list[CheckRun]:
        """The latest first."""
        return history.runs(self._store, "key = ?", self.key(table), most=most)

    def _seen(self, where: str, *values: object, most: int = 1) -> list[CheckRun]:
        keys = json.dumps(list(self._keys(self._home.tables()).values()))
        return history.runs(
            self._store, f"{where} AND +key IN (SELECT value FROM json_each(?))", *values, keys, most=most
        )

    def runs_on(self, day: str, most: int = 500) -> list[CheckRun]:
        """Of every table, on a day in UTC."""
        start = moment(day, "The day")
        return self._seen("at >= ? AND at < ?", start.timestamp(), (start + timedelta(1)).timestamp(), most=most)

    def one_run(self, number: int) -> CheckRun:
        for run in self._seen("id = ?", number) if abs(number) < 2**63 else ():
            return run
        raise NotFoundError(f"There is no run {number}.")

    def samples(self, table: str, check_type: str = "monitoring", time_scale: str = "") -> list[dict[str, Any]]:
        """The bad values that runs have collected."""
        return samples.latest(self._store, self.key(table), check_type, time_scale)

    def result(self, run: int) -> Result:
        """Of a recent run, with the table as it was then."""
        return history.kept_result(self._home.catalog.whole, self.one_run(run))

    def results(self, table: str, rule_id: str, group: str = "") -> list[dict[str, Any]]:
        """Each recorded result of a rule, oldest first, with the `rule` as it was then."""
        return history.results(self._store, self.key(table), rule_id, group)

    def status(
        self,
        table: str,
        *,
        months: int = 1,
        since: datetime | date | str | None = None,
        profiling: bool = False,
        monitoring: bool = True,
        partitioned: bool = True,
        **only: str,
    ) -> dict[str, Any]:
        """Of the last `months`, or `since` a time. `only` takes a group, a rule, a category and a family."""
        entry, now = self._home.catalog.entry(table), self._home.now()
        month = Period(now.date().replace(day=1), True).moved(-min(max(months, 0), 1_200)).start
        start = moment(since, "since") if since else moment(month, "since") + timedelta(now.day - 1)
        types = {"profiling": profiling, "monitoring": monitoring, "partitioned": partitioned}
        asked = Asked(start, list(filter(types.get, types)), bool(since), **only)
        rules = active_rules(self._home.as_role(None).rulebook)[entry.name.lower()]
        return table_status(self._store, self.key(table), entry, rules, asked)

    def dashboard(self, days: int = 30) -> Dashboard:
        keys = self._keys(self._home.tables())
        return dashboard(self._store, keys, active_rules(self._home.as_role(None).rulebook), self._home.now(), days)

    def keep(self, **settings: int) -> Retention:
        """Sets `failing_rows`, the runs of each table whose rows are kept, or `days`, how long results are."""
        made = filled(Retention(), self.settings.section("keep") | settings, "keep")
        if settings:
            self.settings.edit("keep", lambda known: known.update(failing_rows=made.failing_rows, days=made.days))
        return made
