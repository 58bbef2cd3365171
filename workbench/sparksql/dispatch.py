"""The allowlist of syntax: a kind of node is translated only if a function has registered for it."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from sqlglot import exp

from workbench.core.errors import SqlError
from workbench.sparksql.parse import located
from workbench.sparksql.scope import Scope
from workbench.sparksql.values import Value

Translator = Callable[[Any, Scope], Value]
_TRANSLATORS: dict[type[exp.Expr], Translator] = {}


def translates(*kinds: type[exp.Expr]) -> Callable[[Translator], Translator]:
    def register(translator: Translator) -> Translator:
        _TRANSLATORS.update(dict.fromkeys(kinds, translator))
        return translator

    return register


def translate(node: exp.Expr, scope: Scope) -> Value:
    if scope.joining and not isinstance(node, exp.And | exp.Or | exp.Paren | exp.EQ):
        scope = replace(scope, joining=False)  # keys that do not match are false, which NOT would tell from NULL
    try:
        if scope.groups and (key := scope.group_key(node, translate)) is not None:
            return key
        if translator := _TRANSLATORS.get(type(node)):
            return translator(node, scope)
        raise SqlError(_refusal(node))
    except SqlError as error:
        raise located(error, scope.context.text, node) from None


def _refusal(node: exp.Expr) -> str:
    if isinstance(node, exp.Alias):
        return f"Did not expect {node.alias} here. A column name with spaces goes in backticks, as in `Order Status`."
    if isinstance(node, exp.DML | exp.DDL | exp.Command | exp.Drop | exp.Alter | exp.Set):
        return "Only expressions and SELECT queries are allowed: SQL here can change nothing."
    return f"{node.sql('spark')[:60]} is not supported. Write it another way."
