"""What the proposers know of a table, and what they give back."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from workbench.core.storage import Numbers
from workbench.core.table import Tables
from workbench.profiling.facts import ColumnProfile, Counted
from workbench.profiling.profile import Profile
from workbench.profiling.sample import Sample
from workbench.rules.kinds.blanks import PLACEHOLDERS
from workbench.rules.limits import is_readable, name_of
from workbench.sparksql.parse import quote_text

FEW = 0.1
"""Faults are taken to be the exception: what more of the rows do than this is how the data is."""
_ALSO_BLANK = ("na", r"\n", ".")
_ANSWERS = ("none", "unknown", "nil", "empty", "missing", "tbd")


@dataclass(frozen=True)
class Proposal:
    spec: dict[str, Any]
    reason: str
    confidence: float
    """How likely a row that it flags is to be wrong, from 0 to 1. It only ranks."""
    most: float = FEW
    """The share of the judged rows that may fail. If more do, the guess was wrong."""
    columns: tuple[str, ...] = ()
    """Others that its examples should show."""
    spare: bool = False
    """Whether it is left out unless it flags a cell that no better rule does."""


class Study:
    def __init__(self, profile: Profile, others: Tables) -> None:
        self.profile, self.table, self.others = profile, profile.table, others
        self.sample = Sample(self.table)
        self.columns = [found for found in profile if found.filled and not self.table.column(found.name).is_flag]
        self._codes: dict[str, Numbers] = {}

    def of_type(self, *types: str) -> list[ColumnProfile]:
        return [found for found in self.columns if found.type in types]

    def _stand_ins(self, found: ColumnProfile) -> list[Counted]:
        junk = [(text, rows) for text, rows in found.unreadable_values if text.strip().lower() in _ALSO_BLANK]
        return found.placeholder_values + junk

    @cached_property
    def _word_for_blank(self) -> str:
        """Some programs write every blank as a word: several columns are full of it, or have it and no true blank."""
        uses = [(text, rows > FEW * found.rows) for found in self.columns for text, rows in self._stand_ins(found)]
        bare = not any(found.blank for found in self.profile)
        word, columns = next(iter(Counter(text for text, much in uses if much or bare).most_common(1)), ("", 0))
        return word if columns > 1 else ""

    def accepted(self, found: ColumnProfile) -> list[Counted]:
        """Placeholders and unreadable cells that are no fault.

        They are how an optional column writes a blank; an answer, as None can be; or its own notation, such as <5.
        """
        stand_ins, is_text = dict(self._stand_ins(found)), found.type == "text"
        common = {text for text, rows in stand_ins.items() if rows > FEW * found.rows}
        fine = {text for text in common if text == self._word_for_blank or (is_text and not found.blank)}
        if is_text and not found.semantic and sum(rows for _, rows in found.most_common) > (1 - FEW) * found.filled:
            answers = {text: rows / found.rows for text, rows in stand_ins.items() if text.strip().lower() in _ANSWERS}
            # Where there are several sorts of placeholder, none is likely to be meant as an answer.
            if max(answers.values(), default=0) > (FEW / 5 if answers.keys() == stand_ins.keys() else FEW / 2):
                fine |= {text for text, share in answers.items() if share > FEW / 10}
        notation = [
            pair for pair in found.unreadable_values if pair[0] not in stand_ins and pair[1] > FEW / 2 * found.filled
        ]
        return [pair for pair in stand_ins.items() if pair[0] in fine] + notation * (
            found.unreadable < 0.6 * found.filled
        )

    def about(self, found: ColumnProfile, kind: str, /, *others: ColumnProfile, **settings: Any) -> dict[str, Any]:
        """A rule on a column. It passes over accepted placeholders, and rows where the `others` have no value."""
        tests = [settings.pop("where")] if "where" in settings else []
        for column in (found, *others):
            cell = name_of(column.name)
            if column is not found and column.unreadable and column.type != "boolean":
                tests.append(is_readable(cell, self.table.column(column.name).type))
            elif words := self.accepted(column) if column is found else column.placeholder_values:
                text = cell if column.type == "text" else f"cast({cell} AS string)"
                tests.append(f"{text} NOT IN ({', '.join(quote_text(word) for word, _ in words)})")
        return {"kind": kind, "column": found.name, **settings, "where": " AND ".join(tests)}

    def codes(self, name: str) -> Numbers:
        """The sample's, with unreadable cells and placeholders as blanks."""
        if name not in self._codes:
            found, codes = self.profile[name], self.sample.codes[name]
            if found.unreadable and name in self.sample.sizes:
                codes = np.where(np.isnan(self.sample.sizes[name]), -1, codes)
            elif found.placeholders or found.empty:
                texts = self.sample.texts(name)
                codes = np.where([(text or "").strip().lower() in ("", *PLACEHOLDERS) for text in texts], -1, codes)
            self._codes[name] = codes
        return self._codes[name]

    def chance(self, name: str) -> float:
        """How likely two of a column's values are to be the same."""
        counts = np.bincount(self.codes(name) + 1)[1:].astype(float)
        return float(counts @ (counts - 1) / max(counts.sum() * (counts.sum() - 1), 1))

    def texts(self, found: ColumnProfile, most: int = 3_000) -> Counter[str]:
        """Of some of the sample's cells that have content."""
        texts, rows = self.sample.texts(found.name), np.flatnonzero(self.codes(found.name) >= 0)
        return Counter(str(texts[row]) for row in rows[np.linspace(0, len(rows) - 1, min(most, len(rows)), dtype=int)])
