"""The rows in which two tables differ."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial

import numpy as np
import pyarrow as pa
from pyroaring import FrozenBitMap

from workbench.core.clock import Clock
from workbench.core.errors import ReadError, suggestion
from workbench.core.jobs import checkpoint
from workbench.core.storage import Numbers
from workbench.core.table import Column, distinct_names
from workbench.core.types import STRING
from workbench.core.words import listing
from workbench.engines import spool
from workbench.rules.outcome import Outcome
from workbench.rules.result import Result
from workbench.rules.rule import Rule
from workbench.sources.row_sets import bitmap
from workbench.sources.table import Table
from workbench.targets import checksums

_WORDS = {"changed": "Changed in the target", "missing": "Missing from the target", "extra": "Only in the target"}
_BLOCK = 500


@dataclass(frozen=True, eq=False)
class Differences:
    source: Table
    target: Table
    pairs: list[checksums.Pair]
    key: list[checksums.Pair]
    missing: Numbers
    extra: Numbers
    changed: tuple[Numbers, Numbers]
    """Their numbers in the source, and in the target, from 0."""
    checksums: tuple[str, str]

    @classmethod
    def between(cls, source: Table, target: Table, key: Sequence[str]) -> Differences:
        """Rows that are alike are paired first. Of the rest, those with the same key are paired in their order."""
        pairs = [(own, other) for own in source.columns if (other := target.find(own.name))]
        if not pairs:
            raise ReadError(
                f"{source.name} and {target.name} have no column in common, so there is nothing to compare."
            )
        for name, side in ((name, side) for name in key for side in (source, target) if not side.find(name)):
            hint = suggestion(name, side.names, listed="Its columns are")
            raise ReadError(f"The {'source' if side is source else 'target'} has no column {name} for the key.{hint}")
        keys = [(source.column(name), target.column(name)) for name in key]
        checkpoint("Comparing the rows")
        groups = [pairs, keys] if keys else [pairs]
        ours, theirs = checksums.hashes(source, *groups), checksums.hashes(target, *map(_turned, groups))
        missing, extra = checksums.unmatched(ours[0], theirs[0])
        twins = checksums.twins(ours[1][missing], theirs[1][extra]) if keys else np.full(len(missing), -1)
        changed = missing[twins >= 0], extra[twins[twins >= 0]]
        sums = checksums.checksum(ours[0]), checksums.checksum(theirs[0])
        return cls(source, target, pairs, keys, missing[twins < 0], np.setdiff1d(extra, changed[1]), changed, sums)

    @property
    def counts(self) -> dict[str, int]:
        return {"changed": len(self.changed[0]), "missing": len(self.missing), "extra": len(self.extra)}

    @property
    def are_none(self) -> bool:
        return not (any(self.counts.values()) or any(self.column_faults()))

    def first(self, most: int) -> Differences:
        """Of each sort."""
        changed = self.changed[0][:most], self.changed[1][:most]
        return replace(self, missing=self.missing[:most], extra=self.extra[:most], changed=changed)

    @cached_property
    def _sides(self) -> tuple[Table, Table]:
        """The changed rows before and after, in the target's order."""
        order = np.argsort(self.changed[1])
        before, after = self.changed[0][order], self.changed[1][order]
        ascending = self.source.subset(np.sort(before))
        is_in_order = bool(np.all(before[1:] > before[:-1]))
        return ascending if is_in_order else ascending.pick(np.argsort(np.argsort(before))), self.target.subset(after)

    @cached_property
    def changed_cells(self) -> dict[str, Numbers]:
        """For each column that has any, their places among the changed rows."""
        found = {}
        for own, other in self.pairs if len(self.changed[0]) else ():
            sides = zip(self._sides, ((own, other), (other, own)), strict=True)
            before, after = (checksums.hashes(side, [pair])[0] for side, pair in sides)
            found[own.name] = np.flatnonzero(before != after)
        return {name: places for name, places in found.items() if len(places)}

    @cached_property
    def result(self) -> Result:
        """For the grid and the exports: the changed rows as the target has them, then the missing, then the extra."""
        own, their = ([pair[n].name for pair in self.pairs] for n in (0, 1))
        parts = {
            "changed": (self._sides[1], their),
            "missing": (self.source.subset(self.missing), own),
            "extra": (self.target.subset(self.extra), their),
        }

        def pieces() -> Iterator[pa.Table]:
            for word, (table, names) in parts.items():
                for piece in table.pieces("Listing the differences"):
                    cells = [pa.repeat(word, piece.rows), *piece.as_typed().select(names).columns]
                    yield pa.Table.from_arrays(cells, list(map(str, range(len(cells)))))

        storage, rows = spool.keep(pieces())
        label = distinct_names([*own, "Difference"])[-1]
        table = Table(
            "differences", tuple(Column(name, STRING, n) for n, name in enumerate([label, *own])), storage, rows
        )
        rules = {
            word: Rule(id=word, description=words, category="Consistency", expression="false")
            for word, words in _WORDS.items()
        }

        def outcome(word: str, failing: FrozenBitMap, marked: Sequence[str]) -> Outcome:
            return Outcome(
                rules[word], "error", rows - len(failing), len(failing), failing=failing, marked=tuple(marked)
            )

        outcomes = [
            replace(outcome("changed", bitmap(places), [name]), target=name, said=partial(self._was, name))
            for name, places in self.changed_cells.items()
        ]
        start, key = len(self.changed[0]), [column.name for column, _ in self.key] or [label]
        for word in ("missing", "extra"):
            if count := self.counts[word]:
                outcomes.append(outcome(word, FrozenBitMap(range(start, start := start + count)), key))
        return Result(
            table, tuple(rules[word] for word, count in self.counts.items() if count), tuple(outcomes), Clock()
        )

    def before(self, name: str, place: int) -> str | None:
        """A changed row's cell, as the source has it."""
        text: str | None = _typed_block(self._sides[0], place // _BLOCK)[name][place % _BLOCK].as_py()
        return text

    def _was(self, name: str, place: int) -> str:
        return f"The source has {'a blank' if (text := self.before(name, place)) is None else f'“{text}”'}"

    def column_faults(self) -> Iterator[str]:
        """Flags are what a check adds on the way, so they are no fault."""
        for one, other, words in ((self.source, self.target, "lacks"), (self.target, self.source, "adds")):
            if names := [c.name for c in one.columns if not other.find(c.name) and not c.is_flag]:
                yield f"{words} the {'columns' if names[1:] else 'column'} {listing(names)}"


@lru_cache(maxsize=4)
def _typed_block(table: Table, block: int) -> pa.Table:
    return table.pick(range(block * _BLOCK, min((block + 1) * _BLOCK, table.rows))).as_typed()


def _turned(pairs: list[checksums.Pair]) -> list[checksums.Pair]:
    return [(other, own) for own, other in pairs]
