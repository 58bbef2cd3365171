"""`${name}` in a step's settings. In SQL a parameter is always a value, whatever its text."""

import re
from collections.abc import Mapping
from typing import Any

from workbench.core.errors import FlowError, RuleError, suggestion
from workbench.core.kinds import Field, Nested, SparkSql, SparkSqls
from workbench.flows.step import STEPS, Code, Expressions
from workbench.rules.rule import kind_named
from workbench.sparksql.parse import quote_text

_NAME = r"[^\W\d]\w*"
_USE = re.compile(rf"\$\{{({_NAME})\}}")
_SQL_PART = re.compile(
    rf"""(?s)--[^\n]*|/\*.*?\*/|\b[rR](?:'[^']*'|"[^"]*")|'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|`[^`]*`|{_USE.pattern}"""
)
_PATTERNS = ("search", "replacement", "pattern")
"""Here ${name} may be a regular expression's own."""


class Parameters(Nested):
    def entry(self, key: str, value: Any) -> Any:
        if not re.fullmatch(_NAME, key):
            raise ValueError(f"cannot have {key}: a name has letters, digits and _, and starts with no digit.")
        if isinstance(value, list | Mapping):
            raise ValueError(f"must give {key} one value. For several, write a,b and use split(${{{key}}}, ',').")
        return super().entry(key, value)


def is_plain_number(text: str) -> bool:
    """007 is a code."""
    return bool(re.fullmatch(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?", text))


def filled_in(spec: Mapping[str, Any], values: Mapping[str, str]) -> dict[str, Any]:
    """A step's settings with the parameters' values."""

    def value_of(name: str) -> str:
        if name not in values:
            hint = suggestion(name, values, listed="The parameters are") or " Declare it under parameters."
            raise FlowError(f"There is no parameter {name}.{hint}")
        return values[name]

    def in_sql(part: re.Match[str]) -> str:
        if part[1]:
            text = value_of(part[1])
            return f"({text})" if is_plain_number(text) else quote_text(text)
        if part[0][0] in "-/" or not _USE.search(part[0]):
            return part[0]
        if part[0][0] in "rR":
            return quote_text(_USE.sub(lambda use: value_of(use[1]), part[0][2:-1]))
        if part[0][0] == "`":
            return _USE.sub(lambda use: value_of(use[1]).replace("`", "``"), part[0])
        return _USE.sub(lambda use: quote_text(value_of(use[1]))[1:-1].replace('"', '\\"'), part[0])

    def filled(value: Any, key: str, setting: Field | None) -> Any:
        if key == "rules" and isinstance(value, Mapping):
            return all_of(value, _rule_fields(value))
        if isinstance(value, Mapping):
            return {name: filled(item, key, setting) for name, item in value.items()}
        if isinstance(value, list):
            return [filled(item, key, setting) for item in value]
        if not isinstance(value, str) or "${" not in value or isinstance(setting, Code):
            return value
        if isinstance(setting, Expressions) and value is spec.get(key):  # given as one text of YAML
            return filled(setting.convert(value), key, setting)
        if isinstance(setting, SparkSql | SparkSqls | Expressions):
            return _SQL_PART.sub(in_sql, value)
        return _USE.sub(lambda use: values.get(use[1], use[0]) if key in _PATTERNS else value_of(use[1]), value)

    def all_of(given: Mapping[str, Any], fields: Mapping[str, Field]) -> dict[str, Any]:
        return {key: filled(value, key, fields.get(key)) for key, value in given.items()}

    kind = STEPS.get(str(spec.get("kind")).strip().lower())
    try:
        return all_of(spec, kind.fields() if kind else {})
    except ValueError:  # the step says what is wrong with that setting
        return dict(spec)


def _rule_fields(rule: Mapping[str, Any]) -> Mapping[str, Field]:
    try:
        return kind_named(rule.get("kind")).fields()
    except RuleError:
        return {}
