"""`home.monitoring`: recorded runs of a workspace's rules, and all that follows from them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import nullcontext, suppress
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from time import perf_counter
from typing import TYPE_CHECKING, Any

from workbench.core.clock import Clock
from workbench.core.errors import CancelledError, RuleError, WorkbenchError, WorkspaceError
from workbench.core.jobs import Job, part_of_job
from workbench.rules.evaluate import Scope
from workbench.rules.files import RuleSet
from workbench.rules.outcome import Outcome
from workbench.rules.partitions import Period, Window
from workbench.rules.past import Past
from workbench.rules.result import Result
from workbench.rules.rule import Rule
from workbench.rules.severity import EXECUTION_ERROR
from workbench.sources.table import Table
from workbench.workspace.catalog import Entry
from workbench.workspace.monitoring import history
from workbench.workspace.monitoring.alerts import Alerts
from workbench.workspace.monitoring.dashboard import Dashboard, dashboard
from workbench.workspace.monitoring.facts import COMPLETED, FAILED, CheckRun, Checks, iso, tally
from workbench.workspace.monitoring.incidents import Incidents
from workbench.workspace.monitoring.schedules import Schedules
from workbench.workspace.monitoring.selection import Selection
from workbench.workspace.monitoring.settings import Retention, Settings, filled
from workbench.workspace.monitoring.status import Asked, table_status
from workbench.workspace.monitoring.watched import active_rules

if TYPE_CHECKING:
    from workbench.flows.run import Run
    from workbench.workspace.home import Workspace

Evaluate = Callable[[RuleSet, Scope, Clock], Result]


def moment(given: datetime | date | str, what: str) -> datetime:
    """In UTC, unless it has a zone."""
    try:
        found = datetime.fromisoformat(str(given))
    except ValueError:
        raise WorkspaceError(f"{what} must be a date such as 2026-03-31, not {given}.") from None
    if not 1900 < found.year < 9000:
        raise WorkspaceError(f"{what} is out of range: {given}.")
    return found if found.tzinfo else found.replace(tzinfo=UTC)


class Monitoring:
    def __init__(self, home: Workspace) -> None:
        self._home, self._store = home, home.catalog.store
        self.settings = Settings(self._store)
        self.alerts = Alerts(self._store, self.settings, home.now)
        self.incidents = Incidents(self._store, self.alerts, home.now, home.user)
        self.schedules = Schedules(home, self.settings)

    def run(
        self,
        table: str = "",
        *,
        recent_days: int | None = None,
        recent_months: int | None = None,
        from_date: date | str | None = None,
        to_date: date | str | None = None,
        **selection: Any,
    ) -> Checks:
        """Runs and records the rules that match: by table, connection, column, labels, category, check_type or rule.

        The dates, or the numbers of recent days and months, are for partitioned rules.
        """
        start, end = (moment(day, "A window's end").date() if day else None for day in (from_date, to_date))
        if start and end and start > end:
            raise WorkspaceError(f"The window starts on {start}, which is after its end, {end}.")
        chosen = filled(Selection(), {"table": table, **selection}, "The selection")
        return self.run_selection(chosen, Window(recent_days, recent_months, start, end))

    def run_selection(
        self, selection: Selection, window: Window | None = None, *, started_by: str = "", watching_only: bool = False
    ) -> Checks:
        """A table that cannot be read fails its own run, and the others go on."""
        home, runs = self._home, list[CheckRun]()
        if selection.table.strip() and "*" not in selection.table:
            home.catalog.entry(selection.table)
        entries = [e for e in home.catalog.entries() if selection.takes_table(e.name, e.connection or "files")]

        def wanted(entry: Entry, rule: Rule, given: RuleSet) -> bool:
            if not selection.takes_rule(rule) or (
                watching_only and not selection.check_type and rule.check_type == "profiling"
            ):
                return False
            stored = home.catalog.described(entry)
            with suppress(WorkbenchError):  # a rule that is broken is run, to say so
                targets = rule.targets(stored, given.declared) if selection.asks_of_columns else [("", rule)]
                return any(selection.takes_target(aimed, stored, given.declared) for _, aimed in targets)
            return True

        for number, entry in enumerate(entries):

            def evaluate(given: RuleSet, scope: Scope, clock: Clock, entry: Entry = entry) -> Result:
                table = home.current(entry.name)
                scope = replace(scope, window=window or Window())
                if selection.asks_of_columns:
                    scope = replace(scope, takes=lambda aimed: selection.takes_target(aimed, table, given.declared))
                return home.evaluate(table, given, {}, home.current, clock, scope)

            with part_of_job(entry.name, number, len(entries)):
                run, _ = self.recorded(entry, evaluate, wanted, started_by, every_target=not selection.asks_of_columns)
            runs += [run] if run else []
        return Checks(runs)

    def recorded(
        self,
        entry: Entry,
        evaluate: Evaluate,
        wanted: Callable[[Entry, Rule, RuleSet], bool] | None = None,
        started_by: str = "",
        *,
        every_target: bool = True,
        now: datetime | None = None,
    ) -> tuple[CheckRun | None, WorkbenchError | None]:
        """The run, unless no rule was wanted, and what made it fail."""
        home, store, key, started = self._home, self._store, entry.name.lower(), perf_counter()
        now, given, every, retention = now or home.now(), RuleSet(), RuleSet(), self.settings.retention()
        failure: WorkbenchError | None = None
        try:
            every = home.rulebook.applying(entry.name)
            given = replace(every, rules=[rule for rule in every.rules if not wanted or wanted(entry, rule, every)])
            if not any(rule.active for rule in given.rules):
                return None, None
        except RuleError as error:
            failure = error
        rules = [rule for rule in given.rules if rule.active]
        run = CheckRun(
            0, entry.name, iso(now.timestamp()), started_by=started_by or home.user, rule_ids=[r.id for r in rules]
        )
        with store.claim() as claim:
            with store.transaction() as transaction:
                run = history.begin(transaction, key, run, now, claim.id)
            try:
                if failure:
                    raise failure
                scope = Scope(history.RecordedPast(store, key, now))
                result = evaluate(given, scope, Clock(given.timezone or "UTC", now))
                figures = {name: getattr(result, name) for name in ("highest_severity", "failed_rows", "row_score")}
                run = replace(run, status=COMPLETED, rows=result.table.rows, result=result, **figures)
                outcomes, failure = list(result.outcomes), None
            except WorkbenchError as error:
                failure, run = error, replace(run, status=FAILED, message=str(error))
                is_cancelled = isinstance(error, CancelledError)
                outcomes = [Outcome(rule, EXECUTION_ERROR, message=str(error)) for rule in rules if not is_cancelled]
            run = replace(run, seconds=round(perf_counter() - started, 3), counts=tally(outcomes))
            watching = {rule.id for rule in every.rules if rule.active and rule.check_type != "profiling"}
            is_whole = every_target and watching <= set(run.rule_ids)
            # In a job of its own, since a cancel must not keep a run from being recorded.
            run = Job().run(
                lambda: self._record(entry, run, now, rules, outcomes, failure, is_whole, every_target, retention)
            )
        active_rules(home.rulebook)  # now, so that the dashboard need not
        if isinstance(failure, CancelledError):
            raise failure
        self.alerts.deliver()
        return run, failure

    def _record(
        self,
        entry: Entry,
        run: CheckRun,
        now: datetime,
        rules: list[Rule],
        outcomes: list[Outcome],
        failure: WorkbenchError | None,
        is_whole: bool,
        every_target: bool,
        retention: Retention,
    ) -> CheckRun:
        key, result = entry.name.lower(), run.result
        about = {
            "table": entry.name,
            "connection": entry.connection or "files",
            "run": run.id,
            "last_seen": run.started_at,
        }
        keeping = history.keeping(self._home.catalog, result) if result and retention.failing_rows else nullcontext()
        with keeping as kept, self._store.transaction() as transaction:
            history.finish(transaction, run, is_whole=is_whole)
            history.add_results(transaction, key, run.id, now, rules, outcomes, every_target=every_target or not result)
            if result:
                self.incidents.after_run(transaction, key, about, outcomes, result.table)
            elif not isinstance(failure, CancelledError):
                self.incidents.after_failure(transaction, key, about, "run", run.message)
            if kept and result:
                history.keep(transaction, key, run.id, result, *kept)
            history.prune(transaction, key, retention, now)
        return replace(run, has_rows=bool(kept))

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
        return history.past_when_browsing(self._store, table.name.lower(), table.version, clock.now)

    def _key(self, table: str) -> str:
        return self._home.catalog.entry(table).name.lower()

    def runs(self, table: str, most: int = 100) -> list[CheckRun]:
        """The latest first."""
        return history.runs(self._store, "key = ?", self._key(table), most=most)

    def runs_on(self, day: str, most: int = 500) -> list[CheckRun]:
        """Of every table, on a day in UTC."""
        start = moment(day, "The day")
        return history.runs(
            self._store, "at >= ? AND at < ?", start.timestamp(), (start + timedelta(1)).timestamp(), most=most
        )

    def one_run(self, number: int) -> CheckRun:
        for run in history.runs(self._store, "id = ?", number) if abs(number) < 2**63 else ():
            return run
        raise WorkspaceError(f"There is no run {number}.")

    def result(self, run: int) -> Result:
        """Of a recent run, with the table as it was then."""
        return history.kept_result(self._home.catalog, self.one_run(run))

    def results(self, table: str, rule_id: str, group: str = "") -> list[dict[str, Any]]:
        """Each recorded result of a rule, oldest first, with the `rule` as it was then."""
        return history.results(self._store, self._key(table), rule_id, group)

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
        rules = active_rules(self._home.rulebook)[entry.name.lower()]
        return table_status(self._store, self._key(table), entry, rules, asked)

    def dashboard(self, days: int = 30) -> Dashboard:
        keys: Mapping[str, str] = {name: name.lower() for name in self._home.tables()}
        return dashboard(self._store, keys, active_rules(self._home.rulebook), self._home.now(), days)

    def keep(self, **settings: int) -> Retention:
        """Sets `failing_rows`, the runs of each table whose rows are kept, or `days`, how long results are."""
        made = filled(Retention(), self.settings.section("keep") | settings, "keep")
        if settings:
            self.settings.edit("keep", lambda known: known.update(failing_rows=made.failing_rows, days=made.days))
        return made
