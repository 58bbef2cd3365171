"""Functions of numbers."""

from workbench.core import types
from workbench.core.errors import SqlError
from workbench.core.types import BIGINT, DOUBLE, STRING, decimal
from workbench.sparksql.arithmetic import as_number, calculate
from workbench.sparksql.casts import as_decimal, cast, common_type, interval_size, widen
from workbench.sparksql.functions.registry import Call, define, function, special
from workbench.sparksql.tree import Sql, expr, holds, literal, matches, plain_cast, plain_try_cast, when
from workbench.sparksql.values import Value

for _name in ("exp", "cbrt", "atan", "sinh", "cosh", "tanh", "degrees", "radians"):
    define(_name, "double -> double", f"{_name}({{}})")
for _name in ("sin", "cos", "tan"):
    define(_name, "double -> double", f"CASE WHEN isinf({{0}}) THEN 'NaN' ELSE {_name}({{0}}) END")
for _name in ("asin", "acos"):
    define(_name, "double -> double", f"CASE WHEN abs({{0}}) > 1 THEN 'NaN' ELSE {_name}({{0}}) END")
for _name in ("ln", "log10", "log2"):
    define(_name, "double -> double", f"CASE WHEN {{0}} > 0 THEN {_name}({{0}}) END")
# Near zero, adding or taking away 1 would lose the digits, so the first terms of the series stand in.
define(
    "log1p",
    "double -> double",
    "CASE WHEN abs({0}) < 1e-3 THEN {0} * (1 - {0} * (1 / 2 - {0} * (1 / 3 - {0} * (1 / 4 - {0} / 5)))) "
    "WHEN {0} > -1 THEN ln(1 + {0}) END",
)
define(
    "expm1",
    "double -> double",
    "CASE WHEN abs({0}) < 1e-3 THEN {0} * (1 + {0} * (1 / 2 + {0} * (1 / 6 + {0} * (1 / 24 + {0} / 120)))) "
    "ELSE exp({0}) - 1 END",
)
define("cot", "double -> double", "CASE WHEN isinf({0}) THEN 'NaN' ELSE 1 / tan({0}) END")
define("sqrt", "double -> double", "CASE WHEN {0} < 0 THEN 'NaN' ELSE sqrt({0}) END")
define(
    "pow power",
    "double double -> double",
    "CASE WHEN abs({0}) = 1 AND NOT isfinite({1}) THEN 'NaN' ELSE pow({0}, {1}) END",
)
define("atan2", "double double -> double", "atan2(if({0} = 0, 0, {0}), if({1} = 0, 0, {1}))")
define("hypot", "double double -> double", "sqrt({0} * {0} + {1} * {1})")
define("pi", "-> double", "pi()")
define("e", "-> double", "exp(1)")
define("rint", "double -> double", "round_even({}, 0)")
define("sign signum", "double -> double", "CASE WHEN isnan({0}) OR {0} = 0 THEN {0} ELSE sign({0}) END")
define("isnan", "double -> boolean", "coalesce(isnan({}), FALSE)")
define("nanvl", "double double -> double", "CASE WHEN isnan({0}) THEN {1} ELSE {0} END")
define("positive", "number -> same", "{}")
define("factorial", "int -> bigint", "CASE WHEN {0} BETWEEN 0 AND 20 THEN factorial(CAST({0} AS INT)) END")
define("bit_count", "bigint -> int", "bit_count(CAST({} AS BIGINT))")
define("bit_get getbit", "bigint int -> int", "(CAST({} AS BIGINT) >> {}) & 1")
define("bin", "bigint -> string", "bin(CAST({} AS BIGINT))")
define(
    "width_bucket",
    "double double double bigint -> bigint",
    "CASE WHEN {3} <= 0 OR isnan({0}) OR {1} = {2} OR NOT isfinite({1} + {2}) THEN NULL "
    "WHEN ({0} - {1}) / ({2} - {1}) < 0 THEN 0 WHEN ({0} - {1}) / ({2} - {1}) >= 1 THEN {3} + 1 "
    "ELSE floor({3} * ({0} - {1}) / ({2} - {1})) + 1 END",
)


@special("shiftleft shiftright shiftrightunsigned")
def _shift(call: Call) -> Value:
    number, distance = call.arguments("any int")
    kind, bits = (BIGINT, 64) if number.type == BIGINT else (types.INT, 32)
    template = {
        "shiftleft": "CAST({0} AS HUGEINT) * (CAST(1 AS HUGEINT) << {1})",
        "shiftright": "CAST({0} AS BIGINT) >> {1}",
        "shiftrightunsigned": f"if({{1}} = 0, {{0}}, (CAST({{0}} AS HUGEINT) & {2**bits - 1}) >> {{1}})",
    }[call.name]
    shifted = expr(kind, template, widen(number, kind), expr(types.INT, "{} & {}", distance, bits - 1))
    return call.result(plain_cast(shifted, BIGINT).as_type(kind))


@function("abs", "any")
def _abs(number: Sql) -> Sql:
    if number.type.is_interval:
        return expr(number.type, "CASE WHEN {0} < 0 THEN -{1} ELSE {1} END", interval_size(number), number)
    number = as_number(number)
    return expr(number.type, "abs({})", plain_cast(number, BIGINT) if number.type.is_integer else number)


@function("negative", "number")
def _negative(number: Sql) -> Sql:
    return expr(number.type, "-{}", plain_cast(number, BIGINT) if number.type.is_integer else number)


@function("log", "double double?")
def _log(first: Sql, second: Sql | None = None) -> Sql:
    if second is None:
        return expr(DOUBLE, "CASE WHEN {0} > 0 THEN ln({0}) END", first)
    return expr(DOUBLE, "CASE WHEN {0} > 0 AND {1} > 0 THEN ln({1}) / ln({0}) END", first, second)


@function("mod try_mod", "number number")
def _mod(a: Sql, b: Sql) -> Sql:
    return calculate("%", a, b)


@function("pmod", "number number")
def _pmod(a: Sql, b: Sql) -> Sql:
    rest = calculate("%", a, b)
    return when(holds("{} >= 0", rest), rest, widen(calculate("%", calculate("+", rest, b), b), rest.type))


@special("try_add try_subtract try_multiply try_divide")
def _trying(call: Call) -> Value:
    op = {"try_add": "+", "try_subtract": "-", "try_multiply": "*", "try_divide": "/"}[call.name]
    a, b = call.arguments("any any")
    if op == "/" or not (a.type.is_integer and b.type.is_integer):
        return call.result(calculate(op, a, b))
    exact = expr(BIGINT, f"CAST({{}} AS HUGEINT) {op} {{}}", a, b)
    return call.result(plain_try_cast(exact, common_type([a.type, b.type])))


@special("round bround")
def _round(call: Call) -> Value:
    number, *places = call.arguments("number int!?")
    return call.result(rounded(number, places[0] if places else 0, even=call.name == "bround"))


def rounded(number: Sql, places: int, *, even: bool = False) -> Sql:
    kind = number.type
    if abs(places) > 18:
        raise SqlError("Numbers can be rounded to at most 18 places on DuckDB.")
    if kind.is_floating:
        return plain_cast(_rounded_double(plain_cast(number, DOUBLE), places, even), kind)
    if kind.is_integer and places >= 0:
        return number
    exact = as_decimal(kind)
    scale = max(min(exact.scale, places), 0)
    whole = max(exact.precision - exact.scale, -places) + 1
    number = plain_cast(number, decimal(whole + exact.scale, exact.scale))
    result = expr(kind, "round({}, {})", number, places)
    if even and places < exact.scale:
        step = plain_cast(literal(f"1e{-places}"), number.type)
        # The last digit is read from the text, since % on wide decimals goes through doubles.
        odd = matches(
            plain_cast(plain_cast(result, decimal(whole + scale, scale)), STRING), f".*[13579]{'0' * -places}"
        )
        tie = holds("abs({} - {}) * 2 = {} AND {}", result, number, step, odd)
        result = when(tie, expr(kind, "{} - sign({}) * {}", result, number, step), result)
    return (
        plain_cast(result, BIGINT).as_type(kind)
        if kind.is_integer
        else plain_cast(result, decimal(whole + scale, scale))
    )


def _rounded_double(number: Sql, places: int, even: bool) -> Sql:
    """Spark rounds the number as it is written, so 1.005 goes up.

    A double is written as a tie just if it is the double nearest to that tie, so only long numbers need their text.
    """
    size = expr(DOUBLE, "abs({})", number)
    below = expr(DOUBLE, "floor({} * {})", size, literal(10.0**places))

    def unscaled(whole: Sql) -> Sql:
        return expr(DOUBLE, f"{{}} {'/' if places >= 0 else '*'} {{}}", whole, literal(10.0 ** abs(places)))

    tie = unscaled(expr(DOUBLE, "{} + 0.5", below))
    up = holds("{0} > {1} OR ({0} = {1} AND {2} % 2 = 1)" if even else "{0} >= {1}", size, tie, below)
    short = expr(DOUBLE, "sign({}) * {} + 0", number, unscaled(expr(DOUBLE, "{} + CAST({} AS DOUBLE)", below, up)))
    written = plain_try_cast(plain_cast(number, STRING), decimal(38, min(max(places, 0) + 18, 22)))
    exact = plain_cast(plain_cast(rounded(written, places, even=even), STRING), DOUBLE)
    huge = unscaled(expr(DOUBLE, "round({} * {})", number, literal(10.0**places))) if places < 0 else number
    long = when(holds("{} < 1e15", size), exact, huge)
    return when(holds("{} < {}", size, literal(10.0 ** (13 - places))), short, long)


@special("floor ceil ceiling")
def _whole(call: Call) -> Value:
    number, *places = call.arguments("number int!?")
    name, kind = call.name.removesuffix("ing"), number.type
    if places:
        exact = cast(number, decimal(30, 15) if kind.is_floating else as_decimal(kind))
        near = rounded(exact, places[0])
        step = plain_cast(literal(f"1e{-places[0]}"), decimal(38, max(places[0], 0)))
        template = (
            "CASE WHEN {0} > {1} THEN {0} - {2} ELSE {0} END"
            if name == "floor"
            else "CASE WHEN {0} < {1} THEN {0} + {2} ELSE {0} END"
        )
        return call.result(plain_cast(expr(near.type, template, near, exact, step), near.type))
    if kind.is_integer:
        return call.result(plain_cast(number, BIGINT))
    result = expr(kind, f"{name}({{}})", number)
    whole = decimal(kind.precision - kind.scale + bool(kind.scale), 0)
    return call.result(cast(result, types.BIGINT) if kind.is_floating else plain_cast(result, whole))
