"""`home.triage`: what is new in a table since a recorded run, and its waivers."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import date
from typing import TYPE_CHECKING, Any

from pyroaring import FrozenBitMap

from workbench.core.clock import Clock
from workbench.core.errors import ConflictError, NotFoundError, RuleError
from workbench.core.words import counted, listing
from workbench.rules import details
from workbench.rules.filters import group_filter, matching
from workbench.rules.result import Result
from workbench.rules.triage import news
from workbench.rules.triage.news import Series
from workbench.rules.triage.waiving import waivers_for
from workbench.rules.waivers import MOST_WAIVERS, Waiver, WaiverState
from workbench.workspace.monitoring import violations
from workbench.workspace.monitoring.facts import COMPLETED, CheckRun

if TYPE_CHECKING:
    import pandas as pd

    from workbench.workspace.home import Workspace


class Triage:
    def __init__(self, home: Workspace) -> None:
        self._home = home

    def _checked(self, table: str | Result) -> Result:
        if isinstance(table, Result):
            return table
        return self._home.check(self._home.table(table), stored=True, clock=Clock(now=self._home.now()))

    def news(self, table: str | Result, since: int | None = None) -> Result:
        """The stored table's result, compared with the run `since` or else the previous one. It is not recorded."""
        result = self._checked(table)
        news.key_of(result)
        name = result.table.name
        run = self.previous_run(result) if since is None else self.run_of(name, since)
        if run is None:
            raise NotFoundError(f"{name} has no run to compare with. Run its checks first.")
        known = violations.earlier(self._followed(name, result), f"run {run.id}", lambda _: run.id)
        return result.compared_with(replace(known, run=run.id))

    def at_gate(self, table: str, result: Result) -> Result:
        """As a gate on that table's new violations would judge it, but nothing is accepted or recorded."""
        known = violations.for_gate(self._followed(table, result))
        nothing = {news.series_of(outcome): news.NONE_KNOWN for outcome in result.outcomes}
        return result.compared_with(replace(known, known=nothing | dict(known.known)), only_new=True)

    def _followed(self, table: str, result: Result) -> dict[Series, violations.Followed]:
        key = self._home.monitoring.key(table)
        return violations.loaded(self._home.catalog.store.rows(violations.QUERY, key, violations.row_key(result)))

    def previous_run(self, result: Result) -> CheckRun | None:
        """If the last run saw these very rows, it is the one before that."""
        name, store = result.table.name, self._home.catalog.store
        runs = [run for run in self._home.monitoring.runs(name) if run.status == COMPLETED][:2]
        seen = runs and store.rows(
            "SELECT 1 FROM check_runs WHERE id = ? AND version = ?", runs[0].id, result.table.version
        )
        return runs[-1 if seen else 0] if runs else None

    def run_of(self, table: str, number: int) -> CheckRun:
        run = self._home.monitoring.one_run(number)
        if run.table.lower() != table.lower() or run.status != COMPLETED:
            raise NotFoundError(f"Run {number} is no completed run of {table}. See: workbench history {table}")
        return run

    def waivers(self, table: str) -> pd.DataFrame:
        """Each with whether it applies to the stored table."""
        return details.waivers(self.waiver_states(table))

    def waiver_states(self, table: str | Result) -> list[WaiverState]:
        return self._checked(table).waiver_states()

    def waive(
        self,
        table: str | Result,
        rule: str,
        *,
        reason: str,
        key: Any = None,
        rows: int | Iterable[int] | None = None,
        until: date | str = "",
        owner: str = "",
    ) -> list[Waiver]:
        """Accepts a rule's failure in the stored table's row with some `key`, or in some `rows`, counted from 1.

        It holds through the day `until`, and only while the cells that the rule reads stay as they are.
        """
        home, result = self._home, self._checked(table)
        home.catalog.check_changeable(name := result.table.name)
        if result.table.version != home.catalog.entry(name).version:
            raise ConflictError(f"{name} has changed meanwhile, so nothing was waived. Look at the row again.")
        if (key is None) == (rows is None):
            raise RuleError("Give either the row's key or the rows' numbers.")
        outcomes = result.outcomes_of(rule)
        if broken := next((outcome for outcome in outcomes if not outcome.ran), None):
            raise RuleError(f"Rule {broken.name} did not run: {broken.message}")
        if not all(o.rule.level == "row" or (o.rule.level == "query" and o.marked) for o in outcomes):
            raise RuleError(f"{rule} does not mark rows, so it cannot be waived for one. Give it thresholds instead.")
        wanted = _numbered(result, rows) if rows is not None else _with_key(result, rule, key)
        signed = home.user if home.catalog.store.account else owner.strip() or home.user
        about = {"rule": outcomes[0].rule.id, "reason": reason, "owner": signed, "until": until}
        made = waivers_for(outcomes, wanted, result.table, result.declared, about)
        if any(waiver.has_expired(result.clock.local.date()) for waiver in made):
            raise RuleError(f"{until} is past, so the waiver would never hold.")
        home.rulebook.change_waivers(name, add=made)
        return made

    def withdraw(self, table: str, *waivers: str) -> None:
        """Takes back waivers, by their IDs."""
        self._home.catalog.check_changeable(table)
        self._home.rulebook.change_waivers(table, remove=waivers)


def _numbered(result: Result, rows: int | Iterable[int]) -> FrozenBitMap:
    given = list(rows) if isinstance(rows, Iterable) else [rows]
    if len(given) > MOST_WAIVERS:
        raise RuleError(
            f"That is {len(given):,} rows, and a table has at most {MOST_WAIVERS:,} waivers. Use thresholds."
        )
    if not given or not all(hasattr(row, "__index__") and 1 <= row <= result.table.rows for row in given):
        raise RuleError(f"rows must be whole numbers from 1 to {result.table.rows:,}.")
    return FrozenBitMap(row - 1 for row in given)


def _with_key(result: Result, rule: str, key: Any) -> FrozenBitMap:
    """The failing rows that have it: one value, a list of them, or a mapping from columns."""
    if not (isinstance(key, Mapping) or result.declared.key):
        raise RuleError(f"{result.table.name} has no key. Declare one, or give the row's number.")
    names: Sequence[str] = list(key) if isinstance(key, Mapping) else result.declared.key
    given = list(key.values()) if isinstance(key, Mapping) else list(key) if isinstance(key, list | tuple) else [key]
    if len(given) != len(names):
        raise RuleError(f"The key is {listing(names)}, so it takes {counted(len(names), 'value')}.")
    filters = group_filter(result.table, names, [None if value is None else str(value) for value in given])
    rows = result.failing_by_rule[result.outcomes_of(rule)[0].rule.id]
    for wanted in filters:
        rows &= matching(result.table, wanted)
    if not rows:
        raise RuleError(f"No row where {listing(filters)} fails {rule}, so there is nothing to waive.")
    return _numbered(result, [row + 1 for row in rows[: MOST_WAIVERS + 1]])
