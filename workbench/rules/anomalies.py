"""The band in which a daily figure is expected, from its earlier days.

A figure may hover about a level or add up from day to day; it may follow the weekdays or not; and its noise may grow
with its size or not. Each of those readings is tried on the earlier days, and the one that foretold them best draws
the band. Medians throughout keep an earlier outlier from bending it.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import combinations, pairwise
from statistics import fmean, median

FEWEST, MOST = 14, 70
"""Earlier days."""
WIDTHS = {"low": 5.0, "medium": 3.6, "high": 2.8}
"""In standard deviations, for each sensitivity."""
Band = tuple[float, float]
_RECENT = 7


@dataclass(frozen=True)
class _Forecast:
    middle: float
    spread: float
    errors: list[float]
    doubt: float
    """How wide its bands were on the earlier days, as a logarithm, for choosing among forecasts."""
    back: Callable[[float], float]

    def band(self, width: float) -> Band:
        # The spread is itself an estimate, and a poor one from a short history.
        reach = self.spread * width * (1 + width**2 / len(self.errors) / 1.5)
        return self.back(self.middle - reach), self.back(self.middle + reach)


def expected(earlier: Sequence[tuple[date, float]], day: date, value: float, sensitivity: str) -> Band:
    """`earlier` is in order, with a value for each day that has one. `value` only chooses between two bands."""
    days, values = [d.toordinal() for d, _ in earlier[-MOST:]], [v for _, v in earlier[-MOST:]]
    today, width, is_whole = day.toordinal(), WIDTHS[sensitivity], all(v == int(v) for v in values)
    steps = [after - before for before, after in pairwise(values)]
    level, step = _best(days, values, today, is_whole), _best(days[1:], steps, today, is_whole)
    if level.doubt <= step.doubt + 0.1:
        return level.band(width)
    # After days without a run it may have grown on each of them, or on none.
    missed = today - days[-1] - 1 if any(a + 1 == b and (b - today + 1) % 7 == 0 for a, b in pairwise(days)) else 0
    between = [_best(days[1:], steps, today - n, is_whole) for n in range(1, min(missed, 14) + 1)]
    bands = [forecast.band(width) for forecast in between]
    scale = missed / max(len(bands), 1)
    low, high = step.band(width)
    low, high = low + scale * sum(min(b[0], 0) for b in bands), high + scale * sum(max(b[1], 0) for b in bands)
    usual = values[-1] + low, values[-1] + high
    if usual[0] <= value <= usual[1] or abs(step.errors[-1]) <= step.spread * width:
        return usual
    # Yesterday was odd. If that was a slip that has been put right, today follows on from the day before.
    before = _best(days[1:-1], steps[:-1], days[-1], is_whole).band(width)
    mended = values[-2] + before[0] + low, values[-2] + before[1] + high
    return mended if mended[0] <= value <= mended[1] else usual


def _best(days: list[int], values: list[float], today: int, is_whole: bool) -> _Forecast:
    size = median(map(abs, values)) or fmean(map(abs, values)) or 1
    floor, knee = max(0.4 * is_whole, size * 1e-9), size / 20
    found = []
    for by_weekday in (False, True):
        plain = _forecast(days, values, today, by_weekday, lambda x: x, lambda x: 1.0, floor)
        # Like a logarithm, but at ease with zero.
        scaled = [math.asinh(value / knee) for value in values]
        relative = _forecast(
            days,
            scaled,
            today,
            by_weekday,
            lambda x: knee * math.sinh(max(min(x, 300), -300)),
            lambda x: knee * math.cosh(x),
            floor,
        )
        found += [(f.doubt + 0.08 * by_weekday, f) for f in (plain, relative)]
    return min(found, key=lambda pair: pair[0])[1]


def _forecast(
    days: list[int],
    values: list[float],
    today: int,
    by_weekday: bool,
    back: Callable[[float], float],
    stretch: Callable[[float], float],
    floor: float,
) -> _Forecast:
    """`back` gives a value in the figure's own units, and `stretch` says how much it widens a band there."""
    points = list(zip(days, values, strict=True))
    apart = [(a, b) for a, b in combinations(points, 2) if b[0] - a[0] in (7, 14, 21)] or list(pairwise(points))
    slope = median((b[1] - a[1]) / (b[0] - a[0]) for a, b in apart)
    flat = [value - slope * (day - today) for day, value in points]
    starts = (max(min(n - 3, len(flat) - _RECENT), 0) for n in range(len(flat)))
    above = [value - median(flat[start : start + _RECENT]) for value, start in zip(flat, starts, strict=True)]
    weekdays = {weekday: [n for n, day in enumerate(days) if day % 7 == weekday] for weekday in range(7)}

    def offset(day: int, own: int = -1) -> float:
        """Without the day's own value, which would flatter the forecast."""
        others = [above[n] for n in weekdays[day % 7] if n != own]
        return median(others) if by_weekday and others else 0.0

    even = [value - offset(days[n], n) for n, value in enumerate(flat)]
    errors = [even[n] - median(even[max(n - _RECENT, 0) : n]) for n in range(3, len(even))]
    sizes = sorted(map(abs, errors))
    cap = sizes[int(0.85 * (len(sizes) - 1))] * 1.5
    middle = median(even[-_RECENT:]) + offset(today)
    spread = max(math.sqrt(fmean(min(size, cap) ** 2 for size in sizes)) * 1.04, floor / stretch(middle))
    foretold = (value - error for value, error in zip(values[3:], errors, strict=True))
    doubt = fmean(math.log(back(guess + 3 * spread) - back(guess - 3 * spread) + floor) for guess in foretold)
    return _Forecast(middle, spread, errors, doubt, back)
