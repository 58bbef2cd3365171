"""What a check found: every failing row, with every reason."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from pyroaring import FrozenBitMap

from workbench.core.clock import Clock
from workbench.core.errors import RuleError, suggestion
from workbench.core.table import Note
from workbench.core.words import counted
from workbench.rules import flags
from workbench.rules.rule import Rule
from workbench.rules.severity import EXECUTION_ERROR, LEVELS, STATUSES, worst
from workbench.rules.verdicts import numbers
from workbench.sources.read import source_files
from workbench.sources.table import Table
from workbench.targets import files

if TYPE_CHECKING:
    import pandas as pd

NO_RULES = "There is no active rule, so nothing was checked."


@dataclass(frozen=True)
class Outcome:
    """One rule's result."""

    rule: Rule
    status: str
    passed: int = 0
    blank: int = 0
    filtered: int = 0
    failing: FrozenBitMap = field(default_factory=FrozenBitMap, repr=False)
    marked: tuple[str, ...] = ()
    message: str = ""

    @property
    def failed(self) -> int:
        return len(self.failing)

    @property
    def ran(self) -> bool:
        return self.status != EXECUTION_ERROR

    def spec(self) -> dict[str, Any]:
        rule = self.rule
        counts = {"passed": self.passed, "failed": self.failed, "blank": self.blank, "filtered": self.filtered}
        about = {"description": rule.wording, "category": rule.category, "severity": rule.severity}
        message = {"message": self.message} if self.message else {}
        return {"id": rule.id, "status": self.status, **counts, **about, "columns": list(self.marked), **message}


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    table: Table
    rules: tuple[Rule, ...]
    """As they were when they ran, with the inactive ones."""
    outcomes: tuple[Outcome, ...]
    clock: Clock
    others: Mapping[str, Table] = field(default_factory=dict)
    """The other tables that the rules read, by the names that the rules used."""

    @cached_property
    def failing(self) -> FrozenBitMap:
        return FrozenBitMap.union(FrozenBitMap(), *(outcome.failing for outcome in self.outcomes))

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
        """The share of rows with no violation. None if nothing was judged."""
        judged = self.table.rows and any(outcome.ran for outcome in self.outcomes)
        return 1 - self.failed_rows / self.table.rows if judged else None

    @property
    def kpi(self) -> float | None:
        """The share of the rules that ran which are at valid or warning."""
        ran = [outcome.status for outcome in self.outcomes if outcome.ran]
        return sum(status in ("valid", "warning") for status in ran) / len(ran) if ran else None

    def failed_by_category(self) -> dict[str, int]:
        """How many rows fail any rule of each category that has one."""
        failing: dict[str, FrozenBitMap] = {}
        for outcome in self.outcomes:
            if outcome.ran:
                failing[outcome.rule.category] = failing.get(outcome.rule.category, FrozenBitMap()) | outcome.failing
        return {category: len(rows) for category, rows in failing.items()}

    def outcome(self, rule: str) -> Outcome:
        for outcome in self.outcomes:
            if outcome.rule.id.lower() == str(rule).strip().lower():
                return outcome
        ids = [outcome.rule.id for outcome in self.outcomes]
        raise RuleError(f"No active rule has the ID {rule}.{suggestion(str(rule), ids, listed='The IDs are')}")

    def to_dict(self, more_notes: Sequence[Note] = ()) -> dict[str, Any]:
        """What `workbench check --json` prints."""
        notes = [*self.notes, *more_notes]
        return {
            "highest_severity": self.highest_severity,
            "rows": self.table.rows,
            "failed_rows": self.failed_rows,
            "row_score": self.row_score,
            "kpi": self.kpi,
            "complete": self.complete,
            "checked_at": self.clock.now.isoformat(timespec="seconds"),
            "notes": [note.message for note in notes],
            "note_details": [note.spec() for note in notes],
            "rules": [outcome.spec() for outcome in self.outcomes],
        }

    def summary(self) -> pd.DataFrame:
        """A row for each rule that was active."""
        import pandas as pd

        names = ["id", "status", "passed", "failed", "blank", "filtered", "description", "category", "severity"]
        return pd.DataFrame([outcome.spec() for outcome in self.outcomes], columns=[*names, "columns", "message"])

    def rows(self, rule: str | None = None, limit: int | None = None) -> pd.DataFrame:
        """The failing rows, of one rule or of any, with their flags first. The index is the row's number, from 1."""
        import pandas as pd

        if limit is not None and (not isinstance(limit, int | np.integer) or limit < 0):
            raise RuleError(f"limit must be a whole number of rows, not {limit}.")
        if rule is not None and not (outcome := self.outcome(rule)).ran:
            raise RuleError(f"Rule {outcome.rule.id} did not run, so its rows are not known: {outcome.message}")
        failing = self.failing if rule is None else outcome.failing
        wanted = numbers(failing if limit is None or limit >= len(failing) else failing[:limit]).astype(np.int64)
        frame = self.flagged(wanted).to_pandas()
        frame.index = pd.Index(wanted + 1, name=None)
        return frame

    def cells(self) -> pd.DataFrame:
        """Every marked cell: its row (from 1), its column and the rule's ID."""
        import pandas as pd

        marks = [(o, name) for o in self.outcomes if o.failed for name in o.marked or (None,)]
        rows = np.concatenate([np.zeros(0, np.int64), *(numbers(outcome.failing) for outcome, _ in marks)])
        order = np.argsort(rows, kind="stable")
        which = np.repeat(np.arange(len(marks)), [outcome.failed for outcome, _ in marks])[order]
        labels = {"column": [name for _, name in marks], "rule_id": [outcome.rule.id for outcome, _ in marks]}
        return pd.DataFrame(
            {"row": rows[order] + 1} | {k: pd.array(v, dtype="str").take(which) for k, v in labels.items()}
        )

    def flagged(self, rows: Sequence[int] | np.ndarray[Any, Any]) -> Table:
        """These rows, counted from 0, with their flags first."""
        return self._with_flags(self.table.pick(rows), np.asarray(rows, np.int64))

    def pieces(self) -> Iterator[Table]:
        """The whole table with its flags first, a piece at a time."""
        done = 0
        for piece in self.table.pieces("Saving"):
            yield self._with_flags(piece, np.arange(done, done + piece.rows))
            done += piece.rows

    def _with_flags(self, piece: Table, rows: np.ndarray[Any, Any]) -> Table:
        return flags.with_flags(piece, rows, {outcome.rule.id: outcome.failing for outcome in self.outcomes})

    def save(self, path: str | os.PathLike[str], *, exact: bool = False) -> list[Note]:
        """Writes every row, flags first, to a .csv, .parquet or .xlsx file, and gives any notes on that.

        In CSV, text that a spreadsheet would run as a formula gets an apostrophe, unless `exact`.
        """
        target = Path(path).expanduser()
        tables = (self.table, *self.others.values())
        files.check_target(target, (file for table in tables for file in source_files(table.origin.source)))
        return files.save(self.pieces(), target, exact=exact, marks=self._marks)

    def _marks(self, rows: range) -> dict[tuple[int, str], str]:
        names, wanted = flags.renamed(self.table), FrozenBitMap(rows)
        mildest_first = sorted(self.outcomes, key=lambda outcome: LEVELS.index(outcome.rule.severity))
        return {(row, names[c]): o.rule.severity for o in mildest_first for row in o.failing & wanted for c in o.marked}

    def headline(self) -> str:
        if not self.outcomes:
            return NO_RULES
        broken = sum(not outcome.ran for outcome in self.outcomes)
        found = (
            f"{self.failed_rows:,} of {counted(self.table.rows, 'row')} {'fails' if self.failed_rows == 1 else 'fail'}"
        )
        return f"{self.highest_severity}: {found}" + (
            f", and {counted(broken, 'rule')} could not run" if broken else ""
        )

    def __repr__(self) -> str:
        return f"Result for {self.table.name}, {self.headline()}"
