"""Daily figures of several shapes, with anomalies planted in them."""

import math
import random
from collections import Counter
from datetime import date, timedelta

from workbench.rules import anomalies

SHAPES = (
    "level",
    "weekly",
    "trend",
    "growing",
    "growing by weekday",
    "weekdays only",
    "small counts",
    "walk",
    "heavy tails",
)


def generated(shape, chance, days=100):
    """Each day's figure, and whether it was planted: as 0.4 or 2 times the day's amount, or as 8 deviations."""
    size, noise, start = 10 ** chance.uniform(2, 5), chance.uniform(0.02, 0.08), date(2026, 1, chance.randint(1, 7))
    week = [*(chance.uniform(0.85, 1.15) for _ in range(5)), *[chance.uniform(0.1, 0.5)] * 2]
    total, growth = size * 50, chance.uniform(-0.005, 0.015)
    for n in range(days):
        day, planted = start + timedelta(n), chance.random() < 0.03
        if shape == "weekdays only" and day.weekday() > 4:
            continue
        amount = size * (week[day.weekday()] if "week" in shape else 1) * math.exp(growth * n * (shape == "trend"))
        tails = 1 / math.sqrt(chance.gammavariate(2.5, 2) / 5) if shape == "heavy tails" else 1
        amount *= math.exp(chance.gauss(0, noise) * tails) * (chance.choice([0.4, 2]) if planted else 1)
        if shape == "small counts":
            amount = sum(chance.random() < 0.04 for _ in range(100)) + 16 * planted
        if shape == "walk":
            amount = size * (chance.gauss(0, 1) + chance.choice([-8, 8]) * planted)
        total += amount
        yield day, float(round(total if shape.startswith(("growing", "walk")) else amount)), planted


def measured(shape, seeds, sensitivity="medium"):
    """The share of ordinary days that raise an alarm, and of planted ones that do not."""
    counts = Counter()
    for seed in seeds:
        points = list(generated(shape, random.Random(f"{shape}{seed}")))
        for n in range(anomalies.FEWEST, len(points)):
            day, value, planted = points[n]
            low, high = anomalies.expected([point[:2] for point in points[:n]], day, value, sensitivity)
            counts[planted, not low <= value <= high] += 1
    share = lambda planted: counts[planted, not planted] / max(counts[planted, True] + counts[planted, False], 1)  # noqa: E731
    return share(False), share(True)
