"""Functions of our own, which ask how a row was tagged. They are named as in Azure Data Factory."""

from workbench.core.errors import SqlError
from workbench.core.table import REASONS, RULE_IDS, WAIVED
from workbench.core.types import STRING, Type, array_of
from workbench.sparksql.functions.registry import Call, special
from workbench.sparksql.tree import Sql, expr, holds, literal
from workbench.sparksql.values import Value, derived

_TEXTS = array_of(STRING)


def _listed(call: Call, name: str) -> Sql:
    """Read back from a CSV file, a list is text with commas."""
    if (found := call.scope.find(name)) is None:
        raise SqlError(f"{call.name} needs rows that have been checked. Put an Assert or a Data quality step above.")
    if found.type.name == "array":
        return expr(_TEXTS, "coalesce({}, [])", found.sql)
    return expr(_TEXTS, "coalesce(string_split(nullif({}, ''), ','), [])", found.text)


def _open_ids(call: Call) -> Sql:
    """Without the rules that are waived for the row, which its reasons tell."""
    ids, reasons = _listed(call, RULE_IDS), call.scope.find(REASONS)
    if reasons is None or reasons.type.name != "array":
        return ids

    def some(start: Sql) -> Sql:
        return holds(
            "len(list_filter({}, lambda reason: starts_with(reason, {} || one || ': '))) > 0", reasons.sql, start
        )

    return expr(
        _TEXTS,
        "list_filter({}, lambda one: coalesce({} OR NOT {}, TRUE))",
        ids,
        some(literal("")),
        some(literal(WAIVED)),
    )


@special("iserror")
def _is_error(call: Call) -> Value:
    call.expect(0, 0)
    return Value(holds("len({}) > 0", _open_ids(call)))


@special("haserror")
def _has_error(call: Call) -> Value:
    (wanted,) = call.arguments("string")
    template = "list_contains(list_transform({}, lambda one: lower(one)), lower({}))"
    return derived(holds(template, _open_ids(call), wanted), *call.used)


@special("asserterrormessages")
def _messages(call: Call) -> Value:
    call.expect(0, 0)
    own = "list_filter({1}, lambda reason: starts_with(reason, one || ': '))"
    own = f"list_transform({own}, lambda reason: reason[length(one) + 3:])"
    template = f"map({{0}}, list_transform({{0}}, lambda one: list_aggr({own}, 'string_agg', '; ')))"
    lists = _open_ids(call), _listed(call, REASONS)
    own = "transform(filter({1}, reason -> startswith(reason, one || ': ')), reason -> substr(reason, length(one) + 3))"
    theirs = f"map_from_arrays({{0}}, transform({{0}}, one -> nullif(array_join({own}, '; '), '')))"
    return Value(expr(Type("map", items=(STRING, STRING)), template, *lists).on_spark(theirs, *lists))
