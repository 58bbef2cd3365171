"""One profile set against another: of an earlier version, or of another table."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Any

from workbench.core.words import listing, percent
from workbench.profiling.facts import ColumnProfile, Scalar, TableProfile
from workbench.profiling.figures import quoted, shown
from workbench.profiling.findings import Finding

if TYPE_CHECKING:
    import pandas as pd

_SHARES = {
    "blank": "blank", "unreadable": "unreadable", "placeholders": "a placeholder", "empty": "empty",
    "negatives": "negative", "zeros": "zero", "misfits": "of the wrong format", "edge_spaces": "padded with spaces",
}  # fmt: skip
_COMPARED = ("type", "semantic", *_SHARES, "distinct", "repeated", "min", "max", "mean", "deviation", "outliers")


@dataclass(frozen=True, repr=False)
class Comparison:
    other: str
    """What it was compared with."""
    changes: list[Finding]
    """The most important first."""
    pairs: dict[str, tuple[ColumnProfile, ColumnProfile]]
    """The columns that both have: theirs, then ours."""

    def side_by_side(self, column: str) -> Iterator[tuple[str, Any, Any]]:
        """Each figure's name, and its value before and now."""
        before, now = ({key: getattr(c, key) for key in ("rows", *_COMPARED)} | c.quantiles for c in self.pairs[column])
        return (
            (key, before.get(key), now.get(key)) for key in now | before if {before.get(key), now.get(key)} - {None, ""}
        )

    def summary(self) -> pd.DataFrame:
        """Every figure of the columns that both have, before and now."""
        import pandas as pd

        rows = [(name, *figures) for name in self.pairs for figures in self.side_by_side(name)]
        return pd.DataFrame(rows, columns=["column", "figure", "before", "now"], dtype=object)

    def to_dict(self) -> dict[str, Any]:
        return {"with": self.other, "changes": [change.spec() for change in self.changes]}

    def __repr__(self) -> str:
        lines = [change.message for change in self.changes] or ["Nothing has changed much."]
        return "\n".join([f"Against {self.other}:", *lines])


def compared(
    columns: Sequence[ColumnProfile],
    whole: TableProfile | None,
    others: Sequence[ColumnProfile],
    other_whole: TableProfile | None,
    name: str,
) -> Comparison:
    """Columns are paired by name, regardless of letter case."""
    theirs, ours = ({column.name.lower(): column for column in side} for side in (others, columns))
    pairs = {now.name: (theirs[key], now) for key, now in ours.items() if key in theirs}
    changes = [change for before, now in pairs.values() for change in _of_column(before, now)]
    if gone := [column.name for key, column in theirs.items() if key not in ours]:
        changes.append(Finding(95, f"Missing here: {listing(gone)}."))
    if added := [column.name for key, column in ours.items() if key not in theirs]:
        changes.append(Finding(50, f"Only here: {listing(added)}."))
    rows, rows_before = (side[0].rows if side else 0 for side in (columns, others))
    if rows != rows_before:
        weight = 65 if rows < rows_before / 2 else 22
        changes.append(Finding(weight, f"Rows: {rows:,}, against {rows_before:,}.", figure="rows"))
    if whole and other_whole and whole.duplicate_rows != other_whole.duplicate_rows:
        message = f"Duplicate rows: {whole.duplicate_rows:,}, against {other_whole.duplicate_rows:,}."
        weight = 70 if whole.duplicate_rows > other_whole.duplicate_rows else 15
        changes.append(Finding(weight, message, figure="duplicate_rows"))
    return Comparison(name, sorted(changes, key=lambda change: -change.weight), pairs)


def _differs(rows: int, of: int, other_rows: int, other_of: int) -> bool:
    """Whether two shares are further apart than chance makes them, and by enough to matter."""
    if not (of and other_of):
        return False
    ours, theirs, both = rows / of, other_rows / other_of, (rows + other_rows) / (of + other_of)
    chance = 3 * (both * (1 - both) * (1 / of + 1 / other_of)) ** 0.5
    return bool(abs(ours - theirs) > max(chance, 0.2 * min(both, 1 - both)))


def _of_column(before: ColumnProfile, now: ColumnProfile) -> Iterator[Finding]:
    name = now.name
    if before.type != now.type:
        yield Finding(
            30 if {before.type, now.type} == {"integer", "number"} else 90,
            f"{name} has the type {now.type}, against {before.type}.",
            name,
        )
    if before.is_key and now.repeated:
        yield Finding(
            85, f"{name} is no longer unique: {now.repeated_rows:,} rows share a value.", name, "repeated_rows"
        )
    for figure, words in _SHARES.items():
        ours, theirs = getattr(now, figure), getattr(before, figure)
        if figure in ("unreadable", "blank") or None not in (ours, theirs):
            appeared = ours and not theirs and figure != "zeros"
            if now.rows and before.rows and (appeared or _differs(ours, now.rows, theirs, before.rows)):
                share, earlier = ours / now.rows, theirs / before.rows
                message = f"{name} is {words} in {percent(share)} of the rows, against {percent(earlier)}."
                weight = 60 + 9 * (share - earlier) if share > earlier else 20
                yield Finding(weight, message, name, figure if ours else "", ours)
    if {before.type, now.type} <= {"integer", "number"} or before.type == now.type:
        yield from _of_values(before, now)
        yield from _of_sizes(before, now)


def _of_values(before: ColumnProfile, now: ColumnProfile) -> Iterator[Finding]:
    ours, theirs = dict(now.most_common), dict(before.most_common)
    # Only a list that has every value can say that one is absent.
    if all(len(side.most_common) >= side.distinct and side.filled > 2 * side.distinct for side in (before, now)):
        if new := [n for n, value in enumerate(ours) if value not in theirs]:
            values = listing([quoted(now.most_common[n][0]) for n in new], most=5)
            yield Finding(55, f"{now.name} has new values: {values}.", now.name, f"common:{new[0]}")
        if gone := [quoted(value) for value in theirs if value not in ours]:
            yield Finding(45, f"{now.name} no longer has {listing(gone, 'or', 5)}.", now.name)
    moved = [
        (abs(share - earlier), n, value, share, earlier)
        for n, (value, rows) in enumerate(ours.items())
        if value in theirs and _differs(rows, now.filled, theirs[value], before.filled)
        for share, earlier in [(rows / now.filled, theirs[value] / before.filled)]
        if abs(share - earlier) > 0.03
    ]
    if moved:
        _, n, value, share, earlier = max(moved, key=lambda move: move[0])
        message = f"{now.name} is {quoted(value)} in {percent(share)} of its cells, against {percent(earlier)}."
        yield Finding(40, message, now.name, f"common:{n}")
    if (
        before.shapes
        and now.shapes
        and now.shapes[0][0] != (usual := before.shapes[0])[0]
        and usual[1] > 0.9 * before.filled
    ):
        message = f"{now.name} mostly has the shape {quoted(now.shapes[0][0])}, against {quoted(usual[0])}."
        yield Finding(65, message, now.name, "shape:0")


def _size(value: Scalar) -> float:
    try:
        return float(value)
    except ValueError:
        return (datetime.fromisoformat(str(value)) - datetime(1970, 1, 1)).total_seconds()


def _of_sizes(before: ColumnProfile, now: ColumnProfile) -> Iterator[Finding]:
    if not (before.quantiles and now.quantiles) or now.semantic:
        return
    try:
        (low, middle, high), ours = ([_size(c.quantiles[q]) for q in ("25%", "50%", "75%")] for c in (before, now))
    except ValueError:  # a year beyond 9999
        return
    chance = 3 * (1 / before.filled + 1 / now.filled) ** 0.5
    dated = now.type in ("date", "timestamp")  # which are meant to move on
    if abs(ours[1] - middle) > max(0.25, chance) * (high - low):
        medians = [shown(side.quantiles["50%"]) for side in (now, before)]
        message = f"The median of {now.name} is {medians[0]}, against {medians[1]}."
        yield Finding(12 if dated else 62, message, now.name, "quantile:50%")
    for key, word in (("far_below", "min"), ("far_above", "max")):
        if getattr(now, key) and not getattr(before, key) and getattr(now, word) != getattr(before, word):
            ends = f"{shown(getattr(now, word))}, against {shown(getattr(before, word))}"
            yield Finding(50, f"The {word}imum of {now.name} is {ends}.", now.name, word)
