"""How a column's numbers or dates are spread: its figures, its histogram, and the values that stand apart."""

import math
import re
from fractions import Fraction
from itertools import pairwise
from typing import Any

import numpy as np

from workbench.core.storage import Numbers
from workbench.profiling.facts import QUANTILES, Bar, Counted, Scalar
from workbench.profiling.ladder import Ladder

MOST_BARS = 40
OUTLIER_FACTOR = 3
"""In interquartile ranges, as for the kind of rule."""
FAR_SHARE = 0.06
"""More rows than this are a part of the data, however far from the rest."""
_FIRST_DAY, _LAST_DAY = -719_162, 2_932_896
"""The years 1 to 9999, which are all that SQL can write."""
_STAND_INS = re.compile(r"(-1|-9+|9{3,})(\.0)?|(0001-01-01|1753-01-01|1899-12-3[01]|19[07]0-01-01|9999-12-31)( .*)?")
_PERIODS = (
    ("s", (1, 5, 15)), ("m", (1, 5, 15)), ("h", (1, 3, 6)), ("D", (1, 2, 7)), ("M", (1, 3, 6)),
    ("Y", tuple(step * 10**power for power in range(8) for step in (1, 2, 5))),
)  # fmt: skip


def spread_of(ladder: Ladder) -> dict[str, Any]:
    """The fields of a `ColumnProfile`."""
    mean, deviation = ladder.moments()
    found: dict[str, Any] = {
        "min": ladder.scalar(ladder.size(0)),
        "max": ladder.scalar(ladder.size(-1)),
        "quantiles": {f"{percent}%": ladder.scalar(ladder.quantile(percent)) for percent in QUANTILES},
        "outliers": 0,
    }
    if ladder.unit:
        found["mean"] = ladder.scalar(Fraction(round(mean * 86_400), 86_400))
    else:
        negatives = ladder.below(Fraction(0))
        found |= {"negatives": negatives, "zeros": ladder.below(Fraction(0), equal=True) - negatives}
        found |= {key: x for key, x in (("mean", mean), ("deviation", deviation)) if x is not None and math.isfinite(x)}
    first, last = 0, len(ladder.steps) - 1
    if fences := _fences(ladder):
        found["outliers"] = ladder.below(fences[0]) + ladder.above(fences[1])
        found["fences"] = tuple(map(ladder.scalar, fences))
        first, last = ladder.steps_below(fences[0]), ladder.steps_below(fences[1], equal=True) - 1
    found["histogram"] = _histogram(ladder, ladder.size(first), ladder.size(last))
    return found | {"far_below": _far(ladder, -1), "far_above": _far(ladder, 1)}


def _fences(ladder: Ladder) -> tuple[Fraction, Fraction] | None:
    """None if the quartiles are equal, which would make an outlier of every other value."""
    low, high = ladder.quantile(25), ladder.quantile(75)
    reach = OUTLIER_FACTOR * (high - low)
    return (max(low - reach, ladder.size(0)), min(high + reach, ladder.size(-1))) if reach else None


def _histogram(ladder: Ladder, low: Fraction, high: Fraction) -> list[Bar]:
    """Round ranges from low to high. Outliers get a bar at either end, so that they do not squeeze the rest."""
    if len(ladder.steps) < 2 or max(-low, high) > 1e300:
        return []
    edges = _calendar_edges(ladder, low, high) if ladder.unit else _round_edges(ladder, low, high)
    if len(edges := [edge for edge in edges if not ladder.unit or _FIRST_DAY <= edge <= _LAST_DAY]) < 2:
        return []
    below, names = [ladder.below(edge) for edge in edges], [ladder.scalar(edge) for edge in edges]
    bars: list[Bar] = [(*ends, b - a) for ends, (a, b) in zip(pairwise(names), pairwise(below), strict=True)]
    before, after = below[0], ladder.rows - below[-1]
    return [*[(None, names[0], before)] * bool(before), *bars, *[(names[-1], None, after)] * bool(after)]


def _round_edges(ladder: Ladder, low: Fraction, high: Fraction) -> list[Fraction]:
    wanted = min(MOST_BARS, max(10, math.isqrt(ladder.rows) * 2), 4 * len(ladder.steps))
    # A bar is no finer than the numbers can be.
    finest = max(-low, high) / 10 ** (5 if ladder.type.name == "float" else 13) if ladder.type.is_floating else 0
    least = max((high - low) / wanted, finest or Fraction(1, 10**ladder.type.scale), Fraction(1, 10**300))
    power = Fraction(10) ** math.floor(math.log10(least))
    width = next(step * power for step in (1, 2, 5, 10, 20) if step * power >= least)
    return [n * width for n in range(low // width, high // width + 2)]


def _calendar_edges(ladder: Ladder, low: Fraction, high: Fraction) -> list[Fraction]:
    ends = np.array([math.floor(day * 86_400) for day in (low, high)], "datetime64[s]")
    for unit, step in ((unit, step) for unit, steps in _PERIODS[3 * (ladder.unit == "D") :] for step in steps):
        # NumPy counts from a Thursday in 1970, and weeks start on Mondays.
        origin = 4 if (unit, step) == ("D", 7) else -1970 if unit == "Y" else 0
        first, last = (ends.astype(f"datetime64[{unit}]").astype(np.int64) - origin) // step
        if last - first < MOST_BARS:
            break
    edges = (np.arange(first, last + 2) * step + origin).astype(f"datetime64[{unit}]").astype("datetime64[s]")
    return [Fraction(second, 86_400) for second in edges.astype(np.int64).tolist()]


def _far(ladder: Ladder, side: int) -> Counted | None:
    """Values are far if a wide gap parts them from the rest, or if even a long tail would not reach them.

    Skewed amounts have many outliers by the quartiles, and those are seldom mistakes.
    """
    if ladder.rows < 20 or max(-ladder.size(0), ladder.size(-1)) > 1e30:
        return None
    near, middle, core = (ladder.at_share(share) for share in (FAR_SHARE, 0.5, 1 - FAR_SHARE)[::side])
    start, centre = (side * float(ladder.size(place)) for place in (near, middle))
    tail: Numbers = ladder.sizes(core) if side > 0 else -ladder.sizes(0, core + 1)[::-1]
    if not (width := tail[0] - start):
        return _stand_in(ladder, side)
    reach, gaps = tail[:-1] - start, np.diff(tail)
    fence = tail[0] + 3 * width
    if tail[0] >= 0 and not ladder.unit:  # amounts grow by factors
        fence = max(fence, tail[0] * (tail[0] / centre) ** 1.5) if centre > tail[0] / 1e6 else math.inf
    usual_gap = max(width / abs(core - near), bool(ladder.unit))
    apart, fenced = gaps > np.maximum(reach / 2, 2 * usual_gap), tail[1:] > max(fence, tail[0] + 2 * usual_gap)
    # Many rows, such as the salaries among a person's payments, have to be much further off.
    rows_beyond = np.cumsum((ladder.counts[core + 1 :] if side > 0 else ladder.counts[:core][::-1])[::-1])[::-1]
    few = rows_beyond <= max(ladder.rows / 50, 2)
    apart = apart & (few | (gaps > 10 * reach)) | fenced & few[fenced].all()
    if not apart.any():
        return _stand_in(ladder, side)
    last = int(apart.argmax())
    return _limit(ladder, side, tail[last], min(gaps[last] / 2, reach[last]))


def _stand_in(ladder: Ladder, side: int) -> Counted | None:
    """The likes of -999 and 1900-01-01 stand for a blank if nothing is near them, however many rows have them."""
    if len(ladder.steps) < 10:
        return None
    end, following, tenth = (side * float(ladder.size(n if side < 0 else -1 - n)) for n in (0, 1, 9))
    rows, text = int(ladder.counts[-(side > 0)]), str(ladder.scalar(ladder.size(-(side > 0))))
    rare_zero = text in ("0", "0.0") and rows <= ladder.rows / 50
    if not (rare_zero or _STAND_INS.fullmatch(text)) or not 2 <= rows <= ladder.rows / 2:
        return None
    spread = float(ladder.quantile(75) - ladder.quantile(25)) if rare_zero else 0
    apart = end - following > max(following - tenth, spread)
    return _limit(ladder, side, following, (end - following) / 2) if apart else None


def _limit(ladder: Ladder, side: int, last: float, slack: float) -> Counted | None:
    """A round one, from the last usual value to a little beyond. Both are measured outwards on that side."""
    room = sorted(Fraction(str(side * x)) for x in (last, last + slack))
    limit: Scalar
    if ladder.unit:
        day = _round_day(math.floor(room[0]), math.floor(room[1]), side)
        limit, rows = (
            str(np.datetime64(day, "D")),
            ladder.rows - ladder.below(Fraction(day + 1)) if side > 0 else ladder.below(Fraction(day)),
        )
    else:
        size = roundest(*room)
        limit, rows = ladder.scalar(size), ladder.above(size) if side > 0 else ladder.below(size)
    return (limit, rows) if rows else None


def roundest(low: Fraction, high: Fraction) -> Fraction:
    """The number with the fewest digits from low to high."""
    if low <= 0 <= high:
        return Fraction(0)
    if high < 0:
        return -roundest(-high, -low)
    unit = Fraction(10) ** math.ceil(math.log10(high))
    while high // unit * unit < low:
        unit /= 10
    return math.ceil(low / unit) * unit


def _round_day(first: int, last: int, side: int) -> int:
    """The start of a year or a month for a lower limit, and the end of one for an upper."""
    for unit in "YM":
        period = np.datetime64(first if side > 0 else last, "D").astype(f"datetime64[{unit}]")
        day = int((period + (side > 0)).astype("datetime64[D]").astype(np.int64)) - (side > 0)
        if first <= day <= last:
            return day
    return first if side > 0 else last
