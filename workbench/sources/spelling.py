"""A spreadsheet's number, date or truth value, written the way that its column's other cells are."""

import re
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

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


class Spelling:
    def __init__(self, table: Table, column: Column) -> None:
        self._table, self._column = table, column
        self._known: dict[object, str] = {}

    def of(self, value: Any, old: str | None) -> str | None:
        """`old` is the cell that it replaces."""
        column = self._column
        if column.undecided or isinstance(value, str):
            return cell_texts([value])[0]
        if type(value) in (int, float) and column.type.is_number:
            return self._number(value, old or "")
        if (isinstance(value, date) and column.type.is_temporal) or (
            isinstance(value, bool) and column.type == BOOLEAN
        ):
            if value not in self._known:
                self._known[value] = self._truth(value) if isinstance(value, bool) else self._moment(value)
            return self._known[value]
        return cell_texts([value])[0]

    def _number(self, value: float, old: str) -> str:
        text, reading = number_text(float(value)), self._column.reading
        if reading is None or "e" in text:
            return text
        mark = reading.decimal_mark or "."
        like = re.fullmatch(rf"({_ORNAMENT} ?)?-?[\d.,' ]*?(?:{re.escape(mark)}(\d+))?( ?(?:%|{_ORNAMENT}))?", old)
        before, places, after = like.groups("") if like else ("", "", "")
        number = Decimal(text).scaleb(2 * ("%" in after))
        digits = f"{number:.{max(len(places), -int(number.as_tuple().exponent))}f}"
        return before + digits.replace(".", mark) + after

    def _moment(self, value: date) -> str:
        moment = value if isinstance(value, datetime) else datetime.combine(value, time())
        form = self._column.reading.date_format if self._column.reading else ""
        form = form if "yyyy" in form else ISO_FORMAT  # two digits would lose the century
        if not re.search("[Hh]", form) and (self._column.label == "timestamp" or moment.time() != time()):
            form += " HH:mm:ss" + ".SSS" * bool(moment.microsecond) + "'Z'" * (self._column.type == TIMESTAMP_TZ)
        return str(duck.fetch_rows(clause("SELECT {}", write_timestamp(literal(moment), form)))[0][0])

    def _truth(self, value: bool) -> str:
        scan = Scan(self._table)
        cell = scan.cell(self._column)
        usual = scan.select(
            [cell.text], clause("WHERE {} = {} GROUP BY 1 ORDER BY count(*) DESC, 1 LIMIT 1", cell.sql, value)
        )
        return str(next(iter(duck.fetch_rows(usual)), [str(value).lower()])[0])
