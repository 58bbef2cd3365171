"""How bad a number of failing rows is."""

import re
from collections.abc import Iterable, Mapping
from fractions import Fraction
from typing import Any

from workbench.core.kinds import Field

LEVELS = ("warning", "error", "fatal")
STATUSES = ("valid", *LEVELS)
GOOD_ENOUGH = ("valid", "warning")
EXECUTION_ERROR = "execution_error"


class Thresholds(Field):
    def __init__(self, **options: Any) -> None:
        super().__init__({}, **options)

    def convert(self, value: Any) -> dict[str, int | str]:
        if not isinstance(value, Mapping):
            raise ValueError("must give a limit for each level, as in {warning: 0, error: 10, fatal: 5%}.")
        limits: dict[str, int | str] = {}
        for level, limit in value.items():
            level, text = str(level).lower(), str(limit).replace(" ", "")
            if level not in LEVELS:
                raise ValueError(f"has the levels warning, error and fatal, not {level}.")
            if re.fullmatch(r"[0-9]{1,18}", text):
                limits[level] = int(text)
            elif re.fullmatch(r"([0-9]+\.?[0-9]*|\.[0-9]+)%", text) and float(text[:-1]) <= 100:
                limits[level] = text
            else:
                raise ValueError(f"for {level} must be a number of rows or a percentage, as in 10 or 5%, not {limit}.")
        return limits


def status(severity: str, thresholds: Mapping[str, int | str], passed: int, failed: int) -> str:
    limits = dict(thresholds)
    if not any(level in limits for level in LEVELS[: LEVELS.index(severity) + 1]):
        limits[severity] = 0
    return worst(
        level
        for level, limit in limits.items()
        if failed > (limit if isinstance(limit, int) else Fraction(limit[:-1]) * (passed + failed) / 100)
    )


def worst(statuses: Iterable[str]) -> str:
    return max(("error" if s == EXECUTION_ERROR else s for s in statuses), key=STATUSES.index, default="valid")


def kpi(statuses: list[str]) -> float | None:
    """Of checks that ran, the share at valid or warning."""
    return sum(status in GOOD_ENOUGH for status in statuses) / len(statuses) if statuses else None
