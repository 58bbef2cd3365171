"""Comparing values: which type both sides take, lists, and keys."""

import re
from collections.abc import Sequence
from datetime import date, datetime
from decimal import Decimal

from workbench.core import types
from workbench.core.errors import SqlError
from workbench.core.types import BIGINT, BOOLEAN, DATE, DOUBLE, STRING, Type
from workbench.sparksql.casts import as_decimal, cast, common_type, members_of
from workbench.sparksql.tree import (
    Literal,
    Sql,
    any_of,
    expr,
    first_of,
    holds,
    is_null,
    listed,
    literal,
    null,
    plain_cast,
    when,
)
from workbench.sparksql.values import Value, derived, junk_of

EQUALITIES = ("=", "<>", "IS NOT DISTINCT FROM", "IS DISTINCT FROM")
_EXACT_IN_A_DOUBLE = 2**53


def condition(value: Value) -> Value:
    if value.type not in (BOOLEAN, types.NULL):
        raise SqlError(
            f"This must be true or false, but it gives {value.type.label}. Compare it with something, "
            "as in amount > 0 or name IS NOT NULL."
        )
    return value.to(BOOLEAN)


def connect(op: str, sides: Sequence[Value]) -> Value:
    """AND or OR. An unreadable cell spoils it only where the other sides leave the answer open."""
    sides = [condition(side) for side in sides]
    result = listed((side.sql for side in sides), f" {op} ").as_type(BOOLEAN)
    junk = junk_of(sides)
    return Value(result, None if junk is None else when(holds("{} IS NOT NULL AND {} IS NULL", junk, result), junk))


def negate(value: Value) -> Value:
    return derived(holds("NOT {}", condition(value).sql), value, strict=True)


def compare(op: str, a: Value, b: Value) -> Value:
    x, y = aligned(a, b, equality=op in EQUALITIES)
    result = holds(f"{{}} {op} {{}}", *(side.sql if op in EQUALITIES else sortable(side.sql) for side in (x, y)))
    if x.type == DOUBLE and {a.type, b.type} == {STRING, BIGINT}:
        # Doubles cannot tell long IDs apart, so text that is a whole number is compared as one.
        exact = holds(f"{{}} {op} {{}}", *(cast(side.sql, BIGINT, trying=True) for side in (a, b)))
        large = holds("abs({}) >= {}", x.sql, _EXACT_IN_A_DOUBLE)
        result = when(large, holds("coalesce({}, {})", exact, result), result)
    return derived(result, x, y, strict="DISTINCT" not in op)


def sortable(value: Sql) -> Sql:
    """What to order by. Inside an array or a struct, Spark puts a blank first and DuckDB puts it last."""

    def flagged(part: Sql) -> Sql:
        return expr(part.type, "struct_pack(filled := {} IS NOT NULL, part := {})", part, sortable(part))

    if value.type.name == "array":
        element = flagged(Sql("item", type=value.type.items[0]))
        return expr(value.type, "list_transform({}, lambda item: {})", value, element).on_spark("{}", value)
    if value.type.name == "struct":
        return when(
            holds("{} IS NOT NULL", value), expr(value.type, "row({})", listed(map(flagged, members_of(value))))
        ).on_spark("{}", value)
    return value


def aligned(a: Value, b: Value, *, equality: bool) -> tuple[Value, Value]:
    """Both sides, in types that DuckDB compares as Spark does."""
    if a.type == STRING and b.type not in (STRING, types.NULL):
        y, x = _against_text(b, a, equality)
        return x, y
    if b.type == STRING and a.type not in (STRING, types.NULL):
        return _against_text(a, b, equality)
    if equality and BOOLEAN in (a.type, b.type) and (a.type.is_number or b.type.is_number):
        a, b = (side.to(types.INT) if side.type == BOOLEAN else side for side in (a, b))
    if all(side.type.is_integer or side.type.is_decimal for side in (a, b)):
        kinds = [as_decimal(side.type) for side in (a, b)]
        if max(k.precision - k.scale for k in kinds) + max(k.scale for k in kinds) <= types.MAX_DIGITS:
            return a, b
        if any(isinstance(side.sql, Literal) for side in (a, b)):  # its type overstates its digits
            return a, b
    try:
        kind = common_type([a.type, b.type])
    except SqlError:
        hint = " Write a date as DATE '2026-03-31'." if a.type.is_temporal or b.type.is_temporal else ""
        raise SqlError(f"Values of type {a.type.label} and {b.type.label} cannot be compared.{hint}") from None
    return a.to(kind), b.to(kind)


def _against_text(value: Value, text: Value, equality: bool) -> tuple[Value, Value]:
    written = text.constant
    if isinstance(written, str):
        if (fitting := literal_as(written, value.type)) is not None:
            return aligned(value, Value(fitting), equality=equality)
        if equality and value.typed is not None:
            return value.to(STRING), text
        if value.type.is_temporal:
            check_date(written)
    elif value.type == BOOLEAN and value.typed is not None:
        return value.to(STRING), text
    kind = DOUBLE if value.type.is_number else value.type
    return value.to(kind), Value(cast(text.sql, kind), text.junk)


def check_date(written: str) -> None:
    """Refuses a fixed date that Spark would turn into NULL."""
    if not re.fullmatch(r"\s*\d{4}(-\d\d?(-\d\d?([ T].*)?)?)?\s*", written):
        raise SqlError(f"'{written}' is not a date that Spark reads. Write it as '2026-03-31'.")


def literal_as(text: str, kind: Type) -> Sql | None:
    """Quoted text as a literal to set against `kind`, if it plainly is one."""
    text = text.strip()
    if kind.is_number and re.fullmatch(r"[+-]?\d{1,19}(\.\d{1,19})?", text, re.ASCII):
        return literal(Decimal(text) if "." in text else int(text))
    if kind == BOOLEAN and text.lower() in ("true", "false"):
        return literal(text.lower() == "true")
    if kind.is_temporal and re.fullmatch(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d{1,6})?)?)?", text):
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            return None
        return literal(date(moment.year, moment.month, moment.day) if kind == DATE else moment)
    return None


def in_list(value: Value, items: Sequence[Value]) -> Value:
    words = all(item.type in (STRING, types.NULL) for item in items)
    if words and value.typed is not None and not value.type.is_temporal:
        value = value.to(STRING)
    elif value.type == STRING and any(item.type == STRING or item.type.is_temporal for item in items):
        items = [item.to(STRING) for item in items]  # Spark compares such a list as text
    elif words and value.typed is None and value.type.is_temporal:
        _check_spellings(value.type, items)
    groups: dict[Value, list[Value]] = {}
    for item in items:
        left, right = aligned(value, item, equality=True)
        groups.setdefault(left, []).append(right)
    tests = []
    for left, rights in groups.items():
        found = holds("{} IN ({})", left.sql, listed(right.sql for right in rights))
        junk = junk_of([left, *rights])
        tests.append(Value(found, None if junk is None else when(is_null(found), junk)))
    if len(tests) > 1 and words:  # some of the words are not of the column's type, so unreadable cells are judged too
        return Value(when(holds("NOT {}", value.blank), holds("{} IS TRUE", any_of(test.sql for test in tests))))
    return tests[0] if len(tests) == 1 else connect("OR", tests)


def _check_spellings(kind: Type, items: Sequence[Value]) -> None:
    shape = r"\d{4}-\d\d-\d\d" + ("" if kind == DATE else r" \d\d:\d\d:\d\d(\.\d*[1-9])?")
    for item in items:
        if isinstance(item.constant, str) and not re.fullmatch(shape, item.constant):
            raise SqlError(
                f"After IN, Spark compares '{item.constant}' as text, so no {kind.label} would match it. "
                f"Write {kind.label.upper()} '2026-03-31'."
            )


def alike(values: Sequence[Value]) -> list[Value]:
    """The same values in their common type."""
    # In coalesce(ship_date, '9999-12-31') the quoted text follows the column, however its dates were typed.
    for cell in values:
        if cell.typed is not None and cell.type != STRING:
            fitted = [literal_as(v.constant, cell.type) if isinstance(v.constant, str) else None for v in values]
            values = [value if sql is None else Value(sql) for value, sql in zip(values, fitted, strict=True)]
            break
    if any(value.type == STRING for value in values):
        values = [value.to(STRING) if value.typed is not None else value for value in values]
    kind = common_type(value.type for value in values)
    return [value.to(kind) for value in values]


def matching_keys(a: Value, b: Value) -> tuple[Sql, Sql]:
    """One expression a side, equal where the keys match: by value or, where there is none, by text."""
    if STRING in (a.type, b.type) and a.type != b.type and types.NULL not in (a.type, b.type):
        kind = b.type if a.type == STRING else a.type
        if kind == BOOLEAN and (a.typed is not None or b.typed is not None):
            return a.text, b.text
        if kind.is_number and not kind.is_floating:
            kind = types.decimal(38, min(18, 38 - (kind.precision - kind.scale)))
        a, b = (_text_key(side, kind) if side.type == STRING else side.to(kind) for side in (a, b))
    else:
        a, b = aligned(a, b, equality=True)
    if a.junk is None and b.junk is None:
        return a.sql, b.sql
    kind = common_type([a.type, b.type])
    return _tagged(a.to(kind)), _tagged(b.to(kind))


def _text_key(text: Value, kind: Type) -> Value:
    value = cast(text.sql, kind)
    return Value(value, first_of([text.junk, when(is_null(value), text.sql)]))


def _tagged(key: Value) -> Sql:
    template = "coalesce('v' || {}, 't' || {})"
    return expr(STRING, template, plain_cast(key.sql, STRING), key.junk or null(STRING))
