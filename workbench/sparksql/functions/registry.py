"""How a function is declared, and how its arguments are checked and converted.

A signature reads `string int? -> string`. `?` marks an optional argument and `...` a repeated one. `text!`, `int!`,
`bool!` and `pattern!` must be written out in the SQL, and reach the function as Python values.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from sqlglot import exp

from workbench.core import types
from workbench.core.errors import SqlError
from workbench.core.types import BOOLEAN, STRING, Type
from workbench.sparksql.arithmetic import as_number
from workbench.sparksql.compare import condition
from workbench.sparksql.dispatch import translate
from workbench.sparksql.parse import located, span, with_pattern_backslashes
from workbench.sparksql.relations import in_order, order_by
from workbench.sparksql.scope import Scope, SortKey
from workbench.sparksql.tree import (
    Literal,
    Spark,
    Sql,
    all_of,
    as_instant,
    clause,
    expr,
    listed,
    literal,
    not_null,
    plain_cast,
    when,
)
from workbench.sparksql.values import Value, derived

_TYPES = {
    "string": STRING, "int": types.INT, "bigint": types.BIGINT, "double": types.DOUBLE, "date": types.DATE,
    "timestamp": types.TIMESTAMP, "instant": types.TIMESTAMP_TZ, "boolean": BOOLEAN, "binary": types.BINARY,
    "strings": types.array_of(STRING),
}  # fmt: skip
_WRITTEN: dict[str, tuple[type, str]] = {
    "text!": (str, "text in quotes"),
    "pattern!": (str, "a pattern in quotes"),
    "int!": (int, "a whole number"),
    "bool!": (bool, "true or false"),
}


@dataclass
class Call:
    name: str
    nodes: list[exp.Expr]
    scope: Scope
    used: list[Value] = field(default_factory=list, kw_only=True)
    """The arguments whose values, rather than text, it has taken."""
    given: dict[int, Sql] = field(default_factory=dict, kw_only=True)
    """Each argument as it was last taken, by the identity of its node. Spark's own function gets these."""

    def expect(self, least: int, most: int | None) -> None:
        if len(self.nodes) < least or (most is not None and len(self.nodes) > most):
            wanted = f"{least} or more" if most is None else str(least) if least == most else f"{least} to {most}"
            raise SqlError(f"{self.name} takes {wanted} argument{'' if wanted == '1' else 's'}, not {len(self.nodes)}.")

    def values(self, least: int, most: int | None = None) -> list[Value]:
        self.expect(least, most)
        found = [translate(node, self.scope) for node in self.nodes]
        self.given.update({id(node): value.sql for node, value in zip(self.nodes, found, strict=True)})
        return found

    def arguments(self, signature: str) -> list[Any]:
        kinds = signature.split()
        repeats = bool(kinds) and kinds[-1].endswith("...")
        self.expect(sum(not kind.endswith("?") for kind in kinds), None if repeats else len(kinds))
        return [self.argument(node, kinds[min(n, len(kinds) - 1)].rstrip("?.")) for n, node in enumerate(self.nodes)]

    def argument(self, node: exp.Expr, kind: str) -> Any:
        value = translate(node, self.scope)
        try:
            if kind in _WRITTEN:
                self.given[id(node)] = value.sql
                return self._written(node, value, kind)
            self.used.append(value := _converted(value, kind))
            is_wide = kind == "int" and not isinstance(value.sql, Literal)
            self.given[id(node)] = plain_cast(value.sql, types.INT) if is_wide else value.sql
            return value.sql
        except SqlError as error:
            raise located(SqlError(f"{self.name}: {error}"), self.scope.context.text, node) from None

    def _written(self, node: exp.Expr, value: Value, kind: str) -> object:
        wanted, words = _WRITTEN[kind]
        if not isinstance(value.constant, wanted):
            raise SqlError(f"on DuckDB this must be {words}, written out. The Spark engine also takes expressions.")
        if kind == "pattern!" and self.scope.context.is_rule:
            for part in node.find_all(exp.Literal):
                written = self.scope.context.text[slice(*span(part) or (0, 0))]
                if (fixed := with_pattern_backslashes(written)) != written:
                    raise SqlError(f"Spark would drop a backslash from this pattern. Write {fixed}.")
        return value.constant

    def lambda_at(self, position: int, *kinds: Type) -> tuple[str, Value]:
        """The names and the body of `x -> …`, whose variables have these types."""
        node = self.nodes[position]
        if not isinstance(node, exp.Lambda) or len(node.expressions) > len(kinds):
            raise SqlError(f"{self.name} needs a function of the elements, as in x -> x > 0.")
        # Named by how many are nested, so that one written twice, as in SELECT and GROUP BY, is the same SQL.
        depth = sum(1 for _ in node.find_all(exp.Lambda))
        names = [f"each{depth}_{n}" for n in range(len(kinds))]
        variables = {
            given.name.lower(): Value(Sql(name, type=kind))
            for given, name, kind in zip(node.expressions, names, kinds, strict=False)
        }
        before = len(self.scope.reads)
        body = translate(node.this, replace(self.scope, preferred=self.scope.preferred | variables))
        self.used += self.scope.reads[before:] if body.junk else []
        heads = ", ".join(names[: len(node.expressions)])
        self.given[id(node)] = Spark(f"({heads}) -> {{}}" if "," in heads else f"{heads} -> {{}}", (body.sql,))
        return ", ".join(names), body

    def as_given(self) -> list[Sql]:
        """One that was never taken is a unit, such as DAY."""
        return [
            as_instant(self.given[id(node)]) if id(node) in self.given else Spark(re.sub(r"\W", "", node.name))
            for node in self.nodes
        ]

    def result(self, sql: Sql) -> Value:
        name = "date_part" if self.name == "extract" else self.name
        own = f"{name}({{}})"
        own = f"CAST({own} AS TIMESTAMP_NTZ)" if sql.type == types.TIMESTAMP else own
        return derived(sql.on_spark(own, listed(self.as_given())), *self.used)


def _converted(value: Value, kind: str) -> Value:
    if kind == "any":
        return value
    if kind == "string" and value.type == types.BINARY:
        raise SqlError("on DuckDB this must be text, not binary. Write cast(value AS string).")
    if kind == "boolean":
        return condition(value)
    if kind == "number":
        return Value(as_number(value.sql), value.junk)
    if kind in ("array", "map"):
        if value.type.name != kind:
            raise SqlError(f"this must be {'an array' if kind == 'array' else 'a map'}, not {value.type.label}.")
        return value
    if kind in ("date", "timestamp", "instant") and value.type.is_number:
        raise SqlError("this must be a date, not a number. Read one with to_date(value, 'yyyyMMdd').")
    if kind in ("int", "bigint", "double") and not (value.type.is_number or value.type in (STRING, types.NULL)):
        raise SqlError(f"this must be a number, not {value.type.label}.")
    return value.to(STRING).to(types.BINARY) if kind == "binary" and value.typed else value.to(_TYPES[kind])


@dataclass(frozen=True)
class Window:
    keys: list[Sql]
    order: list[SortKey]
    frame: Sql
    by_rows: bool

    def over(self, ties: Sequence[SortKey]) -> Sql:
        keys = clause("PARTITION BY {}", listed(self.keys)) if self.keys else Sql("")
        order = [key for key in [*self.order, *ties] if not isinstance(key.sql, Literal)]
        return clause("OVER ({} {} {})", keys, order_by(order), self.frame)


@dataclass
class Aggregation(Call):
    distinct: bool = False
    skips_blanks: bool = False
    only: Sql | None = None
    window: Window | None = None
    within: list[exp.Expr] = field(default_factory=list)

    @property
    def counts_rows(self) -> bool:
        return len(self.nodes) == 1 and isinstance(self.nodes[0], exp.Star | exp.Literal)

    def of(self, kind: Type, function: str, *parts: Sql | str | int, order: Sequence[SortKey] = ()) -> Sql:
        """One of DuckDB's aggregates, with this call's DISTINCT, FILTER and OVER."""
        slots = ", ".join(["{}"] * len(parts))
        pieces = [clause(f"{function}({'DISTINCT ' * self.distinct}{slots} {{}})", *parts, order_by(order))]
        if self.only is not None:
            pieces.append(clause("FILTER (WHERE {})", self.only))
        if self.window is not None:
            pieces.append(self.window.over(self.scope.order if self.window.by_rows else ()))
        given = [part if isinstance(part, Sql) else literal(part) for part in parts]
        found = listed(pieces, " ").as_type(kind)
        if function in ("first", "last") and order:
            return self.by_spark(found, "min_by" if function == "first" else "max_by", [*given, in_order(order)])
        return self.by_spark(found, function.replace("arg_min_null", "min_by").replace("arg_max_null", "max_by"), given)

    def by_spark(self, found: Sql, function: str, parts: list[Sql], within: Sequence[SortKey] = ()) -> Sql:
        """With one of Spark's aggregates, which over a window take neither FILTER nor DISTINCT."""
        parts, over = parts or [literal(1)] * (function == "count"), Sql("")
        only = clause("FILTER (WHERE {})", self.only) if self.only is not None else Sql("")
        if self.window is not None:
            over, only = self.window.over(self.scope.order if self.window.by_rows else ()), Sql("")
            at = -1 if function.endswith("_by") else 0
            if self.only is not None:
                parts[at] = when(self.only, parts[at])
            if self.distinct and function == "count":
                return found.on_spark("CAST(size(collect_set({}) {}) AS BIGINT)", parts[0], over)
        group = clause("WITHIN GROUP ({})", order_by(within)) if within else Sql("")
        return found.on_spark(
            f"{function}({'DISTINCT ' * self.distinct}{{}}) {{}} {{}} {{}}", listed(parts), group, only, over
        )

    @property
    def row_order(self) -> list[SortKey]:
        return [*(self.window.order if self.window else ()), *self.scope.order]


Function = Callable[[Call], Value]
Aggregate = Callable[[Aggregation], Value]
FUNCTIONS: dict[str, Function] = {}
AGGREGATES: dict[str, Aggregate] = {}
RANKINGS: dict[str, Aggregate] = {}
"""Functions that only make sense over a window."""
SPARKS_AGGREGATES = frozenset(
    "approx_count_distinct approx_top_k bitmap_construct_agg bitmap_or_agg count_min_sketch histogram_numeric "
    "hll_sketch_agg hll_union_agg regr_avgx regr_avgy regr_count regr_r2 regr_sxx regr_sxy regr_syy".split()
)


def names_aggregate(name: str) -> bool:
    return name in AGGREGATES or name in SPARKS_AGGREGATES


def is_aggregate(node: exp.Expr) -> bool:
    return isinstance(node, exp.Anonymous) and names_aggregate(node.name.lower())


def special(names: str) -> Callable[[Function], Function]:
    """Declares a function that handles its own arguments."""

    def register(build: Function) -> Function:
        FUNCTIONS.update(dict.fromkeys(names.split(), build))
        return build

    return register


def function(names: str, signature: str) -> Callable[[Callable[..., Sql]], Callable[..., Sql]]:
    """Declares a function that builds SQL from converted arguments."""

    def register(build: Callable[..., Sql]) -> Callable[..., Sql]:
        special(names)(lambda call: call.result(build(*call.arguments(signature))))
        return build

    return register


def define(names: str, signature: str, template: str) -> None:
    """Declares a function by DuckDB's SQL for it. The result type `same` is the first argument's."""
    arguments, _, result = signature.partition("->")

    def build(*parts: Sql) -> Sql:
        if result.strip() == "same":
            return expr(parts[0].type, template, *parts)
        return plain_cast(expr(_TYPES[result.strip()], template, *parts), _TYPES[result.strip()])

    function(names, arguments)(build)


def unless_null(result: Sql, *parts: Sql) -> Sql:
    """For DuckDB's functions that skip a NULL where Spark's return it."""
    open_parts = [part for part in parts if not isinstance(part, Literal) or part.value is None]
    return when(all_of(map(not_null, open_parts)), result) if open_parts else result
