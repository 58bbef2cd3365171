"""One recorded run of one table: as it really is, and then as each role that is limited in it sees it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from datetime import datetime
from time import perf_counter
from typing import TYPE_CHECKING, Any

from workbench.core.clock import Clock
from workbench.core.errors import AccessError, CancelledError, RuleError, WorkbenchError
from workbench.core.jobs import come_what_may
from workbench.core.storage import Numbers
from workbench.rules.evaluate import Scope
from workbench.rules.files import RuleSet
from workbench.rules.outcome import Outcome
from workbench.rules.partitions import Window
from workbench.rules.result import Result
from workbench.rules.rule import Rule
from workbench.rules.severity import EXECUTION_ERROR
from workbench.rules.triage.news import Series, marks_of
from workbench.sources.table import Table
from workbench.workspace.catalog import Entry
from workbench.workspace.checking import evaluate
from workbench.workspace.monitoring import history, samples, violations
from workbench.workspace.monitoring.facts import COMPLETED, FAILED, CheckRun, iso, tally
from workbench.workspace.monitoring.selection import Selection
from workbench.workspace.monitoring.watched import active_rules
from workbench.workspace.store import EDITOR, VIEWER

if TYPE_CHECKING:
    from workbench.workspace.home import Workspace

Ended = tuple[CheckRun, WorkbenchError | None]


@dataclass(frozen=True)
class Request:
    started_by: str
    now: datetime
    selection: Selection = field(default_factory=Selection)
    window: Window = field(default_factory=Window)
    watching_only: bool = False
    """Whether profiling rules are left out, unless the selection asks for them."""
    stored: bool = False
    timezone: str = ""
    tables: Mapping[str, Any] = field(default_factory=dict)
    with_samples: bool = False
    only_new: bool = False
    """Whether the caller is told of new violations alone. What is recorded is always the whole."""
    since: int | None = None


def record(home: Workspace, name: str, request: Request) -> Ended | None:
    """The run as this user may see it, and what made it fail. None if no rule was wanted."""
    home.catalog.store.needs(EDITOR, "run checks")
    whole = home.as_role(None)
    if request.since is not None:
        home.triage.run_of(whole.catalog.entry(name).name, request.since)
    recording = _Recording(whole, whole.catalog.entry(name), request)
    if not (recording.rules or recording.broken):
        return None
    key = recording.entry.name.lower()
    ended = {key: recording.run(whole, key, recording.broken)}
    for role in (EDITOR, VIEWER) if not isinstance(ended[key][1], CancelledError) else ():
        seen = whole.as_role(role)
        if seen.catalog.limits() and seen.has(name) and (own := seen.monitoring.key(name)) not in ended:
            failure = recording.broken or (
                ended[key][1] and AccessError("A source could not be read. An admin can see why.")
            )
            ended[own] = recording.run(seen, own, failure)
    active_rules(whole.rulebook)  # now, so that the dashboard need not
    if cancelled := next((error for _, error in ended.values() if isinstance(error, CancelledError)), None):
        raise cancelled
    whole.monitoring.alerts.deliver()
    return ended[home.monitoring.key(name)]


class _Recording:
    def __init__(self, whole: Workspace, entry: Entry, request: Request) -> None:
        self._whole, self.entry, self._request, self._store = whole, entry, request, whole.catalog.store
        self._retention, self._every = whole.monitoring.settings.retention(), RuleSet()
        self.broken: WorkbenchError | None = None
        try:
            self._every = whole.rulebook.applying(entry.name)
        except RuleError as error:
            self.broken = error
        self.rules = list(filter(self._is_wanted, self._every.rules))

    def _is_wanted(self, rule: Rule) -> bool:
        selection, declared = self._request.selection, self._every.declared
        only_explores = self._request.watching_only and not selection.check_type and rule.check_type == "profiling"
        if only_explores or not selection.takes_rule(rule):
            return False
        if not selection.asks_of_columns:
            return True
        stored = self._whole.catalog.described(self.entry)
        try:
            return any(selection.takes_target(aimed, stored, declared) for _, aimed in rule.targets(stored, declared))
        except WorkbenchError:  # a rule that is broken is run, to say so
            return True

    def run(self, home: Workspace, key: str, failure: WorkbenchError | None) -> Ended:
        request, started, read, marks = self._request, perf_counter(), set[str](), None
        run = CheckRun(
            0,
            self.entry.name,
            iso(request.now.timestamp()),
            started_by=request.started_by,
            rule_ids=[rule.id for rule in self.rules],
        )
        with self._store.claim() as claim:
            with self._store.transaction() as transaction:
                run = history.begin(transaction, key, run, request.now, claim.id)
            try:
                if failure:
                    raise failure
                result = self._evaluate(home, key, read.add)
                marks = self._marks(result)
                figures = {
                    name: getattr(result, name)
                    for name in ("highest_severity", "failed_rows", "waived_rows", "row_score")
                }
                run = replace(run, status=COMPLETED, rows=result.table.rows, result=result, **figures)
                outcomes = list(result.outcomes)
            except WorkbenchError as error:
                failure, run = error, replace(run, status=FAILED, message=str(error))
                rules = [] if isinstance(error, CancelledError) else self.rules
                outcomes = [Outcome(rule, EXECUTION_ERROR, message=str(error)) for rule in rules]
            run = replace(run, seconds=round(perf_counter() - started, 3), counts=tally(outcomes))
            return come_what_may(lambda: self._save(key, run, outcomes, failure, read, marks)), failure

    def _evaluate(self, home: Workspace, key: str, note: Callable[[str], None]) -> Result:
        request, is_whole = self._request, home is self._whole

        def opened(name: str) -> Table:
            note(name.lower())
            return home.current(name) if is_whole and not request.stored else home.table(name)

        table, declared = opened(self.entry.name), self._every.declared
        scope = Scope(
            history.RecordedPast(self._store, key, request.now),
            request.window,
            lambda aimed: request.selection.takes_target(aimed, table, declared),
        )
        is_all = request.selection.spec() == Selection().spec() and not request.watching_only  # then inactive ones too
        given = self._every if is_all else replace(self._every, rules=self.rules)
        clock = Clock(request.timezone or given.timezone or "UTC", request.now)
        return evaluate(home, table, given, request.tables if is_whole else {}, opened, clock, scope)

    def _marks(self, result: Result) -> Mapping[Series, Numbers] | None:
        """None for a table without a key, unless the caller needs one."""
        is_asked = self._request.only_new or self._request.since is not None
        key = result.declared.key
        return marks_of(result) if is_asked or (key and all(map(result.table.find, key))) else None

    def _save(
        self,
        key: str,
        run: CheckRun,
        outcomes: list[Outcome],
        failure: WorkbenchError | None,
        read: set[str],
        marks: Mapping[Series, Numbers] | None,
    ) -> CheckRun:
        entry, result, now, incidents = self.entry, run.result, self._request.now, self._whole.monitoring.incidents
        every_target = not (self._request.selection.asks_of_columns and result)
        watching = {rule.id for rule in self._every.rules if rule.active and rule.check_type != "profiling"}
        about = {"table": entry.name, "connection": entry.connection_name, "run": run.id, "last_seen": run.started_at}
        found = samples.collected(result) if result and self._request.with_samples else []
        keeping = (
            history.keeping(self._whole.catalog, result) if result and self._retention.failing_rows else nullcontext()
        )
        with keeping as kept, self._store.transaction() as transaction:
            history.finish(transaction, run, is_whole=every_target and watching <= set(run.rule_ids))
            history.add_results(transaction, key, run.id, now, self.rules, outcomes, every_target=every_target)
            samples.keep(transaction, key, now, found)
            if key == entry.name.lower():
                for other in read - {key}:
                    transaction.execute("INSERT OR IGNORE INTO reads VALUES (?, ?)", [key, other])
                if result:
                    incidents.after_run(transaction, key, about, outcomes, result.table)
                elif not isinstance(failure, CancelledError):
                    incidents.after_failure(transaction, key, about, "run", run.message)
            if kept and result:
                history.keep(transaction, key, run.id, result, *kept)
            history.prune(transaction, key, self._retention, now)
            if result and marks is not None:
                how: dict[str, Any] = {"since": self._request.since, "only_new": self._request.only_new}
                result = violations.follow(transaction, key, run.id, result, marks, **how)
                run = replace(
                    run, result=result, highest_severity=result.highest_severity, counts=tally(result.outcomes)
                )
        return replace(run, has_rows=bool(kept))
