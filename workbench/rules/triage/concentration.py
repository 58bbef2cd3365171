"""Where a sample's failures concentrate: in a value, a range of days, or two such things together.

A place counts if chance cannot account for it, given how many were looked at, and if it matters: rows fail there at
least twice as often as elsewhere, and it has a good part of the failures.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import log

import numpy as np

from workbench.core.storage import Numbers

CHANCE = 0.02
"""Of naming a place where there is none."""
LEAST_SHARE, LEAST_FAILURES, LEAST_RATIO = 0.1, 3, 2
MOST_PLACES, _FIRST_PARTS, _ENDS_TRIED = 4, 12, 24


@dataclass(frozen=True, eq=False)
class Feature:
    """A column of the sample, as numbers, with 0 for a blank. Days are numbered in order."""

    name: str
    codes: Numbers
    size: int
    is_days: bool = False
    blank_counts: bool = True
    """Whether having no day can be a place."""


@dataclass(frozen=True)
class Part:
    """The codes from `low` to `high`."""

    feature: Feature
    low: int
    high: int

    def holds(self, rows: Numbers) -> Numbers:
        codes = self.feature.codes[rows]
        return (codes >= self.low) & (codes <= self.high)


def evidence(failed: Numbers | int, rows: Numbers | int, all_failed: int, all_rows: int) -> Numbers:
    """The log of the likelihood ratio for some rows failing more often than the rest.

    By Chernoff's bound, chance exceeds x about once in e**x times at most.
    """

    def spread(bad: Numbers | int, total: Numbers | int) -> Numbers:
        parts = (np.asarray(count, float) for count in (bad, np.subtract(total, bad), total))
        a, b, both = (count * np.log(np.maximum(count, 1)) for count in parts)
        return a + b - both  # type: ignore[no-any-return]

    gain = spread(failed, rows) + spread(all_failed - failed, all_rows - rows) - spread(all_failed, all_rows)
    return np.where(np.multiply(failed, float(all_rows)) > np.multiply(rows, float(all_failed)), gain, 0.0)


class Search:
    def __init__(self, features: Sequence[Feature], fails: Numbers, odds: float) -> None:
        """A passing row of the sample stands for `odds` times as many rows as a failing one."""
        self._features, self._fails, self._odds = features, fails, odds
        self._least = max(LEAST_FAILURES, LEAST_SHARE * int(fails.sum()))

    def places(self) -> Iterator[tuple[Part, ...]]:
        """The strongest first, and then the strongest among the other rows."""
        rows = np.arange(len(self._fails))
        for _ in range(MOST_PLACES):
            if not (parts := self._best(rows)):
                return
            yield parts
            rows = rows[~np.logical_and.reduce([part.holds(rows) for part in parts])]

    def _best(self, rows: Numbers) -> tuple[Part, ...]:
        singles, bar = self._parts(rows, self._features)
        found: list[tuple[float, tuple[Part, ...]]] = [(score - bar, (part,)) for score, part in singles]
        values = [part for _, part in singles if not (part.feature.is_days and part.low)]
        for first in values[:_FIRST_PARTS]:
            inside = rows[first.holds(rows)]
            seconds, own_bar = self._parts(inside, [f for f in self._features if f is not first.feature])
            for score, second in seconds[:1]:
                both = first.holds(rows) & second.holds(rows)
                theirs = rows[second.holds(rows)]
                # Each must add something to the other, or it is only along for the ride.
                adds = score > own_bar and self._matters(second.holds(inside), inside)
                if (
                    adds
                    and self._score(first.holds(theirs), theirs) > bar
                    and self._matters(first.holds(theirs), theirs)
                ):
                    found.append((self._score(both, rows) - bar - own_bar + log(1 / CHANCE), (first, second)))
        for margin, parts in sorted(found, key=lambda pair: -pair[0]):
            if margin > 0 and self._matters(np.logical_and.reduce([part.holds(rows) for part in parts]), rows):
                return parts
        return ()

    def _score(self, inside: Numbers, rows: Numbers) -> float:
        fails = self._fails[rows]
        return float(evidence(int(fails[inside].sum()), int(inside.sum()), int(fails.sum()), len(rows)))

    def _matters(self, inside: Numbers, rows: Numbers) -> bool:
        def rate(fails: Numbers) -> float:
            return float(fails.sum() / max(fails.sum() + (~fails).sum() * self._odds, 1e-9))

        fails = self._fails[rows]
        return rate(fails[inside]) >= LEAST_RATIO * rate(fails[~inside])

    def _parts(self, rows: Numbers, features: Sequence[Feature]) -> tuple[list[tuple[float, Part]], float]:
        """Those with enough failures, the likeliest first, and the evidence that one of so many must have."""
        bad, found, tried = rows[self._fails[rows]], list[tuple[float, Part]](), 1.0
        for feature in features:
            failed = np.bincount(feature.codes[bad], minlength=feature.size)
            total = np.bincount(feature.codes[rows], minlength=feature.size)
            wanted = slice(int(feature.blank_counts) if feature.is_days else None)
            tried += int((total[wanted] >= self._least).sum())
            for code in np.flatnonzero(failed[wanted] >= self._least).tolist():
                found.append(
                    (float(evidence(failed[code], total[code], len(bad), len(rows))), Part(feature, code, code))
                )
            if feature.is_days and (days := int((total[1:] > 0).sum())) > 1:
                tried += min(days, 4 * _ENDS_TRIED)  # ranges that overlap are not separate tries
                found += self._range(feature, failed, total)
        return sorted((pair for pair in found if pair[0] > 0), key=lambda pair: -pair[0]), log(tried / CHANCE)

    def _range(self, feature: Feature, failed: Numbers, total: Numbers) -> list[tuple[float, Part]]:
        """Open at one end, unless closing that adds more than chance would."""
        bad, rows, last = np.cumsum(failed), np.cumsum(total), feature.size - 1

        def best(lows: Numbers, highs: Numbers) -> tuple[float, int, int]:
            low, high = (ends.ravel() for ends in np.meshgrid(lows, highs))
            inside = np.maximum(bad[high] - bad[low - 1], 0), np.maximum(rows[high] - rows[low - 1], 0)
            scores = evidence(*inside, int(bad[-1]), int(rows[-1])) * (inside[0] >= self._least)
            return float(scores[at := scores.argmax()]), int(low[at]), int(high[at])

        every = np.flatnonzero(total[1:]) + 1
        opened = max(best(every, np.array([last])), best(np.array([1]), every))
        some = np.unique(np.searchsorted(bad, np.linspace(bad[0] + 1, bad[-1], _ENDS_TRIED)).clip(1, last))
        _, low, high = best(some, some)
        _, low, high = best(every, np.array([high]))
        closed = best(np.array([low]), every)
        cost = log(min(len(every), 4 * _ENDS_TRIED) / CHANCE) / 2
        score, low, high = (closed[0] - cost, *closed[1:]) if closed[0] - cost > opened[0] else opened
        return [(score, Part(feature, low, high))]
