"""Choices and blanks."""

from workbench.core import types
from workbench.core.errors import SqlError
from workbench.core.types import BOOLEAN
from workbench.sparksql.casts import cast
from workbench.sparksql.compare import alike, compare, negate
from workbench.sparksql.functions.encodings import check_charset
from workbench.sparksql.functions.registry import Call, special
from workbench.sparksql.operators import case, converted, is_blank
from workbench.sparksql.tree import NULL, expr, holds, listed, literal, null, plain_cast
from workbench.sparksql.values import Value, chosen, derived, junk_of

_CASTS = {
    "string": types.STRING, "boolean": BOOLEAN, "tinyint": types.TINYINT, "smallint": types.SMALLINT, "int": types.INT,
    "bigint": types.BIGINT, "float": types.FLOAT, "double": types.DOUBLE, "decimal": types.decimal(10, 0),
    "date": types.DATE, "timestamp": types.TIMESTAMP, "binary": types.BINARY,
}  # fmt: skip


@special(" ".join(_CASTS))
def _cast(call: Call) -> Value:
    return converted(call.values(1, 1)[0], _CASTS[call.name])


@special("isnull isnotnull")
def _is_null(call: Call) -> Value:
    call.expect(1, 1)
    blank = is_blank(call.nodes[0], call.scope)
    return blank if call.name == "isnull" else negate(blank)


@special("coalesce nvl ifnull zeroifnull")
def _coalesce(call: Call) -> Value:
    if call.name == "zeroifnull":
        values = alike([*call.values(1, 1), Value(literal(0))])
    else:
        values = alike(call.values(1) if call.name == "coalesce" else call.values(2, 2))
    if len(values) == 1 or junk_of(values) is None:
        return Value(expr(values[0].type, "coalesce({})", listed(value.sql for value in values)), values[0].junk)
    return chosen([(Value(holds("NOT {}", value.blank)), value) for value in values[:-1]], values[-1])


@special("if iff")
def _if(call: Call) -> Value:
    test, then, otherwise = call.values(3, 3)
    return case([test], [then], otherwise)


@special("nvl2")
def _nvl2(call: Call) -> Value:
    _, filled, blank = call.values(3, 3)
    return case([is_blank(call.nodes[0], call.scope)], [blank], filled)


@special("nullif nullifzero")
def _nullif(call: Call) -> Value:
    value, other = call.values(2, 2) if call.name == "nullif" else [*call.values(1, 1), Value(literal(0))]
    return chosen([(compare("=", value, other), Value(null(value.type)))], value)


@special("decode")
def _decode(call: Call) -> Value:
    if len(call.nodes) == 2:
        data, charset = call.arguments("binary text!")
        check_charset(charset)
        return call.result(cast(data, types.STRING))
    subject, *rest = call.values(3)
    otherwise = rest.pop() if len(rest) % 2 else Value(NULL)
    return case([compare("IS NOT DISTINCT FROM", subject, option) for option in rest[::2]], rest[1::2], otherwise)


@special("equal_null")
def _equal_null(call: Call) -> Value:
    return compare("IS NOT DISTINCT FROM", *call.values(2, 2))


@special("greatest least")
def _extreme(call: Call) -> Value:
    values = call.values(2)
    if any(value.type.is_number for value in values):  # text compared with a number is read as one
        values = [value.to(types.DOUBLE) if value.type == types.STRING else value for value in values]
    values = alike(values)
    if values[0].type.items:
        raise SqlError(f"On DuckDB {call.name} compares plain values. For a {values[0].type.label}, use CASE and <.")
    return derived(expr(values[0].type, f"{call.name}({{}})", listed(value.sql for value in values)), *values)


@special("grouping grouping_id")
def _grouping(call: Call) -> Value:
    if call.scope.groups is None:
        raise SqlError(f"{call.name} needs GROUP BY with ROLLUP, CUBE or GROUPING SETS.")
    keys = call.values(1, 1) if call.name == "grouping" else call.values(0) or list(call.scope.groups)
    bits = (expr(types.BIGINT, "grouping({}) * {}", key.key[0], 2**n) for n, key in enumerate(reversed(keys)))
    return Value(plain_cast(listed(bits, " + ").as_type(types.BIGINT), types.BIGINT))


@special("typeof")
def _typeof(call: Call) -> Value:
    kind = call.values(1, 1)[0].type
    if kind.is_interval or "struct" in str(kind):
        raise SqlError(f"typeof cannot name this {kind.label} on DuckDB. Use the Spark engine.")
    return Value(literal(str(kind).replace("timestamp_tz", "timestamp").replace("null", "void")))
