"""Names, literals, operators, CASE and CAST."""

import re
from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal

from sqlglot import exp

from workbench.core import types
from workbench.core.errors import SqlError
from workbench.core.types import BOOLEAN, STRING, Type
from workbench.sparksql.arithmetic import as_number, calculate
from workbench.sparksql.casts import cast, common_type, members_of
from workbench.sparksql.compare import (
    alike,
    check_date,
    compare,
    condition,
    connect,
    in_list,
    literal_as,
    matching_keys,
    negate,
)
from workbench.sparksql.dispatch import translate, translates
from workbench.sparksql.parse import quote_name, quote_text, span, understood
from workbench.sparksql.scope import Scope
from workbench.sparksql.subqueries import in_subquery
from workbench.sparksql.tree import NULL, Literal, Spark, backticked, expr, holds, is_null, literal, plain_cast, when
from workbench.sparksql.values import Value, chosen, derived

_COMPARISONS = {
    exp.EQ: "=", exp.NEQ: "<>", exp.LT: "<", exp.LTE: "<=", exp.GT: ">", exp.GTE: ">=",
    exp.NullSafeEQ: "IS NOT DISTINCT FROM", exp.NullSafeNEQ: "IS DISTINCT FROM",
}  # fmt: skip
_ARITHMETIC = {exp.Add: "+", exp.Sub: "-", exp.Mul: "*", exp.Div: "/", exp.Mod: "%", exp.IntDiv: "div"}
_BITWISE: dict[type, str] = {exp.BitwiseAnd: "{} & {}", exp.BitwiseOr: "{} | {}", exp.BitwiseXor: "xor({}, {})"}
_TYPES = {
    "TEXT": STRING, "VARCHAR": STRING, "CHAR": STRING, "BOOLEAN": BOOLEAN, "TINYINT": types.TINYINT,
    "SMALLINT": types.SMALLINT, "INT": types.INT, "BIGINT": types.BIGINT, "FLOAT": types.FLOAT, "DOUBLE": types.DOUBLE,
    "DATE": types.DATE, "TIMESTAMP": types.TIMESTAMP, "TIMESTAMPTZ": types.TIMESTAMP, "TIMESTAMPLTZ": types.TIMESTAMP,
    "TIMESTAMPNTZ": types.TIMESTAMP, "BINARY": types.BINARY, "TIME": types.TIME,
}  # fmt: skip
MICROSECONDS = {
    "WEEK": 604_800_000_000, "DAY": 86_400_000_000, "HOUR": 3_600_000_000, "MINUTE": 60_000_000, "SECOND": 1_000_000,
    "MILLISECOND": 1_000, "MICROSECOND": 1,
}  # fmt: skip
MONTHS = {"YEAR": 12, "QUARTER": 3, "MONTH": 1}
_CONVERSIONS = ("to_date", "to_timestamp", "try_to_date", "try_to_timestamp", "date", "timestamp", "int", "double")


@translates(exp.Column, exp.Identifier)
def _name(node: exp.Column | exp.Identifier, scope: Scope) -> Value:
    parts = [part.name for part in node.parts] if isinstance(node, exp.Column) else [node.name]
    for split in reversed(range(len(parts))):
        if (value := scope.find(parts[split], ".".join(parts[:split]))) is not None:
            for name in parts[split + 1 :]:
                value = member(value, name)
            return value
    dotted = ".".join(parts)
    if len(parts) > 1 and dotted.lower() in map(str.lower, scope.names()):
        raise SqlError(f"A column name with a dot goes in backticks: {quote_name(dotted)}.")
    raise scope.unknown(dotted)


def member(value: Value, name: str) -> Value:
    names = [field.lower() for field in value.type.fields]
    if name.lower() not in names:
        raise SqlError(f"This {value.type.label} has no member {name}.")
    return derived(members_of(value.sql)[names.index(name.lower())], value, strict=True)


@translates(exp.Dot)
def _dot(node: exp.Dot, scope: Scope) -> Value:
    return member(translate(node.this, scope), node.expression.name)


@translates(exp.Literal, exp.RawString)
def _literal(node: exp.Expr, scope: Scope) -> Value:
    text = node.name
    if node.is_number:
        if not re.fullmatch(r"(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", text):
            raise SqlError(f"{text} is not a number.")
        return Value(literal(float(text) if "e" in text.lower() else Decimal(text) if "." in text else int(text)))
    where = span(node)
    if scope.context.is_rule and where and scope.context.text[where[0]] == '"':
        for name in scope.names():
            if name.lower() == text.lower():
                raise SqlError(
                    f'In Spark SQL "{text}" is a piece of text, not a column. '
                    f"Write {backticked(name)} for the column, or {quote_text(text)} for the text."
                )
    return Value(literal(text))


@translates(exp.HexString)
def _bytes(node: exp.HexString, scope: Scope) -> Value:
    if not re.fullmatch(r"[0-9a-fA-F]*", node.name):
        raise SqlError("X'…' holds hexadecimal digits.")
    return Value(expr(types.BINARY, "unhex({})", node.name))


@translates(exp.Boolean, exp.Null)
def _keyword(node: exp.Expr, scope: Scope) -> Value:
    return Value(NULL if isinstance(node, exp.Null) else literal(bool(node.this)))


@translates(exp.Paren)
def _brackets(node: exp.Paren, scope: Scope) -> Value:
    return translate(node.this, scope)


def _chain(node: exp.Expr) -> Iterator[exp.Expr]:
    """The sides of a AND b AND c, without recursion, since people paste in hundreds."""
    waiting = [node]
    while waiting:
        side = waiting.pop()
        if type(side) is type(node):
            waiting += [side.expression, side.this]
        else:
            yield side


@translates(exp.And, exp.Or)
def _connective(node: exp.Expr, scope: Scope) -> Value:
    return connect(node.key.upper(), [translate(side, scope) for side in _chain(node)])


@translates(exp.Not)
def _not(node: exp.Not, scope: Scope) -> Value:
    return negate(translate(node.this, scope))


@translates(*_COMPARISONS)
def _comparison(node: exp.Binary, scope: Scope) -> Value:
    sides = (node.this, node.expression)
    if scope.joining and isinstance(node, exp.EQ) and all(isinstance(side, exp.Column) for side in sides):
        return Value(holds("{} = {}", *matching_keys(*(_key(side, scope) for side in sides))))
    scope = replace(scope, joining=False)
    return compare(_COMPARISONS[type(node)], *(translate(side, scope) for side in sides))


def _key(node: exp.Expr, scope: Scope) -> Value:
    """A key is matched by its text where it is unreadable, so it does not spoil the subquery that reads it."""
    before = len(scope.outer.reads) if scope.outer else 0
    value = translate(node, scope)
    if scope.outer:
        scope.outer.reads[before:] = [replace(read, junk=None) for read in scope.outer.reads[before:]]
    return value


@translates(exp.Between)
def _between(node: exp.Between, scope: Scope) -> Value:
    understood(node, "this", "low", "high")
    value, low, high = (translate(node.args[key], scope) for key in ("this", "low", "high"))
    return connect("AND", [compare(">=", value, low), compare("<=", value, high)])


@translates(exp.In)
def _in(node: exp.In, scope: Scope) -> Value:
    def parts(side: exp.Expr) -> list[Value]:
        return [translate(part, scope) for part in (side.expressions if isinstance(side, exp.Tuple) else [side])]

    key = parts(node.this)
    if query := node.args.get("query"):
        return in_subquery(key, query, scope)
    if not node.expressions:
        raise SqlError("IN needs a list in brackets, as in status IN ('new', 'paid').")
    rows = [parts(item) for item in node.expressions]
    if any(len(row) != len(key) for row in rows):
        raise SqlError("Each item after IN must have as many parts as the value before it.")
    if len(key) == 1:
        return in_list(key[0], [row[0] for row in rows])
    # Spark compares these as structs, in which blanks equal each other.
    tests = ([compare("IS NOT DISTINCT FROM", *pair) for pair in zip(key, row, strict=True)] for row in rows)
    return connect("OR", [connect("AND", parts) for parts in tests])


def is_blank(node: exp.Expr, scope: Scope) -> Value:
    value, node = translate(node, scope), node.unnest()
    if value.typed is not None:
        return Value(value.blank)
    if isinstance(node, exp.Cast) or (isinstance(node, exp.Anonymous) and node.name.lower() in _CONVERSIONS):
        return Value(is_null(value.sql))  # asks whether it converts, and an unreadable cell does not
    return derived(is_null(value.sql), value)


@translates(exp.Is)
def _is(node: exp.Is, scope: Scope) -> Value:
    understood(node, "this", "expression")
    if isinstance(node.expression, exp.Null):
        return is_blank(node.this, scope)
    if not isinstance(node.expression, exp.Boolean):
        raise SqlError("IS takes NULL, TRUE or FALSE. Use = to compare with a value.")
    value = condition(translate(node.this, scope))
    return derived(holds("{} IS TRUE" if node.expression.this else "{} IS FALSE", value.sql), value)


@translates(*_ARITHMETIC)
def _arithmetic(node: exp.Binary, scope: Scope) -> Value:
    a, b = translate(node.this, scope), translate(node.expression, scope)
    return derived(calculate(_ARITHMETIC[type(node)], a.sql, b.sql), a, b, strict=True)


@translates(exp.Neg)
def _minus(node: exp.Neg, scope: Scope) -> Value:
    value = translate(node.this, scope)
    if value.type.is_number and isinstance(number := value.constant, int | float | Decimal):
        return Value(literal(number.copy_negate() if isinstance(number, Decimal) else -number))
    number_sql = value.sql if value.type.is_interval else as_number(value.sql)
    wide = plain_cast(number_sql, types.BIGINT) if value.type.is_integer else number_sql
    return derived(expr(number_sql.type, "-{}", wide), value, strict=True)


@translates(*_BITWISE, exp.BitwiseNot)
def _bitwise(node: exp.Expr, scope: Scope) -> Value:
    sides = [translate(side, scope) for side in (node.this, node.expression) if side]
    if not all(side.type.is_integer for side in sides):
        raise SqlError("& | ^ and ~ work on the bits of whole numbers. Use AND, OR and NOT, or power(a, b).")
    template, kind = _BITWISE.get(type(node), "~{}"), common_type(side.type for side in sides)
    return derived(expr(kind, template, *(plain_cast(side.sql, types.BIGINT) for side in sides)), *sides, strict=True)


@translates(exp.Case)
def _case(node: exp.Case, scope: Scope) -> Value:
    branches, default = node.args["ifs"], node.args.get("default")
    tests = [translate(branch.this, scope) for branch in branches]
    if node.this:
        subject = translate(node.this, scope)
        tests = [compare("=", subject, test) for test in tests]
    results = [translate(branch.args["true"], scope) for branch in branches]
    return case(tests, results, translate(default, scope) if default else Value(NULL))


def case(tests: list[Value], results: list[Value], otherwise: Value) -> Value:
    *results, otherwise = alike([*results, otherwise])
    return chosen(list(zip(map(condition, tests), results, strict=True)), otherwise)


@translates(exp.Cast, exp.TryCast)
def _cast(node: exp.Cast, scope: Scope) -> Value:
    understood(node, "this", "to", "safe", "requires_string")
    value = translate(node.this, scope)
    if scope.context.cluster and (value.type.items or value.type.is_interval) and named_type(node.to) == STRING:
        return derived(Spark("CAST({} AS STRING)", (value.sql,), STRING), value)
    if node.to.this.name == "TIMESTAMPNTZ":
        value = without_zone(value)
    return converted(value, named_type(node.to), trying=isinstance(node, exp.TryCast))


def without_zone(value: Value) -> Value:
    """Text on its way to a timestamp_ntz, which ignores an offset where a timestamp applies it."""
    if value.type != STRING:
        return value
    zone = r"(:\d\d?:\d\d?(?:\.\d*)?) *(?:Z|UTC|GMT|(?:UTC|GMT)?[+-]\d\d?(?::?\d\d)?|[A-Z]\w+/\S+)\s*$"
    if isinstance(value.constant, str):
        return Value(literal(re.sub(zone, r"\1", value.constant)))
    bare = expr(STRING, r"regexp_replace({}, {}, '\1')", value.sql, zone)
    return Value(bare.on_spark("regexp_replace({}, {}, '$1')", value.sql, zone), value.junk)


def converted(value: Value, kind: Type, *, trying: bool = False) -> Value:
    if kind == STRING:
        return value.to(STRING)
    if kind.is_temporal and isinstance(text := value.constant, str):
        if fitting := literal_as(text, kind):
            return Value(fitting)
        if not trying:
            check_date(text)
    if isinstance(value.sql, Literal) and value.type.is_integer and kind == types.BIGINT:
        return Value(value.sql.as_type(kind))
    return derived(cast(value.sql, kind, trying=trying), value, strict=True)


def named_type(node: exp.DataType) -> Type:
    name = getattr(node.this, "name", "")
    if name == "DECIMAL":
        precision, scale = [*(int(size.name) for size in node.expressions), 0][:2] if node.expressions else (10, 0)
        if not scale <= precision <= types.MAX_DIGITS:
            raise SqlError("A decimal has at most 38 digits, and no more places than digits.")
        return types.decimal(precision, scale)
    if name == "ARRAY" and node.expressions:
        return types.array_of(named_type(node.expressions[0]))
    if name not in _TYPES:
        raise SqlError(
            f"Cannot cast to {node.sql('spark')}. Use string, int, bigint, double, decimal(p,s), date, "
            "timestamp or boolean."
        )
    return _TYPES[name]


@translates(exp.Interval)
def _interval(node: exp.Interval, scope: Scope) -> Value:
    unit = node.args.get("unit")
    if not isinstance(node.this, exp.Literal):
        raise SqlError("INTERVAL takes a fixed number. For a column, write n * INTERVAL 1 DAY.")
    text = node.this.name.strip()
    if isinstance(unit, exp.IntervalSpan):
        units = ["YEAR", "MONTH", "DAY", "HOUR", "MINUTE", "SECOND"]
        first, last = unit.this.name.upper(), unit.expression.name.upper()
        units = units[units.index(first) : units.index(last) + 1] if {first, last} <= set(units) else []
        sizes = re.split(r"[ :-]", text.lstrip("+-"))
        pairs = [("-" * text.startswith("-") + size, name) for size, name in zip(sizes, units, strict=False)]
        pairs = pairs if len(sizes) == len(units) else []
    else:
        words = f"{text} {unit.name if unit else ''}".upper().split()
        pairs = [] if len(words) % 2 else list(zip(words[::2], (w.removesuffix("S") for w in words[1::2]), strict=True))
    for name, table, function in (("months", MONTHS, "to_months"), ("interval", MICROSECONDS, "to_microseconds")):
        if pairs and all(word in table and re.fullmatch(r"[+-]?\d{1,9}(\.\d+)?", size) for size, word in pairs):
            total = int(sum(Decimal(size) * table[word] for size, word in pairs))
            kind = Type(name, scale=min(types.DAYS.scale, *(table[word] for _, word in pairs)))
            size = total if name == "months" else Decimal(total) / (kind.scale if kind == types.DAYS else 10**6)
            word = "MONTH" if name == "months" else "DAY" if kind == types.DAYS else "SECOND"
            theirs = f"INTERVAL '{Decimal(size):f}' {word}"
            return Value(expr(kind, f"{function}({{}})", total).on_spark(theirs))
    raise SqlError("Write an interval as INTERVAL 3 DAYS. Add months and days one after the other.")


@translates(exp.Bracket)
def _item(node: exp.Bracket, scope: Scope) -> Value:
    if len(node.expressions) != 1:
        raise SqlError("Square brackets pick one item of an array or a map. Write a list as array(1, 2).")
    whole, key = translate(node.this, scope), translate(node.expressions[0], scope)
    if whole.type.name == "struct" and isinstance(key.constant, str):
        return member(whole, key.constant)
    return item(whole, key)


def item(whole: Value, key: Value) -> Value:
    """A map's value, or an array's element counted from 0."""
    if whole.type.name == "map":
        key = key.to(whole.type.items[0])
        return derived(expr(whole.type.items[1], "map_extract_value({}, {})", whole.sql, key.sql), whole, key)
    if whole.type.name != "array":
        raise SqlError(f"Square brackets need an array or a map, not {whole.type.label}. For text, use substring.")
    key = key.to(types.BIGINT)
    element = expr(whole.type.items[0], "list_extract({}, {} + 1)", whole.sql, key.sql)
    return derived(when(holds("{} >= 0", key.sql), element), whole, key)
