"""Writes rows to a database's table, and reads them back from there before anybody else can see them."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np
import pyarrow as pa

from workbench.connections.databases import NewColumn, Session, Span, TableRef, TheirColumn
from workbench.connections.values import with_carrier
from workbench.core import types
from workbench.core.errors import UnverifiedError, WriteError, suggestion
from workbench.core.jobs import checkpoint
from workbench.core.storage import InMemory, Numbers, arrow_numbers
from workbench.core.table import UNREADABLE, Column
from workbench.core.verification import Checking, Skip, Verification
from workbench.core.words import counted, listing
from workbench.engines import duck
from workbench.sources.table import Table, typed_value
from workbench.sparksql.scan import Scan
from workbench.sparksql.tree import clause
from workbench.targets import checksums

_CARRIER = UNREADABLE.lower()


def stage(session: Session, table: Table, target: TableRef, mode: str, leaving: Callable[[str], None]) -> TableRef:
    """The table that is to take the rows. One that is not there is made, whatever the mode."""
    is_there = session.find(str(target))[1]
    check_mode(target, mode, is_there)
    if is_there and mode != "replace":
        return session.old_table(target, emptied=mode == "refill")

    def new(column: Column) -> NewColumn:
        kind = column.type
        is_foreign = bool(kind.items or kind.is_interval) and not session.holds_lists
        nullable = table.declared(column)["nullable"] or bool(column.unreadable)
        as_text = column.undecided or is_foreign or kind == types.NULL or _has_lost_digits(column)
        return NewColumn(column.name, types.STRING if as_text else kind, nullable, column.reading is not None)

    def _has_lost_digits(column: Column) -> bool:
        """A database's number with more digits than a decimal holds is only a double here."""
        return column.type.is_floating and column.reading is not None and "columns" in table.origin.found

    carrier = [NewColumn(UNREADABLE, types.STRING, True, False)] * any(c.unreadable for c in table.columns)
    return session.new_table(target, [*map(new, table.columns), *carrier], leaving)


def check_mode(target: object, mode: str, is_there: bool) -> None:
    if is_there and mode == "create":
        raise WriteError(f"There is already a table {target}. Choose the mode replace, append or refill.")


class TableWrite:
    def __init__(
        self, session: Session, table: Table, staged: TableRef, checking: Checking, facts: Verification
    ) -> None:
        self._session, self._table, self._staged, self._checking, self._facts = session, table, staged, checking, facts
        theirs = {column.name.strip().lower(): column for column in session.columns(staged)}
        if lacking := [name for name in table.names if name.lower() not in theirs]:
            hint = suggestion(lacking[0], (column.name for column in theirs.values()), listed="Its columns are")
            raise WriteError(f"{facts.target} has no column {listing(lacking, 'or')}.{hint}")
        self._pairs = [(own, theirs[own.name.lower()]) for own in table.columns if own.name.lower() != _CARRIER]
        self._carrier = theirs.get(_CARRIER)
        self._columns = [other for _, other in self._pairs] + ([self._carrier] if self._carrier else [])
        for own, other in self._pairs:
            if own.reading and own.undecided and other.type != types.STRING:
                raise WriteError(own.reading.question(own.name))
        self._skipped: dict[int, str] = {}

    def run(self, mode: str) -> None:
        """The target's own rows count too: what it gains has to be exactly what was sent."""
        facts, verify = self._facts, self._checking.verify
        facts.read = self._table.rows
        self._span = self._span_of_rows() if mode == "append" and verify else None
        before = checksums.joined(self._arrived() if mode == "append" and verify else [])
        for is_last_try in (not self._checking.tolerant, True):
            self._session.mark(self._staged)
            rows, sent = self._send(damage=self._checking.damage)
            if not verify:
                break
            checkpoint("Verifying")
            arrived = checksums.joined(self._arrived())
            lost, strays = checksums.unmatched(checksums.joined([before, sent]), arrived)
            if not (len(lost) or len(strays)):
                facts.checksum = checksums.checksum(sent)
                break
            if not len(lost) or lost[0] < len(before):
                raise UnverifiedError("The table has changed in rows that were not sent. Does it have a trigger?")
            reasons = self._why(rows[lost - len(before)], has_arrived=len(strays) == len(lost))
            if is_last_try:
                self._refuse(reasons)
            self._skipped |= reasons
            self._session.undo(self._staged)
        if self._skipped and not len(rows) and mode != "append":
            self._refuse(self._skipped)
        facts.written, facts.skipped = len(rows), skips(self._table, self._skipped)

    def _refuse(self, reasons: dict[int, str]) -> None:
        row = min(reasons)
        others = f" So would {counted(len(reasons) - 1, 'other row')}." * (len(reasons) > 1)
        raise UnverifiedError(f"Row {row + 1:,} would be lost or changed: {reasons[row]}.{others}")

    def _flat(self, piece: Table) -> pa.Table:
        """Each column as the target's will take it, and then DQ_Unreadable."""
        as_text = [own.name for own, other in self._pairs if other.type == types.STRING or _is_text_there(own, other)]
        return with_carrier(piece.to_arrow(as_text=as_text))

    def _send(self, *, damage: bool) -> tuple[Numbers, Numbers]:
        """The numbers of the rows that the target has taken, and their hashes."""
        taken, sent, done = list[Numbers](), list[Numbers](), 0
        skipped = np.fromiter(self._skipped, np.int64)
        self._facts.data_written = 0
        for piece in self._table.pieces("Writing"):
            rows, flat = np.arange(done, done := done + piece.rows), self._flat(piece)
            rows, flat = _without(rows, flat, np.flatnonzero(np.isin(rows, skipped)))
            if not self._carrier and flat[UNREADABLE].null_count < len(rows):
                texts = enumerate(flat[UNREADABLE].to_pylist())
                rows, flat = self._after(rows, flat, {at: _misfit(text) for at, text in texts if text})
            spoilt = int(damage and not len(skipped) and len(rows) > 0)  # a row goes astray, unknown to the count
            given, damage = flat.select(range(len(self._columns))).slice(spoilt), damage and not spoilt
            refused = self._session.insert(self._staged, self._columns, given, all_it_can=self._checking.tolerant)
            rows, flat = self._after(rows, flat, {at + spoilt: why for at, why in refused.items()})
            taken.append(rows)
            self._facts.data_written += given.nbytes
            if self._checking.verify:
                sent += self._hashes(flat, is_ours=True)
        if damage and not self._skipped:
            raise UnverifiedError("There is no row to damage, so the rehearsal ends here.")
        return np.concatenate(taken), checksums.joined(sent)

    def _after(self, rows: Numbers, flat: pa.Table, refused: dict[int, str]) -> tuple[Numbers, pa.Table]:
        reasons = {int(rows[at]): why for at, why in refused.items()}
        if reasons and not self._checking.tolerant:
            self._refuse({min(reasons): reasons[min(reasons)]})
        self._skipped |= reasons
        return _without(rows, flat, np.fromiter(refused, np.int64))

    @cached_property
    def _compared(self) -> list[checksums.Pair]:
        """Each column of the flat rows, in the type that it is sent in and in the one that it comes back in."""
        ours = _plain(self._flat(self._table.pick([]))).columns
        kinds = [*(other.type or types.STRING for _, other in self._pairs), types.STRING]
        return [(own, Column(own.name, kind, own.value_at)) for own, kind in zip(ours, kinds, strict=True)]

    def _hashes(self, flat: pa.Table, *, is_ours: bool, each_column: bool = False) -> list[Numbers]:
        for n, (_, other) in enumerate(self._pairs):
            if is_ours and other.type == types.STRING:
                flat = flat.set_column(n, other.name, self._session.respelt(other, flat[n]))
        pairs = self._compared if is_ours else [(theirs, ours) for ours, theirs in self._compared]
        table = Table("rows", tuple(own for own, _ in pairs), InMemory.of(flat), flat.num_rows)
        return checksums.hashes(table, *([pair] for pair in pairs)) if each_column else checksums.hashes(table, pairs)

    def _read_back(self) -> Iterator[pa.Table]:
        return self._session.batches(self._staged, self._columns, self._span)

    def _arrived(self) -> list[Numbers]:
        return [self._hashes(batch, is_ours=False)[0] for batch in self._read_back()]

    def _span_of_rows(self) -> Span | None:
        """A range that holds all the new rows, so that a large table need not be read whole."""

        def is_ordered(own: Column, other: TheirColumn) -> bool:
            kinds = (own.type, other.type or types.STRING)
            return not own.undecided and (all(kind.is_integer for kind in kinds) or set(kinds) == {types.DATE})

        candidates = [(own, other) for own, other in self._pairs if is_ordered(own, other)]
        for own, other in sorted(candidates, key=lambda pair: (not pair[1].in_key, pair[0].type != types.DATE))[:3]:
            value = typed_value(scan := Scan(self._table), own)
            ((filled, low, high),) = duck.fetch_rows(scan.select([clause("count({0}), min({0}), max({0})", value)]))
            if 0 < filled == self._table.rows and not isinstance(low, str) and not isinstance(high, str):
                return other.name, low, high
        return None

    def _why(self, rows: Numbers, *, has_arrived: bool) -> dict[int, str]:
        """A cell whose value is nowhere in the target's column is one that was changed on the way."""
        reasons = dict.fromkeys(rows.tolist(), "it does not read back as it was sent, or not at all")
        if has_arrived:
            lost = self._table.pick(rows)
            cells = self._hashes(self._flat(lost), is_ours=True, each_column=True)
            is_there = np.zeros((len(cells), len(rows)), bool)
            for batch in self._read_back():
                found = self._hashes(batch, is_ours=False, each_column=True)
                is_there |= [np.isin(ours, theirs) for ours, theirs in zip(cells, found, strict=True)]
            typed = lost.as_typed()
            for (own, other), found_there in reversed(list(zip(self._pairs, is_there, strict=False))):
                for at in np.flatnonzero(~found_there).tolist():
                    text = typed[own.name][at].as_py()
                    shown = "a blank" if text is None else text[:60] + "…" * (len(text) > 60)
                    reasons[int(rows[at])] = f"{other.name} is {other.declared} there, which does not keep {shown}"
        return reasons


def skips(table: Table, reasons: dict[int, str]) -> list[Skip]:
    rows = sorted(reasons)
    pieces = table.subset(np.array(rows, np.int64)).pieces() if rows else ()
    cells = (json.dumps(row, ensure_ascii=False) for piece in pieces for row in piece.as_typed().to_pylist())
    return [Skip(text, f"Row {row + 1} was skipped: {reasons[row]}.") for row, text in zip(rows, cells, strict=True)]


def _is_text_there(own: Column, other: TheirColumn) -> bool:
    return bool(own.type.items or own.type.is_interval) and (other.type is None or other.type.name != own.type.name)


def _plain(flat: pa.Table) -> Table:
    kinds = duck.stored_types(stored := InMemory.of(flat))
    return Table("rows", tuple(map(Column, flat.column_names, kinds, range(len(kinds)))), stored, flat.num_rows)


def _without(rows: Numbers, flat: pa.Table, places: Numbers) -> tuple[Numbers, pa.Table]:
    if not len(places):
        return rows, flat
    kept = np.delete(np.arange(len(rows)), places)
    return rows[kept], flat.take(arrow_numbers(kept))


def _misfit(carried: str) -> str:
    name, text = next(iter(json.loads(carried).items()))
    return f"{name} holds {text}, which does not fit its type, and the table has no column {UNREADABLE} to keep it"
