"""A table's cells as Excel holds them."""

from datetime import date, datetime, time, timedelta

from workbench.core.table import Column
from workbench.core.types import BOOLEAN, DOUBLE, STRING, TIMESTAMP
from workbench.engines import duck
from workbench.sources.table import Table, typed_text
from workbench.sparksql.scan import Scan
from workbench.sparksql.tree import Sql, clause, expr, first_of, holds, is_null, literal, plain_cast, when

Cell = str | float | bool | None
"""A date is its number of days, as in Excel."""
CELL_CHARACTERS = 32_767
CUT = "…(cut)"
DAY_OF_1970, MILLISECONDS_A_DAY = 25_569, 86_400_000
_EPOCH, _MILLISECOND = datetime(1970, 1, 1), timedelta(milliseconds=1)


def as_days(value: date) -> float:
    moment = value if isinstance(value, datetime) else datetime.combine(value, time())
    return round((moment - _EPOCH) / _MILLISECOND) / MILLISECONDS_A_DAY + DAY_OF_1970


def from_days(days: float) -> datetime:
    return _EPOCH + round((days - DAY_OF_1970) * MILLISECONDS_A_DAY) * _MILLISECOND


def number_formats(table: Table) -> list[str]:
    """They also decide how a cell is taken when it is typed anew: 00501 and a card number have to stay text."""
    scan, numbers = Scan(table), [c for c in table.columns if c.type.is_number and not c.undecided]
    tests = []
    for column in numbers:
        value, real = scan.cell(column).sql, _real(scan, column)
        assert real is not None
        long = Sql("FALSE") if column.type.is_floating else clause("bool_or({} NOT NULL AND {} IS NULL)", value, real)
        percent = clause("count_if(contains({}, '%')) * 2 > count({})", typed_text(scan, column), value)
        tests.append(clause("({}, {})", long, Sql("FALSE") if column.plain or not column.reading else percent))
    found = dict(zip(numbers, duck.fetch_rows(scan.select([Sql("count(*)"), *tests]))[0][1:], strict=True))
    return [_number_format(column, *found.get(column, ())) for column in table.columns]


def _number_format(column: Column, too_long: bool = False, percent: bool = False) -> str:
    if too_long or percent:
        return "@" if too_long else f"0.{'0' * min(column.type.scale - 2, 6)}".rstrip(".") + "%"
    if column.undecided or not (column.type.is_number or column.type.is_temporal):
        return "General" if column.type == BOOLEAN else "@"
    if column.type.is_temporal:
        return "yyyy-mm-dd" if column.label == "date" else "yyyy-mm-dd hh:mm:ss"
    if column.label == "integer":
        return "0"  # General would show 123456789012 as 1.23E+11
    return "0." + "0" * column.type.scale if 0 < column.type.scale <= 6 else "General"


def excel_cells(piece: Table, *, exact_times: bool = False) -> list[list[Cell]]:
    """Column by column. What Excel cannot hold exactly is text, as it was typed.

    A time loses what is finer than milliseconds, unless `exact_times`.
    """
    scan, selected = Scan(piece), []
    for column in piece.columns:
        real, text = _real(scan, column), typed_text(scan, column)
        if real is not None and exact_times and column.label == "timestamp":
            real = when(holds("nanosecond({}) % 1000000 = 0", scan.cell(column).sql), real)
        selected += [Sql("NULL"), text] if real is None else [real, when(is_null(real), text)]
    data, columns = duck.fetch(scan.select(selected)).columns, []
    for reals, texts in zip(data[::2], data[1::2], strict=True):
        if len(piece) in (reals.null_count, texts.null_count):
            columns.append((reals if texts.null_count == len(piece) else texts).to_pylist())
        else:
            columns.append([t if r is None else r for r, t in zip(reals.to_pylist(), texts.to_pylist(), strict=True)])
    return columns


def _real(scan: Scan, column: Column) -> Sql | None:
    kind = column.type
    if column.undecided or not (kind.is_number or kind.is_temporal or kind == BOOLEAN):
        return None
    value = scan.cell(column).sql
    if kind == BOOLEAN:
        return value
    if kind.is_temporal:  # Excel has no time zones, no days before 1900, and nothing finer than milliseconds
        moment = plain_cast(value, TIMESTAMP)
        days = expr(DOUBLE, f"epoch_us({{}}) // 1000 / {MILLISECONDS_A_DAY} + {DAY_OF_1970}", moment)
        return when(holds("CAST({} AS DATE) BETWEEN '1900-03-01' AND '9999-12-31'", value), days)
    # By way of its text, since a float's 0.1 is not a double's.
    text = plain_cast(value, STRING)
    number = value if kind == DOUBLE else plain_cast(text, DOUBLE)
    if kind.is_floating:
        return when(
            holds("abs({0}) < 1e307 AND (abs({0}) > 1e-307 OR {0} = 0)", number), expr(DOUBLE, "{} + 0", number)
        )
    digits = holds("strlen({0}) <= 15 OR length(trim(regexp_replace({0}, '[.-]', '', 'g'), '0')) <= 15", text)
    return when(holds("abs({}) < 1e15 AND {}", number, digits), number)


def too_long(table: Table) -> dict[int, str]:
    """The rows that have a cell which Excel would cut, each with that reason."""
    scan = Scan(table)
    texts = [column for column in table.columns if not (column.type.is_number or column.type.is_temporal)]
    tests = (when(holds("length({}) > {}", typed_text(scan, c), CELL_CHARACTERS), literal(c.name)) for c in texts)
    if (name := first_of(tests)) is None:
        return {}
    found = duck.fetch_rows(scan.select([scan.row, name], clause("WHERE {} IS NOT NULL", name)))
    return {row: f"{name} is longer than the {CELL_CHARACTERS:,} characters that Excel holds" for row, name in found}


def has_finer_times(table: Table, column: Column) -> bool:
    if column.label != "timestamp" or column.undecided:
        return False
    scan = Scan(table)
    finer = clause("WHERE nanosecond({}) % 1000000 <> 0 LIMIT 1", scan.cell(column).sql)
    return bool(duck.fetch_rows(scan.select([Sql("1")], finer)))
