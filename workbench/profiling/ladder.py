"""A column's numbers or dates in ascending order, each once, with its rows. Every figure of size is a look-up in it.

Sorting one column in NumPy is several times faster than grouping it in DuckDB, and takes 8 bytes a row.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from decimal import Context, Decimal
from fractions import Fraction
from functools import cached_property

import numpy as np
import pyarrow as pa

from workbench.core.storage import Numbers, numbers_of
from workbench.core.types import Type
from workbench.engines import duck
from workbench.profiling.facts import Counted, Scalar
from workbench.sparksql.scan import Scan
from workbench.sparksql.tree import Sql, clause

_PER_DAY = {"D": 1} | {unit: 86_400 * 1000**n for n, unit in enumerate(("s", "ms", "us", "ns"))}
_EXACT = Context(prec=80)


@dataclass(frozen=True)
class Ladder:
    steps: Numbers
    """Floats as they are. Anything else as a whole number of its smallest unit."""
    counts: Numbers
    type: Type
    unit: str = ""
    """NumPy's name for the unit of dates and times."""
    not_finite: tuple[int, ...] = ()
    """The rows of NaN and of each infinity, as far as there are any. They have no step."""

    @classmethod
    def of(cls, scan: Scan, value: Sql, weight: Sql | None = None) -> Ladder:
        """`weight` is the number of rows that each of the scan's stands for."""
        select = scan.select([value, *filter(None, [weight])], clause("WHERE {} IS NOT NULL", value))
        steps, size, weights = np.empty(0), 0, []
        for piece in duck.stream(select):
            part = _steps(cells := piece[0].combine_chunks())
            if not size:
                steps = np.empty(scan.table.rows, part.dtype)
            steps = steps.astype(np.result_type(steps, part), copy=False)
            steps[size : size + len(part)] = part
            size += len(part)
            weights += [numbers_of(piece[1])] if weight else []
        steps = steps[:size]
        if weight:
            order = np.argsort(steps)
            steps, each = steps[order], np.concatenate(weights)[order]
        else:
            steps.sort()
        differs = np.ones(size + 1, bool)
        np.not_equal(steps[1:], steps[:-1], out=differs[1:-1])
        if value.type.is_floating:
            differs[np.searchsorted(steps, np.nan) + 1 : -1] = False
        starts = np.flatnonzero(differs)
        steps = steps if len(starts) > size else steps[differs[:-1]]
        upto = np.cumsum(each)[starts[1:] - 1] if weight else starts[1:]
        counts = np.empty(len(upto), np.uint32)
        counts[:1] = upto[:1]
        np.subtract(upto[1:], upto[:-1], out=counts[1:], casting="unsafe")
        if value.type.is_floating:
            finite = np.isfinite(steps)
            return cls(steps[finite] + 0, counts[finite], value.type, not_finite=tuple(counts[~finite].tolist()))
        return cls(steps, counts, value.type, getattr(cells.type, "unit", "D" * value.type.is_temporal))

    @cached_property
    def _upto(self) -> Numbers:
        return np.cumsum(self.counts, dtype=np.uint32)

    @property
    def rows(self) -> int:
        return int(self._upto[-1]) if len(self.steps) else 0

    def size(self, position: int) -> Fraction:
        """The value at a step: a number as it is written, or a moment in days."""
        step = self.steps[position]
        return Fraction(str(step)) if self.type.is_floating else int(step) / self._per_one

    @cached_property
    def _per_one(self) -> Fraction:
        if self.unit:
            return Fraction(_PER_DAY[self.unit])
        return Fraction(10**self.type.scale)

    def sizes(self, start: int = 0, stop: int | None = None) -> Numbers:
        """Roughly, as floats."""
        return np.asarray(self.steps[start:stop] / float(self._per_one), float)

    def scalar(self, size: Fraction) -> Scalar:
        if self.unit:
            moment = str(
                np.array(max(min(round(size * self._per_one), 2**63 - 1), 1 - 2**63), f"datetime64[{self.unit}]")
            )
            return (moment.rstrip("0").rstrip(".") if "." in moment else moment).replace("T", " ")
        if self.type.is_floating:
            return float(size)
        if size.denominator == 1:
            return int(size)
        exact = _EXACT.divide(Decimal(size.numerator), Decimal(size.denominator))
        return float(exact) if Decimal(repr(float(exact))) == exact else format(exact, "f")

    def at_rank(self, rank: int) -> int:
        """The step of the row that is this far from the lowest."""
        return int(np.searchsorted(self._upto, np.uint32(rank), "right"))

    def at_share(self, share: float) -> int:
        return self.at_rank(round(share * (self.rows - 1)))

    def quantile(self, percent: int) -> Fraction:
        """Between two numbers it lies in proportion, as Spark's percentile does. Of two dates it is the earlier."""
        rank, rest = divmod(Fraction(percent * (self.rows - 1), 100), 1)
        low = self.size(self.at_rank(rank))
        return low + (self.size(self.at_rank(rank + 1)) - low) * rest if rest and not self.unit else low

    def steps_below(self, size: Fraction, *, equal: bool = False) -> int:
        if not self.size(0) <= size <= self.size(-1):
            return len(self.steps) * (size > self.size(0))
        if self.type.is_floating:
            return int(np.searchsorted(self.steps, self.steps.dtype.type(float(size)), "right" if equal else "left"))
        whole = (math.floor if equal else math.ceil)(size * self._per_one)
        return int(np.searchsorted(self.steps, self.steps.dtype.type(whole), "right" if equal else "left"))

    def below(self, size: Fraction, *, equal: bool = False) -> int:
        """How many rows have a smaller value or, with `equal`, no larger one."""
        steps = self.steps_below(size, equal=equal)
        return int(self._upto[steps - 1]) if steps else 0

    def above(self, size: Fraction) -> int:
        return self.rows - self.below(size, equal=True)

    def moments(self) -> tuple[float, float | None]:
        """The mean and the sample's standard deviation. Either may overflow."""
        middle = self.at_share(0.5)
        # Measured from the middle, or the digits that tell large numbers apart would be lost.
        wraps = self.steps.dtype.kind == "i" and int(self.steps[-1]) - int(self.steps[0]) >= 2**63
        steps = self.steps.astype(float, copy=False) if wraps or self.type.is_floating else self.steps
        stretches = [slice(start, start + 2**16) for start in range(0, len(steps), 2**16)]

        def total(power: int, shift: float = 0) -> float:
            away = (((steps[part] - steps[middle]).astype(float) - shift, part) for part in stretches)
            return float(np.sum([np.sum(distance**power * self.counts[part]) for distance, part in away]))

        with np.errstate(all="ignore"):
            shift = total(1) / self.rows
            spread = math.sqrt(total(2, shift) / max(self.rows - 1, 1))
        unit = float(self._per_one)
        return float(self.size(middle)) + shift / unit, spread / unit if self.rows > 1 else None

    def common(self, most: int, *, least: bool = False) -> list[Counted]:
        """Among equally common values, the lowest come first."""
        fewest = self.counts.min()
        # Where nearly all are equally rare, as IDs are, the first few of those will do.
        places = np.flatnonzero(self.counts[: 1000 * most] == fewest)[:most]
        if not least:
            places = np.concatenate([np.flatnonzero(self.counts > fewest), places])
        elif len(places) < most:
            places = np.arange(len(self.counts))
        order = self.counts[places].astype(np.int64) * (1 if least else -1)
        wanted = order <= (np.partition(order, most)[most] if len(order) > most else order.max())
        best = places[wanted][np.argsort(order[wanted], kind="stable")][:most]
        return [(self.scalar(self.size(place)), int(self.counts[place])) for place in best]


def _steps(cells: pa.Array) -> Numbers:
    if pa.types.is_floating(cells.type):
        return numbers_of(cells).astype(f"f{cells.type.byte_width}", copy=False)
    if not pa.types.is_decimal(cells.type):
        whole = cells.view(pa.from_numpy_dtype(np.dtype(f"i{cells.type.byte_width}")))
        return numbers_of(whole).astype(np.int64, copy=False)
    low, high = np.frombuffer(cells.buffers()[1], np.int64, 2 * len(cells), 16 * cells.offset).reshape(-1, 2).T
    if np.array_equal(high, low >> 63):
        return np.array(low)
    return np.array(high.astype(object) * 2**64 + low.astype(np.uint64).astype(object))
