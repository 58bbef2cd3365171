"""The typed tree that stands for SQL until an engine renders it.

Templates are written by us. Whatever comes from a user enters as a `Literal`, and columns go by generated names,
so nothing is ever pasted.
"""

from __future__ import annotations

import glob
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from decimal import Decimal
from functools import cache, cached_property
from typing import Any

from workbench.core import types
from workbench.core.errors import SqlError
from workbench.core.storage import Derived, InCluster, InMemory, ParquetFile, Storage
from workbench.core.types import BOOLEAN, Type

MAX_LENGTH = 8_000_000
TOO_DEEP = "This is nested too deeply to run. Split it into several rules or queries."
CLAUSE = Type("clause")
"""The type of whatever is not an expression."""

_DUCKDB_TYPES = {
    "string": "VARCHAR",
    "null": "INTEGER",
    "binary": "BLOB",
    "months": "INTERVAL",
    "timestamp_tz": "TIMESTAMPTZ",
}
_SPARK_TYPES = {
    "timestamp": "TIMESTAMP_NTZ", "timestamp_tz": "TIMESTAMP_LTZ", "null": "VOID", "hugeint": "DECIMAL(38, 0)",
    "interval": "INTERVAL DAY TO SECOND", "months": "INTERVAL YEAR TO MONTH", "calendar interval": "INTERVAL",
}  # fmt: skip


@dataclass(frozen=True)
class Sql:
    template: str
    parts: tuple[Sql, ...] = ()
    type: Type = CLAUSE
    spark: Sql | None = field(default=None, compare=False, repr=False, kw_only=True)
    """Spark's own way of saying it, on the same parts."""

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        """Once for each node, since a tree that shares its parts can stand for a vast text."""
        return hash((self.template, self.parts, self.type))

    @cached_property
    def text(self) -> str:
        """DuckDB's SQL. Every expression brings its own brackets, so templates need not mind precedence."""
        if not self.parts:
            return self.template
        text = self.template.format(*(part.text for part in self.parts))
        if len(text) > MAX_LENGTH:
            raise SqlError(TOO_DEEP)
        return text if self.type is CLAUSE else f"({text})"

    def walk(self) -> Iterator[Sql]:
        """Every node once, however often it is shared."""
        seen, waiting = {id(self)}, [self]
        while waiting:
            yield (node := waiting.pop())
            for part in node.parts:
                if id(part) not in seen:
                    seen.add(id(part))
                    waiting.append(part)

    def substitute(self, old: Sql, new: Sql) -> Sql:
        if self == old:
            return new
        if not self.parts:
            return self
        parts = tuple(part.substitute(old, new) for part in self.parts)
        return replace(self, parts=parts, spark=None) if parts != self.parts else self

    def on_spark(self, template: str, *parts: Sql | str | int) -> Sql:
        """The same, with Spark's own form."""
        if isinstance(self, Literal | Refusal):
            return self
        return replace(self, spark=Spark(template, tuple(p if isinstance(p, Sql) else literal(p) for p in parts)))

    def as_type(self, kind: Type) -> Sql:
        """The same SQL, known to be of another type."""
        return replace(self, type=kind)


@dataclass(frozen=True)
class Literal(Sql):
    value: Any = field(default=None, compare=False)


class Spark(Sql):
    """A template in Spark's own SQL."""


class Lookup(Sql):
    """A whole number IN a query that does not depend on the row. Its parts are those two."""


@dataclass(frozen=True)
class Source(Sql):
    """Stored cells. The engine opens these and nothing else."""

    storage: Storage = field(kw_only=True)


class Refusal(Sql):
    """Stands for a value that may be passed around, but not used."""

    @property
    def text(self) -> str:
        raise SqlError(self.template)


def expr(kind: Type, template: str, *parts: Sql | str | int) -> Sql:
    """An expression. Python's strings and integers become literals."""
    return Sql(template, tuple(part if isinstance(part, Sql) else literal(part) for part in parts), kind)


def clause(template: str, *parts: Sql | str | int) -> Sql:
    return expr(CLAUSE, template, *parts)


def holds(template: str, *parts: Sql | str | int) -> Sql:
    return expr(BOOLEAN, template, *parts)


def listed(parts: Iterable[Sql], between: str = ", ") -> Sql:
    parts = tuple(parts)
    return Sql(between.join(["{}"] * len(parts)), parts)


def all_of(conditions: Iterable[Sql]) -> Sql:
    conditions = list(dict.fromkeys(conditions))
    return listed(conditions, " AND ").as_type(BOOLEAN) if conditions else TRUE


def any_of(conditions: Iterable[Sql]) -> Sql:
    conditions = list(dict.fromkeys(conditions))
    return listed(conditions, " OR ").as_type(BOOLEAN) if conditions else FALSE


def first_of(options: Iterable[Sql | None]) -> Sql | None:
    """The first that is not NULL. None if there are no options."""
    given = list(dict.fromkeys(option for option in options if option is not None))
    if len(given) < 2:
        return given[0] if given else None
    return expr(given[0].type, "coalesce({})", listed(given))


def when(condition: Sql, then: Sql, otherwise: Sql | None = None) -> Sql:
    if otherwise is None:
        return expr(then.type, "CASE WHEN {} THEN {} END", condition, then)
    return expr(then.type, "CASE WHEN {} THEN {} ELSE {} END", condition, then, otherwise)


def is_null(value: Sql) -> Sql:
    return holds("{} IS NULL", value)


def not_null(value: Sql) -> Sql:
    return holds("{} IS NOT NULL", value)


def matches(text: Sql, pattern: str) -> Sql:
    """Whether the whole text fits one of our own RE2 patterns."""
    return holds("regexp_full_match({}, {})", text, pattern)


def joined(texts: Sql, between: Sql) -> Sql:
    """The elements that are not NULL, as one text. NULL if there are none."""
    if isinstance(between, Literal):
        return expr(types.STRING, "list_aggr({}, 'string_agg', {})", texts, between)
    # DuckDB's own takes only a fixed separator.
    spaced = expr(texts.type, "list_transform({}, lambda text: {} || text)", texts, between)
    return expr(types.STRING, "substr(list_aggr({}, 'string_agg', ''), length({}) + 1)", spaced, between)


def duckdb_type(kind: Type) -> str:
    if kind.name == "array":
        return f"{duckdb_type(kind.items[0])}[]"
    if kind.name == "map":
        return f"MAP({', '.join(map(duckdb_type, kind.items))})"
    if kind.name == "struct":
        members = (
            f"{identifier(name).text} {duckdb_type(item)}" for name, item in zip(kind.fields, kind.items, strict=True)
        )
        return f"STRUCT({', '.join(members)})"
    return _DUCKDB_TYPES.get(kind.name) or str(kind).upper()


def spark_type(kind: Type) -> str:
    if kind.name == "struct":
        names = map(backticked, kind.fields)
        return f"STRUCT<{', '.join(f'{n}: {spark_type(item)}' for n, item in zip(names, kind.items, strict=True))}>"
    if kind.items:
        return f"{kind.name.upper()}<{', '.join(map(spark_type, kind.items))}>"
    return "INTERVAL DAY" if kind == types.DAYS else _SPARK_TYPES.get(kind.name) or str(kind).upper()


@cache
def type_name(kind: Type) -> Sql:
    return Sql(duckdb_type(kind), spark=Spark(spark_type(kind)))


def as_instant(value: Sql) -> Sql:
    """Spark's functions take the clock of the run's time zone as their own kind of timestamp."""
    return plain_cast(value, types.TIMESTAMP_TZ) if value.type == types.TIMESTAMP else value


def identifier(name: str) -> Sql:
    return Sql('"' + name.replace('"', '""').replace("\0", "") + '"')


def backticked(name: str) -> str:
    """A name as Spark quotes it."""
    return "`" + name.replace("`", "``") + "`"


def plain_cast(value: Sql, kind: Type) -> Sql:
    """DuckDB's own cast, for values that are known to fit."""
    return expr(kind, "CAST({} AS {})", value, type_name(kind))


def plain_try_cast(value: Sql, kind: Type) -> Sql:
    found = expr(kind, "TRY_CAST({} AS {})", value, type_name(kind))
    if kind.is_integer and value.type == types.STRING:  # DuckDB takes 4.0
        return found.on_spark("TRY_CAST(TRY_CAST({} AS DECIMAL(38, 0)) AS {})", value, type_name(kind))
    return found


def null(kind: Type) -> Literal:
    return Literal("NULL" if kind == types.NULL else f"CAST(NULL AS {duckdb_type(kind)})", type=kind)


def literal(value: str | bool | int | float | Decimal | date) -> Literal:
    if isinstance(value, str):
        return Literal(_quoted(value), type=types.STRING, value=value)
    if isinstance(value, bool):
        return Literal(str(value).upper(), type=BOOLEAN, value=value)
    if isinstance(value, int) and -(2**63) <= value < 2**63:
        kind = types.INT if -(2**31) <= value < 2**31 else types.BIGINT
        return Literal(f"({value})" if value < 0 else str(value), type=kind, value=value)
    if isinstance(value, float):
        kind, text = types.DOUBLE, repr(value)
    elif isinstance(value, date):
        kind, text = types.TIMESTAMP if isinstance(value, datetime) else types.DATE, str(value)
    else:
        text = format(Decimal(value), "f")
        whole, _, fraction = text.lstrip("-").partition(".")
        digits = len(whole.lstrip("0")) + len(fraction)
        if digits > types.MAX_DIGITS:
            raise SqlError(f"The number {text[:45]} has more than 38 digits. Write it with an exponent, as in 1.5e40.")
        kind = types.decimal(digits, len(fraction))
    return Literal(f"CAST('{text}' AS {duckdb_type(kind)})", type=kind, value=value)


def _quoted(text: str) -> str:
    # A NUL would end the query's text, and a lone surrogate cannot be encoded; Spark writes ? for it.
    pieces = ["'" + piece.replace("'", "''") + "'" for piece in text.encode(errors="replace").decode().split("\0")]
    return pieces[0] if len(pieces) == 1 else f"({' || chr(0) || '.join(pieces)})"


def path_of(file: ParquetFile) -> str:
    """As SQL. DuckDB takes it for a glob."""
    return _quoted(glob.escape(str(file.path)))


def source(storage: Storage, wanted: Iterable[int] | None = None) -> Sql:
    """A relation of the columns `c0`, `c1`, ... and `r`, the row's number from 0.

    It may have only the `wanted` ones, since every column of a wide table adds to the time of planning.
    """
    cells = ["*"] if wanted is None else [f"c{n}" for n in wanted]
    if isinstance(storage, Derived):
        return clause("({})", storage.query)
    if isinstance(storage, InCluster):
        return Source(storage.view, storage=storage)
    if not isinstance(storage, ParquetFile):
        storage = storage if wanted is None else InMemory(storage.data.select([*cells, "r"]))
        return Source(f"memory_{id(storage)}", storage=storage)
    # DuckDB would take a folder named x=5 for a column, and go by a file's least and greatest values, which omit NaN.
    options, names = "hive_partitioning = false, can_have_nan = true", ", ".join(f"c{n}" for n in range(storage.width))
    scan = f"read_parquet({path_of(storage)}, {options}) AS stored({names})"
    return Source(f"(SELECT {', '.join([*cells, 'file_row_number'])} AS r FROM {scan})", storage=storage)


TRUE, FALSE, NULL = literal(True), literal(False), null(types.NULL)
