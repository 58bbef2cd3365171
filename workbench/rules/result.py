"""What a check found: every failing row, with every reason."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from pyroaring import FrozenBitMap

from workbench.core.atomic import replacing
from workbench.core.clock import Clock
from workbench.core.errors import QualityError, RuleError, suggestion
from workbench.core.table import VIOLATIONS, Note
from workbench.core.words import counted, listing
from workbench.rules import details, flags
from workbench.rules.outcome import Outcome
from workbench.rules.rule import Declared, Rule
from workbench.rules.severity import LEVELS, STATUSES, kpi, worst
from workbench.rules.waivers import Waiver, WaiverState
from workbench.sources.read import source_files
from workbench.sources.row_sets import among, bitmap, every_row, numbers, sizes, union
from workbench.sources.table import Table
from workbench.targets import files

if TYPE_CHECKING:
    import pandas as pd

    from workbench.rules.triage.causes import Cause, Together
    from workbench.rules.triage.news import Earlier, Mended

COMPARED = ("new", "still", "fixed")
KINDS = ("open", "waived", *COMPARED)
"""Of violations."""
NO_RULES = "There is no active rule, so nothing was checked."


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    table: Table
    rules: tuple[Rule, ...]
    """As they were when they ran, with the inactive ones."""
    outcomes: tuple[Outcome, ...]
    clock: Clock
    others: Mapping[str, Table] = field(default_factory=dict)
    """The other tables that the rules read, by the names that the rules used."""
    declared: Declared = field(default_factory=Declared)
    flag_name: str = VIOLATIONS
    """What the first column is called when the rows are saved."""
    given_waivers: tuple[Waiver, ...] = ()
    earlier: Earlier | None = None
    """What it has been compared with."""
    counts_only_new: bool = False

    def _by_rule(self, kind: str) -> dict[str, FrozenBitMap]:
        """A rule counts once in a row, however many of its columns fail there."""
        found: dict[str, FrozenBitMap] = {}
        for outcome in self.outcomes:
            known, rows = found.get(outcome.rule.id), self.rows_of(outcome, kind)
            found[outcome.rule.id] = rows if known is None else union([known, rows])
        return found

    def rows_of(self, outcome: Outcome, kind: str) -> FrozenBitMap:
        """Those with its violations of one kind: failing, open, waived, new, still or fixed."""
        if kind in ("new", "still"):
            return getattr(outcome.news, kind, FrozenBitMap())
        if kind == "fixed":
            return self._mended.of(outcome)
        return (
            FrozenBitMap(outcome.waivers) if kind == "waived" else outcome.open if kind == "open" else outcome.failing
        )

    @cached_property
    def _mended(self) -> Mended:
        from workbench.rules.triage.news import Mended

        return Mended(self)

    @cached_property
    def open_by_rule(self) -> dict[str, FrozenBitMap]:
        return self._by_rule("open")

    @cached_property
    def waived_rows(self) -> int:
        """How many of the failing rows have only waived violations."""
        has_waivers = any(outcome.waivers for outcome in self.outcomes)
        return self.failed_rows - len(union(self.open_by_rule.values())) if has_waivers else 0

    @cached_property
    def failing_by_rule(self) -> dict[str, FrozenBitMap]:
        return self._by_rule("failing")

    @cached_property
    def failing(self) -> FrozenBitMap:
        return union(outcome.failing for outcome in self.outcomes)

    @property
    def failed_rows(self) -> int:
        return len(self.failing)

    @property
    def complete(self) -> bool:
        """Whether every rule ran. If not, both scores leave some out."""
        return bool(self.outcomes) and all(outcome.ran for outcome in self.outcomes)

    @property
    def notes(self) -> list[Note]:
        theirs = [
            replace(note, message=f"In {name}: {note.message}", rows=())
            for name, other in self.others.items()
            for note in other.notes
            if note.damage
        ]
        return [*self.table.notes, *theirs, *([] if self.outcomes else [Note("no_rules", NO_RULES)])]

    @property
    def highest_severity(self) -> str:
        damage = ["warning" for note in self.notes if note.damage]
        return worst([*(outcome.status for outcome in self.outcomes), *damage, "valid" if self.complete else "error"])

    @property
    def exit_code(self) -> int:
        return STATUSES.index(self.highest_severity) if self.complete else 4

    @property
    def row_score(self) -> float | None:
        """The share of rows with no violation. None if no rule judged rows."""
        judged = self.table.rows and any(o.ran and o.rule.level != "table" for o in self.outcomes)
        return 1 - self.failed_rows / self.table.rows if judged else None

    @property
    def kpi(self) -> float | None:
        """The share of the checks that ran which are at valid or warning."""
        return kpi([outcome.status for outcome in self.outcomes if outcome.ran])

    @property
    def sources(self) -> tuple[str, ...]:
        """Where the table, and the others that the rules read, came from."""
        return tuple({source for table in (self.table, *self.others.values()) for source in table.origin.sources})

    def failed_by_category(self) -> dict[str, int]:
        """How many rows fail any rule of each category that has one."""
        failing: dict[str, FrozenBitMap] = {}
        for outcome in self.outcomes:
            if outcome.counts_rows:
                failing[outcome.rule.category] = union(
                    [failing.get(outcome.rule.category, FrozenBitMap()), outcome.failing]
                )
        return dict(zip(failing, sizes(list(failing.values())), strict=True))

    @cached_property
    def _by_id(self) -> dict[str, list[Outcome]]:
        found: dict[str, list[Outcome]] = {}
        for outcome in self.outcomes:
            found.setdefault(outcome.rule.id.lower(), []).append(outcome)
        return found

    def outcomes_of(self, rule: str) -> list[Outcome]:
        """One for each of the rule's targets."""
        if found := self._by_id.get(str(rule).strip().lower()):
            return list(found)
        hint = suggestion(str(rule), self.failing_by_rule, listed="The IDs are")
        raise RuleError(f"No active rule has the ID {rule}.{hint}")

    def outcome(self, rule: str, target: str = "") -> Outcome:
        found = self.outcomes_of(rule)
        for outcome in found:
            if outcome.target.lower() == target.lower() or (len(found) == 1 and not target):
                return outcome
        raise RuleError(f"Say which of the targets of {rule}: {listing([outcome.target for outcome in found], 'or')}.")

    def to_dict(self, more_notes: Sequence[Note] = ()) -> dict[str, Any]:
        """What `workbench check --json` prints."""
        notes = [*self.notes, *more_notes]
        return {
            "highest_severity": self.highest_severity,
            "rows": self.table.rows,
            "failed_rows": self.failed_rows,
            "waived_rows": self.waived_rows,
            **({"compared_with": self.earlier.name, "only_new": self.counts_only_new} if self.earlier else {}),
            "row_score": self.row_score,
            "kpi": self.kpi,
            "complete": self.complete,
            "checked_at": self.clock.now.isoformat(timespec="seconds"),
            "notes": [note.message for note in notes],
            "note_details": [note.spec() for note in notes],
            "rules": [outcome.spec() for outcome in self.outcomes],
        }

    def summary(self) -> pd.DataFrame:
        """A row for each active rule, or for each of its targets."""
        return details.summary(self.outcomes)

    def rows(self, rule: str | None = None, limit: int | None = None, *, only: str = "failing") -> pd.DataFrame:
        """The failing rows, of one rule or of any, with their flags first. The index is the row's number, from 1.

        `only` takes open or waived and, once it has been compared, new, still or fixed.
        """
        import pandas as pd

        wanted = self._first(rule, limit, only)
        frame = self.flagged(wanted).to_pandas()
        frame.index = pd.Index(wanted + 1)
        return frame

    def _first(self, rule: str | None, limit: int | None, kind: str = "failing") -> np.ndarray[Any, Any]:
        if limit is not None and (not isinstance(limit, int | np.integer) or limit < 0):
            raise RuleError(f"limit must be a whole number of rows, not {limit}.")
        if rule is not None:
            outcome = self._having_run(rule)
            if outcome.found is not None and not outcome.marked:
                raise RuleError(
                    f"The query of {rule} does not return the table's key. Use failures({rule!r}) for its rows."
                )
        failing = self._having(kind, rule)
        return numbers(failing if limit is None or limit >= len(failing) else failing[:limit]).astype(np.int64)

    def _having(self, kind: str, rule: str | None = None) -> FrozenBitMap:
        if kind not in ("failing", *KINDS):
            raise RuleError(f"The kinds of rows are failing, {listing(KINDS)}, not {kind}.")
        if kind in COMPARED and self.earlier is None:
            raise RuleError(f"Only a comparison with an earlier run can tell which are {kind}. See docs/triage.md.")
        return union(self.rows_of(o, kind) for o in (self.outcomes if rule is None else self.outcomes_of(rule)))

    def _having_run(self, rule: str) -> Outcome:
        for outcome in self.outcomes_of(rule):
            if not outcome.ran:
                raise RuleError(f"Rule {outcome.name} did not run, so its rows are not known: {outcome.message}")
        return outcome

    def failures(self, rule: str) -> Table:
        """The rows that a query rule gave or, for any other rule, its failing rows with their flags."""
        found = self._having_run(rule).found
        return self.flagged(self._first(rule, None)) if found is None else found

    def cells(self) -> pd.DataFrame:
        """Every marked cell: its row (from 1), its column and the rule's ID."""
        return details.cells(self.outcomes)

    def messages(self, rule: str | None = None, limit: int | None = None) -> pd.DataFrame:
        """Each violation in the first `limit` failing rows, with its rule's message or else its description."""
        outcomes = self.outcomes if rule is None else self.outcomes_of(rule)
        return details.messages(self.table, outcomes, self._first(rule, limit))

    def groups(self) -> pd.DataFrame:
        """The result of each rule that has `group_by`, for each of its groups."""
        return details.groups(self.outcomes)

    def scores(self, by: str | Sequence[str]) -> pd.DataFrame:
        """For each value of some columns, its row score, and its KPI over the rules that are grouped by them."""
        return details.scores(self.table, self.outcomes, self.failing, [by] if isinstance(by, str) else list(by))

    def compared_with(self, earlier: Result | Earlier, *, only_new: bool = False) -> Result:
        """With each violation known as new, still failing or fixed. With `only_new`, statuses go by the new ones."""
        from workbench.rules.triage import news

        known = news.as_earlier(earlier, news.key_of(self)) if isinstance(earlier, Result) else earlier
        return news.only_new(news.compared(self, known)) if only_new else news.compared(self, known)

    def causes(self, rule: str) -> list[Cause]:
        """The values and dates in which a rule's failures concentrate. Empty if they are spread evenly."""
        from workbench.rules.triage.causes import causes

        return causes(self, self._having_run(rule).rule.id)

    def together(self, rule: str = "") -> list[Together]:
        """The pairs of rules that fail in the same rows far more often than chance would have it."""
        from workbench.rules.triage.causes import together

        return together(self, rule)

    def waivers(self) -> pd.DataFrame:
        """Each waiver, and whether it `applies`, has `expired`, or has `lapsed` since no failing row has its cells."""
        return details.waivers(self.waiver_states())

    def waiver_states(self) -> list[WaiverState]:
        """A waiver quotes its row, so a limited role sees only those that apply to what it sees."""
        given = () if "limited" in self.table.origin.found else self.given_waivers
        rows, today = dict[Waiver, list[int]](), self.clock.local.date()
        for row, waiver in dict.fromkeys(pair for outcome in self.outcomes for pair in outcome.waivers.items()):
            rows.setdefault(waiver, []).append(row)
        return [
            WaiverState(w, "applies" if w in rows else "expired" if w.has_expired(today) else "lapsed", rows.get(w, []))
            for w in dict.fromkeys([*given, *rows])
        ]

    def flagged(self, rows: Sequence[int] | np.ndarray[Any, Any]) -> Table:
        """These rows, counted from 0, with their flags first."""
        picked = np.asarray(rows, np.int64)
        return flags.with_flags(self.table.pick(picked), picked, self.failing_by_rule, self.flag_name)

    def with_flags(self) -> Table:
        """The whole table, with its flags first."""
        return flags.flagged(self.table, self.failing_by_rule, self.flag_name)

    def save(
        self,
        path: str | os.PathLike[str],
        *,
        rows: str | Iterable[int] = "all",
        rule: str | None = None,
        exact: bool = False,
    ) -> list[Note]:
        """Writes the rows, flags first, to a .csv or .parquet file, or as an annotated .xlsx workbook. Gives any notes.

        `rows` is `all`, a kind that `rows()` takes, or row numbers from 1. With `rule`, its `failures` are written.
        In CSV, text that a spreadsheet would run as a formula gets an apostrophe, unless `exact`.
        """
        target = Path(path).expanduser()
        files.check_target(target, (file for source in self.sources for file in source_files(source)))
        if rule is not None and (found := self._having_run(rule).found) is not None:
            return files.save(found, target, exact=exact)
        wanted, which = self._chosen(rows, rule)
        if target.suffix.lower() == ".xlsx":
            from workbench.reports.workbook import write_report

            with replacing(target) as staged:
                return write_report(self.here(), wanted[:], which, staged)
        table = self.with_flags() if len(wanted) == self.table.rows else self.with_flags().only(wanted)
        if not table.storage.engine or target.suffix.lower() == ".csv":
            return files.save(table, target, exact=exact)
        from workbench.targets.cluster import save_parquet

        save_parquet(table, target)
        return []

    def here(self) -> Result:
        """The same result, with its rows brought back if they are in a cluster."""
        if not self.table.storage.engine:
            return self
        table = self.table.here()
        failing = among([outcome.failing for outcome in self.outcomes], every_row(table))
        outcomes = (replace(outcome, failing=rows) for outcome, rows in zip(self.outcomes, failing, strict=True))
        return replace(self, table=table, outcomes=tuple(outcomes))

    def _chosen(self, rows: str | Iterable[int], rule: str | None) -> tuple[FrozenBitMap, str]:
        """The rows to save, and what they are in words."""
        total = self.table.rows
        if not isinstance(rows, str):
            given = rows if isinstance(rows, np.ndarray) else np.array(list(rows))
            if len(given) and (given.dtype.kind not in "iu" or given.min() < 1 or given.max() > total):
                raise RuleError(f"rows must be whole numbers from 1 to {total:,}, such as the index of result.rows().")
            wanted, which = bitmap(given - 1), "a selection"
        elif rows in ("all", "failing", *KINDS):
            wanted = every_row(self.table) if rows == "all" else self._having(rows, rule)
            which = "the failing rows" if rows == "failing" else f"the rows with violations that are {rows}"
        else:
            raise RuleError(f"rows must be all, failing, {listing(KINDS, 'or')}, or row numbers, not {rows}.")
        if rule is not None:
            wanted = every_row(self.table) & wanted & self.failing_by_rule[(name := self._having_run(rule).rule.id)]
            which = f"the rows that fail {name}"
        return wanted, f"all {counted(total, 'row')}" if len(
            wanted
        ) == total else f"{which}, {len(wanted):,} of {total:,}"

    def raise_for(self, level: str = "error") -> Result:
        """Raises `wb.QualityError` if any rule is at this level or worse, or could not run. Otherwise gives itself."""
        __tracebackhide__ = True  # so that pytest and IPython point at the caller
        if level not in LEVELS:
            raise RuleError(f"The level must be {listing(LEVELS, 'or')}, not {level}.")
        if self.complete and STATUSES.index(self.highest_severity) < STATUSES.index(level):
            return self
        bad = [o for o in self.outcomes if not o.ran or STATUSES.index(o.status) >= STATUSES.index(level)]
        notes = [f"- {note.message}" for note in self.notes if note.damage]
        raise QualityError(
            "\n".join([f"{self.table.name}, {self.headline()}", *details.faults(self.table, bad), *notes]), self
        )

    def _repr_html_(self) -> str:
        from workbench.reports.displays import result_html

        return result_html(self)

    def headline(self) -> str:
        if not self.outcomes:
            return NO_RULES
        broken = sum(not outcome.ran for outcome in self.outcomes)
        wholes = sum(bool(o.failed) and o.rule.level != "row" and not o.failing for o in self.outcomes)
        found = (
            f"{self.failed_rows:,} of {counted(self.table.rows, 'row')} {'fails' if self.failed_rows == 1 else 'fail'}"
        )
        found += f" ({self.waived_rows:,} waived)" * bool(self.waived_rows)
        if self.earlier:
            new = len(self._having("new"))
            found += f", {new:,} with {'a new violation' if new == 1 else 'new violations'}"
        found += f", and {counted(wholes, 'rule')} about the table {'fails' if wholes == 1 else 'fail'}" * bool(wholes)
        return f"{self.highest_severity}: {found}" + (
            f", and {counted(broken, 'rule')} could not run" if broken else ""
        )

    def __repr__(self) -> str:
        return f"Result for {self.table.name}, {self.headline()}"
