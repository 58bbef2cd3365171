"""A real number, date or truth value, written the way that its column's other cells are."""

import math
import re
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

import numpy as np

from workbench.core.table import Column
from workbench.core.types import BOOLEAN, TIMESTAMP_TZ
from workbench.engines import duck
from workbench.sources.table import Table
from workbench.sources.workbooks import cell_texts, number_text
from workbench.sparksql.date_formats import write_timestamp
from workbench.sparksql.readings import CURRENCY, ISO_FORMAT
from workbench.sparksql.scan import Scan
from workbench.sparksql.tree import clause, literal

_ORNAMENT = CURRENCY.replace(r"\p{Sc}", "[$£¥€₹]")


def decimal_mark(table: Table, column: Column) -> str:
    """Its own or, if it has none yet, that of the rest of its file."""
    marks = (c.reading.decimal_mark for c in (column, *table.columns) if c.reading and c.reading.decimal_mark)
    return next(marks, "," if table.origin.found.get("separator") == ";" else ".")


def meaning_of(value: Any) -> str:
    """A real number or date in a form that no reading changes. Empty for anything else."""
    if isinstance(value, bool | np.bool_) or value != value:  # NaN and NaT
        return ""
    if isinstance(value, date):
        moment = value if isinstance(value, datetime) else datetime.combine(value, time())
        offset = moment.utcoffset()
        return (moment - offset if offset else moment).replace(tzinfo=None).isoformat()
    if isinstance(value, float | np.floating):
        return number_text(float(value)) if math.isfinite(value) else ""
    return (
        format(Decimal(int(value) if isinstance(value, np.integer) else value), "f")
        if isinstance(value, int | np.integer | Decimal)
        else ""
    )


class Spelling:
    def __init__(self, table: Table, column: Column) -> None:
        self._table, self._column = table, column
        self._known: dict[object, str] = {}

    def of(self, value: Any, old: str | None) -> str | None:
        """`old` is the cell that it replaces."""
        if value is None or type(value).__name__ == "NAType" or value != value:
            return None
        if meaning := meaning_of(value):
            return self.of_meaning(meaning, old)
        if isinstance(value, bool | np.bool_) and self._column.type == BOOLEAN:
            return self._known.get(bool(value)) or self._known.setdefault(bool(value), self._truth(bool(value)))
        return cell_texts([value])[0]

    def of_meaning(self, meaning: str, old: str | None) -> str:
        if "T" not in meaning:
            return self._number(meaning, old or "")
        return self._known.get(meaning) or self._known.setdefault(
            meaning, self._moment(datetime.fromisoformat(meaning))
        )

    def _number(self, text: str, old: str) -> str:
        column = self._column
        if column.reading is None or "e" in text or not (column.type.is_number or not old):
            return text
        mark = decimal_mark(self._table, column)
        like = re.fullmatch(rf"({_ORNAMENT} ?)?-?[\d.,' ]*?(?:{re.escape(mark)}(\d+))?( ?(?:%|{_ORNAMENT}))?", old)
        before, places, after = like.groups("") if like else ("", "", "")
        number = Decimal(text).scaleb(2) if "%" in after else Decimal(text)
        digits = f"{number:.{max(len(places), -int(number.as_tuple().exponent))}f}"
        return before + digits.replace(".", mark) + after

    def _moment(self, moment: datetime) -> str:
        form = self._column.reading.date_format if self._column.reading else ""
        form = form if "yyyy" in form else ISO_FORMAT  # two digits would lose the century
        if not re.search("[Hh]", form) and (self._column.label == "timestamp" or moment.time() != time()):
            fraction = ".SSSSSS" if moment.microsecond % 1000 else ".SSS" * bool(moment.microsecond)
            form += f" HH:mm:ss{fraction}" + "'Z'" * (self._column.type == TIMESTAMP_TZ)
        return str(duck.fetch_rows(clause("SELECT {}", write_timestamp(literal(moment), form)))[0][0])

    def _truth(self, value: bool) -> str:
        scan = Scan(self._table)
        cell = scan.cell(self._column)
        rest = clause("WHERE {} = {} GROUP BY 1 ORDER BY count(*) DESC, 1 LIMIT 1", cell.sql, value)
        return str(next(iter(duck.fetch_rows(scan.select([cell.text], rest))), [str(value).lower()])[0])
