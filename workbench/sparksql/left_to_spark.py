"""What DuckDB refuses and a cluster runs as it is written. The cluster says what type it gives."""

from sqlglot import exp

from workbench.core.types import Type
from workbench.sparksql.dispatch import translate
from workbench.sparksql.functions.registry import Aggregation, Call
from workbench.sparksql.tree import Spark, Sql, as_instant, listed, null
from workbench.sparksql.values import Value, derived


def is_sparks(name: str) -> bool:
    from pyspark.sql import functions

    return name in dir(functions) and not name.startswith("_")


def function(call: Call) -> Value:
    """Only a function of one row will do, which WHERE makes sure of."""
    values, stand_ins = _arguments(call)
    kind = _type(call, f"{call.name}({{0}}) FROM range(1) WHERE {call.name}({{0}}) IS NULL", stand_ins)
    return derived(Spark(f"{call.name}({{}})", (listed(call.as_given()),), kind), *values, *call.used)


def aggregate(call: Aggregation) -> Sql:
    values, stand_ins = _arguments(call)
    call.used += values
    kind = _type(call, f"{call.name}({{}}) FROM range(1)", stand_ins)
    return call.by_spark(Spark("NULL", type=kind), call.name, call.as_given())


def _type(call: Call, template: str, stand_ins: list[Sql]) -> Type:
    (kind,) = call.scope.context.cluster.types_of(Spark(f"SELECT {template}", (listed(stand_ins),)))
    return kind  # type: ignore[no-any-return]


def _arguments(call: Call) -> tuple[list[Value], list[Sql]]:
    """Those that are values, and for each argument something of its type that reads no table."""
    values, stand_ins = list[Value](), list[Sql]()
    for position, node in enumerate(call.nodes):
        if isinstance(node, exp.Lambda):
            _, body = call.lambda_at(position, *_variables([value.type for value in values]))
            stand_ins.append(Spark(call.given[id(node)].template, (null(body.type),)))
        else:
            values.append(value := translate(node, call.scope))
            call.given[id(node)] = value.sql
            stand_ins.append(as_instant(null(value.type) if node.find(exp.Column) else value.sql))
    return values, stand_ins


def _variables(kinds: list[Type]) -> list[Type]:
    """What a lambda is given: a key and each map's value, or two elements to compare."""
    if kinds and all(kind.name == "map" for kind in kinds):
        return [kinds[0].items[0], *(kind.items[1] for kind in kinds)]
    return [kinds[0].items[0]] * 2 if kinds and kinds[0].name == "array" else []
