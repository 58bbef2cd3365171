"""A typed tree as the SQL that a Spark cluster runs.

A function, an operator or a cast carries Spark's own form beside DuckDB's. What holds those together is written much
the same in both, and a template that is not known to mean the same there is refused.
"""

import re
from collections.abc import Callable
from datetime import date, datetime
from decimal import Decimal
from functools import lru_cache

from workbench.core.errors import SqlError
from workbench.sparksql.tree import CLAUSE, MAX_LENGTH, TOO_DEEP, Literal, Refusal, Source, Spark, Sql, spark_type

_WHOLE = {
    "[{}]": "array({})",
    "[NULL]": "array(NULL)",
    "GROUP BY ()": "",
    "map([{}], [{}])": "map_from_arrays(array({}), array({}))",
    "list_extract({}, {} + 1)": "try_element_at({}, CAST({} + 1 AS INT))",
    "list_filter({0}, lambda one, place: list_position({0}, one) = place)": "array_distinct({0})",
    "row({}) IN ({})": "({}) IN ({})",
    "SELECT row({}) FROM {} WHERE {}": "SELECT {} FROM {} WHERE {}",
    "regexp_full_match({}, {})": r"regexp_like({}, '(?u)\\A(?:' || {} || ')\\z')",
    "regexp_replace({}, {}, '', 'g')": "regexp_replace({}, {}, '')",
    "trim({}, {})": "btrim({}, {})",
    "isfinite({})": "abs({}) < double('infinity')",
    "xor({}, {})": "{} ^ {}",
    "to_months({})": "make_ym_interval(0, {})",
    "to_microseconds({})": "INTERVAL '0.000001' SECOND * {}",
    "list_aggr({}, 'string_agg', {})": "if(array_size(array_compact({0})) > 0, array_join({0}, {1}), NULL)",
}
_RENAMED = {
    "arg_min": "min_by", "arg_min_null": "min_by", "arg_max_null": "max_by", "array_to_string": "array_join",
    "len": "array_size", "list_concat": "concat", "list_contains": "array_contains", "list_filter": "filter",
    "list_transform": "transform", "map_extract_value": "try_element_at", "prefix": "startswith",
    "regexp_matches": "regexp_like", "row": "struct", "starts_with": "startswith", "string_split": "split",
    "strlen": "octet_length", "unnest": "explode",
}  # fmt: skip
_SAME = frozenset(
    "abs any_value ascii bool_or coalesce concat concat_ws contains count counted cume_dist dense_rank greatest "
    "grouping hex if "
    "instr least length listed lower map_entries max min ntile nullif octet_length percent_rank range rank "
    "regexp_extract replace "
    "row_number sum to_json trim unhex CAST TRY_CAST".split()
)
_PIECES = (
    (r"\\", r"\\\\"), (r"\[\]", "array()"), (r"lambda (\w+):", r"\1 ->"), (r"\bEXCLUDE\b", "EXCEPT"),
    (r"\bVARCHAR\b", "STRING"), (r"\bUINTEGER\b", "BIGINT"),
)  # fmt: skip
_STRINGS = re.compile(r"'[^']*'")


@lru_cache(maxsize=4_096)
def _template(template: str) -> str:
    if template in _WHOLE:
        return _WHOLE[template]
    text = template
    for old, new in _PIECES:
        text = re.sub(old, new, text)
    bare = _STRINGS.sub("", text)
    unknown = set(re.findall(r"(\w+)\(", bare)) - _SAME - _RENAMED.keys() - {"array"}
    if unknown or re.search(r'[\["]|//|\blambda\b', bare):
        raise SqlError(f"A part of this cannot run on Spark ({', '.join(sorted(unknown)) or template[:60]}).")
    return re.sub(r"'[^']*'|\w+(?=\()", lambda found: _RENAMED.get(found[0], found[0]), text)


@lru_cache(maxsize=4_096)
def _is_closed(template: str) -> bool:
    """Whether it needs no brackets. Spark's parser takes much time and memory over each pair."""
    text, count = _STRINGS.sub("", template), 1
    while count:
        text, count = re.subn(r"\w*\([^()]*\)|\bCASE\b(?:(?!\bCASE\b|\bEND\b).)*\bEND\b", "_", text)
    return text == "_"


def _literal(node: Literal) -> str:
    value = node.value
    if isinstance(value, str):
        return "'" + re.sub(r"[\\']", r"\\\g<0>", value.encode(errors="replace").decode()) + "'"
    if isinstance(value, bool) or (isinstance(value, int) and not node.type.is_decimal):
        return node.template if node.type.name != "bigint" else f"({value}L)" if value < 0 else f"{value}L"
    if value is None:
        return "NULL" if node.type.name == "null" else f"CAST(NULL AS {spark_type(node.type)})"
    assert isinstance(value, float | int | Decimal | date | datetime)
    text = format(Decimal(value), "f") if node.type.is_decimal else str(value)  # type: ignore[arg-type]
    return f"CAST('{text}' AS {spark_type(node.type)})"


def rendered(tree: Sql, name_of: Callable[[Source], str] = lambda node: node.template) -> str:
    """`name_of` gives the view in the cluster that holds a source's rows."""
    known: dict[int, str] = {}

    def render(node: Sql) -> str:
        if id(node) not in known:
            known[id(node)] = text = once(node)
            if len(text) > MAX_LENGTH:
                raise SqlError(TOO_DEEP)
        return known[id(node)]

    def once(node: Sql) -> str:
        if isinstance(node, Refusal):
            raise SqlError(node.template)
        if isinstance(node, Literal | Source):
            return _literal(node) if isinstance(node, Literal) else name_of(node)
        if node.spark is not None:
            text, own = render(node.spark), node.spark
            is_bare = node.type is CLAUSE or own.type is not CLAUSE or _is_closed(own.template)
            return text if is_bare else f"({text})"
        template = node.template if isinstance(node, Spark) else _template(node.template)
        if not node.parts:
            return template
        text = template.format(*map(render, node.parts))
        return text if node.type is CLAUSE or _is_closed(template) else f"({text})"

    try:
        return render(tree)
    except RecursionError:
        raise SqlError(TOO_DEEP) from None
