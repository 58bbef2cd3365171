"""Corrections under review: each changed cell, what it does to the violations, and accepting them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from workbench.core.errors import ConflictError, WorkspaceError
from workbench.core.words import counted, listing
from workbench.reports.returned import Returned
from workbench.reports.returned_changes import changes_in
from workbench.rules.result import Result
from workbench.rules.verdicts import carry_over
from workbench.sources.edits import Change, as_if_edited, can_edit, edits_of, row_labels
from workbench.sources.spelling import Spelling, meaning_of
from workbench.sources.table import Table
from workbench.workspace import importing
from workbench.workspace.catalog import Catalog
from workbench.workspace.corrections import APPLIES, batches, new_batch, replayed
from workbench.workspace.rulebook import Rulebook

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Effect:
    """The IDs of the rules that each row (from 1) would stop failing, and start to fail. Row 0 is the whole table."""

    cleared: dict[int, list[str]] = field(default_factory=dict)
    created: dict[int, list[str]] = field(default_factory=dict)
    not_run: tuple[str, ...] = ()
    """Rules that could not run before or after, and so are not counted."""

    @property
    def counts(self) -> tuple[int, int]:
        return sum(map(len, self.cleared.values())), sum(map(len, self.created.values()))

    def __str__(self) -> str:
        cleared, created = self.counts
        left_out = f", not counting {listing(self.not_run)}, which could not run" * bool(self.not_run)
        return f"{counted(cleared, 'violation')} cleared, {created:,} created{left_out}"


@dataclass(frozen=True, eq=False, repr=False)
class Review:
    table: Table
    changes: list[Change]
    notes: list[str]
    """What else was done to a workbook, which cannot be taken over."""
    source: str
    _check: Callable[[Table], Result]
    _last: dict[tuple[Change, ...], Table] = field(default_factory=dict)

    @property
    def conflicts(self) -> list[Change]:
        return [change for change in self.changes if change.conflict]

    @property
    def cleared(self) -> int:
        """How many violations the changes clear, leaving out the conflicts."""
        return self._plain_effect.counts[0]

    @property
    def created(self) -> int:
        return self._plain_effect.counts[1]

    @cached_property
    def _plain_effect(self) -> Effect:
        return self.effect(self.chosen("keep"))

    def chosen(self, conflicts: str) -> list[Change]:
        if conflicts not in ("", "keep", "take"):
            raise WorkspaceError(f"conflicts must be keep or take, not {conflicts}.")
        if self.conflicts and not conflicts:
            raise ConflictError(
                f"{counted(len(self.conflicts), 'change is', 'changes are')} in conflict, so nothing was saved. "
                "Set conflicts to keep, for the table's cells, or to take, for the new ones."
            )
        return [change for change in self.changes if change.row and (conflicts == "take" or not change.conflict)]

    def _after(self, changes: Sequence[Change]) -> Table:
        if (found := self._last.get(key := tuple(changes))) is None:
            found = as_if_edited(self.table, edits_of(changes))
            self._last.clear()
            self._last[key] = found
        return found

    def effect(self, changes: Sequence[Change]) -> Effect:
        """By checking the whole table with these changes made, so that a key's other row counts too."""
        if not changes:
            return Effect()
        before = self._check(self.table)
        carry_over(self.table, edited := self._after(changes), {change.column for change in changes})
        after = self._check(edited)
        broken = dict.fromkeys(o.rule.id for o in (*before.outcomes, *after.outcomes) if not o.ran)
        sides: list[dict[int, list[str]]] = [defaultdict(list), defaultdict(list)]
        for found, (ours, theirs) in zip(sides, ((before, after), (after, before)), strict=True):
            for name in (name for name in ours.failing_by_rule if name not in broken):
                for row in ours.failing_by_rule[name] - theirs.failing_by_rule[name]:
                    found[row + 1].append(name)
                found[0] += [name] * max(_of_table(ours, name) - _of_table(theirs, name), 0)
        return Effect(dict(sides[0]), dict(sides[1]), tuple(broken))

    def as_stored(self, changes: Sequence[Change]) -> list[Change]:
        """With each new cell as the table will show it: in a column of stored decimals, 13 becomes 13.00."""
        if strangers := set(changes) - {change for change in self.changes if change.row}:
            raise WorkspaceError(f"{strangers.pop()} is not a change that this review can make.")
        rows = np.unique([(change.row or 0) - 1 for change in changes])
        cells = self._after(changes).pick(rows).as_typed()
        return [replace(c, new=cells[c.column][int(np.searchsorted(rows, (c.row or 0) - 1))].as_py()) for c in changes]

    def to_dict(self) -> dict[str, Any]:
        effect = self._plain_effect
        changes = [
            {key: getattr(c, key) for key in ("row", "about", "column", "old", "new", "conflict")}
            | {"row_clears": effect.cleared.get(c.row or -1, []), "row_creates": effect.created.get(c.row or -1, [])}
            for c in self.changes
        ]
        counts = {"cleared": self.cleared, "created": self.created, "conflicts": len(self.conflicts)}
        return {"table": self.table.name, **counts, "notes": self.notes, "changes": changes}

    def summary(self) -> pd.DataFrame:
        """Each changed cell, with the rules that its row would stop failing, and start to."""
        import pandas as pd

        columns = ["row", "about", "column", "old", "new", "conflict", "row_clears", "row_creates"]
        return pd.DataFrame(self.to_dict()["changes"], columns=columns, dtype=object)

    def __repr__(self) -> str:
        conflicts = f", {len(self.conflicts):,} in conflict" * bool(self.conflicts)
        head = f"{counted(len(self.changes), 'changed cell')} in {self.table.name}{conflicts}: {self._plain_effect}."
        return "\n".join([head, *(f"Note: {note}" for note in self.notes)])


def _of_table(result: Result, rule: str) -> int:
    """Its failures that are in no row."""
    return sum(o.failed for o in result.outcomes_of(rule) if o.rule.level == "table" or (o.found and not o.marked))


def review(
    rulebook: Rulebook, changes: Any, table: str, opened: Callable[[str], Table], check: Callable[[Table], Result]
) -> Review:
    catalog = rulebook.catalog
    if isinstance(changes, Mapping):
        now = opened(_table_for(catalog, table, ""))
        return Review(now, _typed_changes(now, changes, rulebook.read(now.name).declared.key), [], "typed in", check)
    returned = Returned(Path(changes).expanduser())
    now = opened(_table_for(catalog, table, returned.export.table))
    made = replayed(catalog.table(catalog.entry(now.name).as_read), batches(catalog, now.name))
    earlier = {(c.exported, c.column): c.row - 1 for c in made if c.row and c.exported and c.status == APPLIES}
    return Review(now, *changes_in(returned, now, earlier), returned.name, check)


def accept(rulebook: Rulebook, review: Review, conflicts: str, only: Iterable[Change] | None) -> Table:
    catalog = rulebook.catalog
    catalog.check_changeable(review.table.name)
    chosen = review.chosen(conflicts) if only is None else list(only)
    entry = catalog.entry(review.table.name)
    if entry.version != review.table.version:
        raise ConflictError(f"{entry.name} has changed since this review, so nothing was saved. Review it again.")
    if not chosen:
        return review.table
    as_read, key = catalog.table(entry.as_read), rulebook.read(entry.name).declared.key
    number = len(batches(catalog, entry.name)) + 1
    batch = new_batch(number, as_read, key, review.as_stored(chosen), review.source, rulebook.user)
    stored = importing.store(catalog, entry.name, as_read, over=entry, batch=batch)
    carry_over(review.table, stored, {change.column for change in chosen})
    return stored


def _table_for(catalog: Catalog, given: str, exported: str) -> str:
    """A view is made from its table, so that is where a correction belongs."""
    if not given and not (exported and catalog.find(exported)):
        alike = [name for name in catalog.names() if name.partition(".")[2].lower() == exported.lower()]
        if len(alike) != 1:
            came = f": the workbook was exported from {exported}, which is no table here" * bool(exported)
            raise WorkspaceError(f"Say which table to correct{came}.")
        exported = alike[0]
    entry = catalog.entry(given or exported)
    while entry.view and exported and "table" in entry.view["base"]:
        entry = catalog.entry(entry.view["base"]["table"])
    if entry.view:
        raise WorkspaceError(f"{entry.name} is a view. Correct the table that it is made from, and refresh it.")
    catalog.check_changeable(entry.name)
    return entry.name


def _typed_changes(table: Table, given: Mapping[Any, Any], key: tuple[str, ...]) -> list[Change]:
    wanted = {}
    for place, value in given.items():
        row, name = place if isinstance(place, tuple) and len(place) == 2 else (None, "")
        if not isinstance(row, int | np.integer) or not 1 <= row <= table.rows:
            raise WorkspaceError(f"{place} is no cell. Give (row, column), with a row from 1 to {table.rows:,}.")
        if not can_edit(column := table.column(str(name))):
            raise WorkspaceError(f"{column.name} holds values of the type {column.label}, which cannot be typed in.")
        if column.reading and column.undecided and meaning_of(value):
            raise WorkspaceError(column.reading.question(column.name))
        wanted[int(row), table.names.index(column.name)] = value
    rows = np.unique([row - 1 for row, _ in wanted]).astype(np.int64)
    cells, labels = table.pick(rows).as_typed(), row_labels(table, rows.tolist(), key)
    spellings, changes = [Spelling(table, column) for column in table.columns], []
    for (row, n), value in sorted(wanted.items(), key=lambda pair: pair[0]):
        old = cells[n][int(np.searchsorted(rows, row - 1))].as_py()
        if (new := spellings[n].of(value, old)) != old:
            changes.append(Change(row, table.names[n], old, new, about=labels[row - 1], meaning=meaning_of(value)))
    return changes
