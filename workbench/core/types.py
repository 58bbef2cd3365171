"""The types of columns and expressions, under Spark's names."""

from __future__ import annotations

from dataclasses import dataclass

# Narrowest first, with the decimal digits that each can need.
INTEGER_DIGITS = {"tinyint": 3, "smallint": 5, "int": 10, "bigint": 20}
MAX_DIGITS = 38


@dataclass(frozen=True)
class Type:
    name: str
    precision: int = 0
    scale: int = 0
    """A decimal's places, or the size of an interval's last unit in microseconds or months."""
    items: tuple[Type, ...] = ()
    """An array's element, a map's key and value, or a struct's members."""
    fields: tuple[str, ...] = ()

    @property
    def is_integer(self) -> bool:
        return self.name in INTEGER_DIGITS

    @property
    def is_floating(self) -> bool:
        return self.name in ("float", "double")

    @property
    def is_decimal(self) -> bool:
        return self.name == "decimal"

    @property
    def is_number(self) -> bool:
        return self.is_integer or self.is_floating or self.is_decimal

    @property
    def is_temporal(self) -> bool:
        return self.name in ("date", "timestamp", "timestamp_tz")

    @property
    def is_interval(self) -> bool:
        return self.name in ("interval", "months")

    @property
    def label(self) -> str:
        """The analyst's word for it."""
        if self.is_number:
            return "integer" if self.is_integer or (self.is_decimal and not self.scale) else "number"
        return {"string": "text", "timestamp_tz": "timestamp", "array": "list", "null": "blank"}.get(
            self.name, self.name
        )

    def __str__(self) -> str:
        if self.is_decimal:
            return f"decimal({self.precision},{self.scale})"
        return f"{self.name}<{','.join(map(str, self.items))}>" if self.items else self.name


def decimal(precision: int, scale: int) -> Type:
    return Type("decimal", min(max(precision, scale, 1), MAX_DIGITS), min(scale, MAX_DIGITS))


def array_of(element: Type) -> Type:
    return Type("array", items=(element,))


NULL = Type("null")
STRING = Type("string")
BINARY = Type("binary")
BOOLEAN = Type("boolean")
TINYINT = Type("tinyint")
SMALLINT = Type("smallint")
INT = Type("int")
BIGINT = Type("bigint")
FLOAT = Type("float")
DOUBLE = Type("double")
DATE = Type("date")
TIME = Type("time")
TIMESTAMP = Type("timestamp")
"""A reading of the clock in the run's time zone."""
TIMESTAMP_TZ = Type("timestamp_tz")
"""An instant, whatever the time zone."""
DURATION = Type("interval", scale=1_000_000)
DAYS = Type("interval", scale=86_400_000_000)
MONTHS = Type("months", scale=1)
