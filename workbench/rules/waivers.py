"""A waiver as it is written: this rule may fail in this row, for this reason."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from typing import Any, NamedTuple

from workbench.core.errors import RuleError
from workbench.core.kinds import Count, Field, Kind, Problem, Text, as_text

MOST_WAIVERS = 2_000
"""In one rules file."""


class Cells(Field):
    def convert(self, value: Any) -> dict[str, str | None]:
        if not isinstance(value, Mapping) or any(isinstance(cell, Mapping | list) for cell in value.values()):
            raise ValueError("must give the row's cells by column, as in {order_id: 10002, quantity: -2}.")
        return {as_text(name): None if cell is None else as_text(cell) for name, cell in value.items()}


class Day(Text):
    def convert(self, value: Any) -> str:
        try:
            return date.fromisoformat(text).isoformat() if (text := as_text(value).strip()) else ""
        except ValueError:
            raise ValueError(f"must be a date such as 2027-03-31, not {value}.") from None


class _Form(Kind):
    kind = "waiver"
    rule = Text(required=True, doc="Give the rule's ID.")
    row = Cells({}, doc="The row's key, and every cell that the rule reads.")
    reason = Text(required=True, doc="Say why it is fine.")
    owner = Text(required=True, doc="Say who answers for it.")
    until = Day(doc="The last day on which it holds.")
    copies = Count(1, doc="How many failing rows have just these cells.")

    def problems(self) -> Iterator[Problem]:
        yield from super().problems()
        if not self.row:
            yield Problem("row", "row is missing. Give its key, and every cell that the rule reads.")


@dataclass(frozen=True)
class Waiver:
    rule: str
    row: tuple[tuple[str, str | None], ...]
    """Columns with their cells. It holds for a row only while that has just these."""
    reason: str
    owner: str
    until: str = ""
    copies: int = 1

    @classmethod
    def of(cls, spec: object) -> Waiver:
        if not isinstance(spec, Mapping):
            raise RuleError("A waiver is a mapping, with the keys rule, row, reason and owner.")
        if problems := (form := _Form()).fill({k: v for k, v in spec.items() if v is not None}):  # type: ignore[no-untyped-call]
            raise RuleError(" ".join(problem.message for problem in problems))
        about = form.reason.strip(), form.owner.strip(), form.until, form.copies
        return cls(form.rule.strip(), tuple(form.row.items()), *about)

    @property
    def id(self) -> str:
        """The same for the same rule and cells, so that a row has one waiver for a rule."""
        return "W" + hashlib.sha256(json.dumps([self.rule.lower(), sorted(self.row)]).encode()).hexdigest()[:8]

    def spec(self) -> dict[str, Any]:
        more = {"until": self.until, "copies": self.copies if self.copies != 1 else None}
        own = {"rule": self.rule, "row": dict(self.row), "reason": self.reason, "owner": self.owner}
        return own | {key: value for key, value in more.items() if value}

    def cells(self) -> str:
        return ", ".join(f"{name} {'(blank)' if cell is None else cell}" for name, cell in self.row)

    def has_expired(self, today: date) -> bool:
        return bool(self.until) and self.until < today.isoformat()

    def __str__(self) -> str:
        return f"Waived by {self.owner}{f' until {self.until}' * bool(self.until)}: {self.reason}"


class WaiverState(NamedTuple):
    waiver: Waiver
    state: str
    """applies, expired or lapsed."""
    rows: list[int]
    """Those that it applies to, from 0."""

    def spec(self) -> dict[str, Any]:
        return {"id": self.waiver.id, **self.waiver.spec(), "state": self.state, "rows": [row + 1 for row in self.rows]}
