"""Tables whose failures have a planted cause, or none."""

import numpy as np
import pyarrow as pa

SHAPES = ("value", "pair", "since", "between", "value since", "blank")
RULE = {"id": "R", "category": "Validity", "expression": "amount > 0"}


def made(seed, shape=None):
    """The table, and the rows of its cause. Sizes, skews, rates and columns that go together all vary with the seed."""
    draw = np.random.default_rng(seed)
    rows, days = int(10 ** draw.uniform(3, 4.7)), int(draw.integers(30, 700))
    day = np.sort(draw.integers(0, days, rows))
    codes = {}
    for n in range(draw.integers(4, 10)):
        size = int(draw.choice([2, 3, 5, 8, 12, 20, 60, 500]) if n > 1 else draw.integers(4, 12))
        weights = 1 / np.arange(1, size + 1) ** draw.uniform(0, 1)
        codes[f"c{n}"] = draw.choice(size, rows, p=weights / weights.sum())
    codes["follows"] = np.where(draw.random(rows) < 0.6, codes["c0"], draw.integers(0, 4, rows))
    one, other = (codes[name] == draw.integers(0, 3) for name in ("c0", "c1"))
    start, blank = draw.uniform(0.55, 0.85) * days, draw.random(rows) < 0.08
    cause = {
        "value": one, "pair": one & other, "since": day >= start, "value since": one & (day >= start),
        "between": (day >= start / 2) & (day < start / 2 + days / 6), "blank": blank, None: np.zeros(rows, bool),
    }[shape]  # fmt: skip
    # The cause has 55% to 95% of the failures, and the others are anywhere.
    failures, share = max(25, rows * 10 ** draw.uniform(-2.5, -1)), draw.uniform(0.55, 0.95) * bool(shape)
    inside = min(failures * share / max(cause.sum(), 1), 0.95)
    elsewhere = (inside * cause.sum() * (1 - share) / share if shape else failures) / rows
    fails = draw.random(rows) < np.where(cause, max(inside, 4 * elsewhere), elsewhere)
    columns = {name: own if name == "c1" else np.char.add("v", own.astype(str)) for name, own in codes.items()}
    return pa.table(
        {
            "id": np.arange(rows),
            **columns,
            "note": pa.array(draw.choice(["a", "b"], rows), mask=blank),
            "day": np.datetime64("2025-01-01") + day,
            "amount": draw.integers(1, 100, rows) * np.where(fails, -1, 1),
        }
    ), cause


def is_found(result, cause, shape):
    """Whether the first answer names just the planted columns, and has nearly the planted rows."""
    named = {"value": "c0", "pair": "c0 c1", "value since": "c0 day", "blank": "note"}.get(shape, "day").split()
    for first in result.causes("R")[:1]:
        planted = {row for row in result.failing if cause[row]}
        alike = len(planted & set(first.failing)) / len(planted | set(first.failing))
        return {wanted.column for wanted in first.filters} == set(named) and alike >= 0.8
    return False
