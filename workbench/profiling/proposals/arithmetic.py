"""How a row's dates and amounts stand to each other: their order, their sums and their products."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import combinations, permutations

import numpy as np

from workbench.core.jobs import checkpoint
from workbench.core.storage import Numbers
from workbench.profiling.proposals.ranges import places
from workbench.profiling.proposals.study import FEW, Proposal, Study
from workbench.rules.limits import names

NEIGHBOURS = 20
"""A column's parts are looked for among this many of the columns of numbers around it."""


def order_of_dates(study: Study) -> Iterator[Proposal]:
    dated, sizes = study.of_type("date", "timestamp"), study.sample.sizes
    later: dict[tuple[str, str], float] = {}
    for first, second in permutations(dated[:40], 2):
        a, b = sizes[first.name], sizes[second.name]
        if first.type != second.type:  # a day stands for midnight, so only the other way round is fair
            a, b = (a, b) if first.type == "date" else (a, np.where(np.floor(a) == b, np.nan, b))
            if first.type != "date" and np.isnan(b).sum() > np.isnan(sizes[second.name]).sum():
                continue
        lag = (b - a)[~np.isnan(b - a)]
        if len(lag) >= 15 and np.mean(lag < 0) <= min(FEW * 0.8, np.mean(lag > 0) / 4) and np.sum(lag > 0) >= 10:
            later[first.name, second.name] = float(np.median(lag))
    # Each date is set against the one that it follows most closely. The others follow from that.
    for found in dated:
        if earlier := [(lag, first) for (first, second), lag in later.items() if second == found.name]:
            other = study.profile[
                min(earlier, key=lambda pair: (study.profile[pair[1]].type != found.type, pair[0]))[1]
            ]
            spec = study.about(found, "compare", other, operator=">=", other=other.name)
            spec["description"] = f"{found.name} is not before {other.name}"
            yield Proposal(spec, f"It nearly always comes after {other.name}.", 0.82, columns=(other.name,))


@dataclass(frozen=True)
class _Formula:
    sql: str
    work: Callable[..., Numbers]
    swaps: bool = True
    """Whether its first two parts can change places."""

    @property
    def parts(self) -> int:
        return self.sql.count("{}")


# The simplest first.
_FORMULAS = (
    _Formula("{} + {}", lambda a, b: a + b),
    _Formula("{} * {}", lambda a, b: a * b),
    _Formula("{} * (1 - {})", lambda a, b: a * (1 - b), swaps=False),
    _Formula("{} * (1 + {})", lambda a, b: a * (1 + b), swaps=False),
    _Formula("{} + {} + {}", lambda a, b, c: a + b + c),
    _Formula("{} + {} - {}", lambda a, b, c: a + b - c),
    _Formula("{} * {} + {}", lambda a, b, c: a * b + c),
    _Formula("{} * {} - {}", lambda a, b, c: a * b - c),
    _Formula("{} * {} * (1 - {})", lambda a, b, c: a * b * (1 - c)),
    _Formula("{} * {} * (1 + {})", lambda a, b, c: a * b * (1 + c)),
    _Formula("{} * {} * (1 - {} / 100)", lambda a, b, c: a * b * (1 - c / 100)),
)


def sums(study: Study) -> Iterator[Proposal]:
    amounts = [c.name for c in study.of_type("integer", "number") if not c.semantic and c.min != c.max]
    if len(amounts) < 3 or study.sample.rows < 10:
        return
    sizes = study.sample.sizes
    units = {
        name: 10.0 ** -(6 if (n := places(sizes[name][~np.isnan(sizes[name])])) is None else n) for name in amounts
    }
    explained: list[set[str]] = []
    results = set()
    for formula, result, parts in _likely(study, amounts, units):
        # One relation can be solved for each of its columns, and holds still with a column of zeros added.
        if result in results or any(known <= {result, *parts} for known in explained):
            continue
        with np.errstate(all="ignore"):
            tolerance = _tolerance(formula, sizes[result], [sizes[name] for name in parts], units[result])
        if tolerance is not None:
            results.add(result)
            explained.append({result, *parts})
            yield _proposal(study, formula, result, parts, tolerance)


def _likely(study: Study, amounts: list[str], units: dict[str, float]) -> list[tuple[_Formula, str, list[str]]]:
    """Every formula on every choice of neighbouring columns, tried on a few rows at once."""
    found = []
    for start in range(0, max(len(amounts) - NEIGHBOURS // 2, 1), NEIGHBOURS // 2):
        checkpoint()
        near = amounts[start : start + NEIGHBOURS]
        cells = np.array([study.sample.sizes[name] for name in near])
        spread = np.linspace(0, study.sample.rows - 1, min(study.sample.rows, 200), dtype=int)
        cells = cells[:, spread[np.argsort(np.isnan(cells[:, spread]).sum(axis=0), kind="stable")[:24]]]
        slack = np.array([2.5 * unit if (unit := units[name]) < 1 else 0.51 for name in near])[:, None]
        runs = [
            _Formula(" + ".join(["{}"] * size), lambda *parts: np.sum(parts, axis=0)) for size in range(4, len(near))
        ]
        for rank, formula in enumerate([*_FORMULAS, *runs]):
            if not len(choices := _choices(formula, len(near))):
                continue
            with np.errstate(all="ignore"):
                close = np.abs(formula.work(*cells[choices.T])[:, None] - cells) <= slack
            for choice, result in zip(*np.nonzero(close.mean(axis=2) >= 0.66), strict=True):
                if result not in choices[choice]:  # results tend to stand to the right of their parts
                    found.append((rank, -start - result, formula, near[result], [near[n] for n in choices[choice]]))
    return [hit[2:] for hit in sorted(found, key=lambda hit: hit[:2])[:2_000]]


def _choices(formula: _Formula, columns: int) -> Numbers:
    if formula.parts > 3:
        return np.array([range(first, first + formula.parts) for first in range(columns - formula.parts + 1)])
    pairs = (combinations if formula.swaps else permutations)(range(columns), 2)
    return np.array([*pairs] if formula.parts == 2 else [(*p, n) for p in pairs for n in range(columns) if n not in p])


def _tolerance(formula: _Formula, result: Numbers, parts: list[Numbers], unit: float) -> float | None:
    """The least that allows for rounding. None if it does not hold, or holds only by chance."""
    known = ~np.isnan(formula.work(*parts) - result)
    result, parts = result[known], [part[known] for part in parts]

    def holds(within: float, worked: Numbers) -> float:
        return float(np.mean(np.abs(worked - result) <= within + 1e-12 * np.maximum(np.abs(result), 1)))

    if len(result) < 10:
        return None
    worked = formula.work(*parts)
    allowed = [0, unit, 2 * unit] if unit < 1 else [0, 0.5]
    best = holds(allowed[-1], worked)
    # Each part must matter: with its cells taken from other rows, the relation has to break.
    shifted = (formula.work(*(np.roll(p, len(p) // 3) if p is part else p for p in parts)) for part in parts)
    if best < 1 - 1.2 * FEW or any(holds(allowed[-1], other) > best - FEW for other in shifted):
        return None
    if holds(allowed[-1], np.roll(worked, len(worked) // 3)) > 0.5:
        return None
    return next(within for within in allowed if holds(within, worked) >= best - 0.002)


def _proposal(study: Study, formula: _Formula, result: str, parts: list[str], tolerance: float) -> Proposal:
    found, others, within = study.profile[result], [study.profile[name] for name in parts], f"{tolerance:f}".rstrip("0")
    if "*" in formula.sql:
        exact = not (tolerance or any(study.table.column(name).type.is_floating for name in (result, *parts)))
        cell, worked = names([result])[0], formula.sql.format(*names(parts))
        # A little over, since a double is seldom exactly one unit away.
        test = (
            f"{cell} = {worked}" if exact else f"abs({cell} - ({worked})) < {tolerance * 1.1 or 1e-6:.7f}".rstrip("0")
        )
        spec = study.about(found, "expression", *others, expression=test, category="Accuracy")
        spec["description"] = f"{result} is {formula.sql.format(*parts)}" + f", to within {within}" * bool(tolerance)
    else:
        added = len(parts) - ("-" in formula.sql)
        settings = {"parts": parts[:added], "minus": parts[added:], "tolerance": within if tolerance else 0}
        spec = study.about(found, "adds_up", *others, **settings)
    return Proposal(spec, "It nearly always works out.", 0.88, 1.5 * FEW, tuple(parts))
