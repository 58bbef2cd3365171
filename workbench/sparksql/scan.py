"""A table in a FROM clause."""

from workbench.core.storage import Derived, Storage
from workbench.core.table import Column, TableData
from workbench.core.types import BIGINT, STRING, TIMESTAMP
from workbench.sparksql.readings import read_value
from workbench.sparksql.tree import Refusal, Sql, clause, expr, is_null, listed, plain_cast, source, when
from workbench.sparksql.values import Value, without_blanks


class Scan:
    """Hands out a table's cells, and then gives the relation that holds just those."""

    def __init__(self, table: TableData, alias: str = "t") -> None:
        self.table, self.alias = table, alias
        self.row = Sql(f"{alias}.r", type=BIGINT)
        self._selected: dict[str, Sql] = {}

    @classmethod
    def of_all(cls, scans: "list[Scan]") -> "Scan":
        """One with the cells of several scans of the same table."""
        merged = cls(scans[0].table, scans[0].alias)
        merged._selected = {name: value for scan in scans for name, value in scan._selected.items()}
        return merged

    @property
    def positions(self) -> frozenset[int]:
        """The stored columns that it reads."""
        return frozenset(int(name[1:]) for name in self._selected)

    def reads_as(self, table: TableData) -> bool:
        """Whether another table on the same stored columns makes the same of them."""
        own = {(c.value_at, c.text_at): (c.type, c.reading) for c in self.table.columns}
        return all(own.get((c.value_at, c.text_at), (c.type, c.reading)) == (c.type, c.reading) for c in table.columns)

    def cell(self, column: Column) -> Value:
        if column.reading is not None:
            return self._read(column)
        stored = Sql(f"c{column.value_at}", type=column.type)
        # The cast is free unless the file holds unsigned integers, UUIDs and the like. Nanoseconds that count are kept.
        as_stored = (column.type == TIMESTAMP and not column.plain) or column.type.items
        value = self._select(f"v{column.value_at}", stored if as_stored else plain_cast(stored, column.type))
        if column.text_at is None:
            return Value(value)
        text = self.stored(column.text_at)
        typed = expr(STRING, "coalesce({}, {})", text, plain_cast(value, STRING))
        return Value(value, when(is_null(value), text) if column.unreadable else None, typed)

    def _read(self, column: Column) -> Value:
        reading, position = column.reading, column.text_at
        assert reading is not None and position is not None
        typed = self.stored(position)
        if column.undecided:
            return Value(Refusal(reading.question(column.name), type=column.type), None, typed, reading)
        text = without_blanks(Sql(f"c{position}", type=STRING), reading.blanks)
        if column.plain and not column.unreadable:
            value = plain_cast(text, column.type)
        else:
            value = read_value(text, reading, column.type, plain=column.plain)
        value = self._select(f"v{position}", value)
        junk = when(is_null(value), without_blanks(typed, reading.blanks)) if column.unreadable else None
        return Value(value, junk, typed, reading)

    def stored(self, position: int) -> Sql:
        """A stored column, untouched."""
        return self._select(f"c{position}", Sql(f"c{position}", type=STRING))

    def _select(self, name: str, value: Sql) -> Sql:
        self._selected[name] = value
        return Sql(f"{self.alias}.{name}", type=value.type)

    def relation(self) -> Sql:
        columns = [Sql("r"), *(clause(f"{{}} AS {name}", value) for name, value in self._selected.items())]
        cells = _holding(self.table.storage, sorted(self.positions))
        return clause(f"(SELECT {{}} FROM {{}}) AS {self.alias}", listed(columns), cells)

    def select(self, columns: list[Sql], rest: Sql | None = None) -> Sql:
        return clause("SELECT {} FROM {} {}", listed(columns), self.relation(), rest or Sql(""))


def _holding(storage: Storage, positions: list[int]) -> Sql:
    """The least that has these stored columns."""
    if isinstance(storage, Derived) and storage.sides:
        left, right = storage.sides
        if max(positions, default=0) < left.width:
            return _holding(left, positions)
        if min(positions) >= left.width:
            renamed = listed(Sql(f"c{n - left.width} AS c{n}") for n in positions)
            return clause("(SELECT {}, r FROM {})", renamed, _holding(right, [n - left.width for n in positions]))
    return source(storage, positions)
