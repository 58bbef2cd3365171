"""The base of the kinds that judge one column, and so can be aimed at several."""

from __future__ import annotations

from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any

from workbench.core import types
from workbench.core.errors import RuleError, suggestion
from workbench.core.kinds import ColumnNames, Nested, Problem
from workbench.core.readings import READING_TYPES
from workbench.core.table import Column, TableData
from workbench.core.types import Type
from workbench.core.words import listing
from workbench.rules.limits import name_of
from workbench.rules.rule import Declared, Rule
from workbench.rules.semantics import FORMATS, holds_mostly


class ColumnConditions(Nested):
    CHOICES = {"name": (), "type": READING_TYPES, "tag": (), "semantic": tuple(FORMATS)}

    def entry(self, key: str, value: Any) -> str:
        text = str(super().entry(key, value))
        if key not in self.CHOICES:
            raise ValueError(f"has the keys {listing(list(self.CHOICES))}, not {key}.")
        if (choices := self.CHOICES[key]) and text.lower() not in choices:
            raise ValueError(f"knows no {key} {text}.{suggestion(text, choices, listed='It knows')}")
        if not text:
            raise ValueError(f"needs a value for {key}.")
        return text


class ColumnRule(Rule):
    columns = ColumnNames(doc="Each is checked by itself, and gets a result of its own.")
    columns_where = ColumnConditions(
        label="Every column whose",
        doc="Columns to check besides, by name, type, tag or semantic: {name: '*_id', type: text}.",
    )

    @property
    def column(self) -> str:
        return str(self.columns[0]) if self.columns else ""

    @property
    def sql(self) -> str:
        """The column, as Spark SQL."""
        return name_of(self.column)

    @property
    def subject(self) -> str:
        """What the kind's own description starts with."""
        if len(self.columns) == 1 and not self.columns_where:
            return self.column
        wanted = [f"{key} {value}" for key, value in self.columns_where.items()]
        chosen = [f"each of {listing(self.columns)}"] * bool(self.columns)
        return " and ".join(chosen + [f"every column with {listing(wanted)}"] * bool(wanted))

    def type_in(self, table: TableData) -> Type:
        return found.type if (found := table.find(self.column)) else types.STRING

    def problems(self) -> Iterator[Problem]:
        yield from super().problems()
        if self.needs_columns() and not (self.columns or self.columns_where):
            yield Problem("columns", "column is missing. Name one or several, or choose them with columns_where.")

    def needs_columns(self) -> bool:
        return True

    def targets(self, table: TableData, declared: Declared) -> list[tuple[str, Rule]]:
        if not self.needs_columns() or (len(self.columns) == 1 and not self.columns_where):
            return [("", self)]
        matches = [
            c.name for c in table.columns if self.columns_where and not c.is_flag and self._takes(c, table, declared)
        ]
        chosen = {name.lower(): name for name in (*self.columns, *matches)}
        if not chosen and not self.allow_empty:
            raise RuleError(f"It applies to {self.subject}, and there is none. Set allow_empty if that is fine.")
        return [(name, self.copy(columns=[name], columns_where={})) for name in chosen.values()]

    def _takes(self, column: Column, table: TableData, declared: Declared) -> bool:
        wanted = {key: value.lower() for key, value in self.columns_where.items()}
        tags = [
            tag.lower() for name, given in declared.tags.items() if name.lower() == column.name.lower() for tag in given
        ]
        kinds = (column.type.label, "number" if column.type.is_number else "")
        return (
            fnmatchcase(column.name.lower(), wanted.get("name", "*"))
            and ("type" not in wanted or wanted["type"] in kinds)
            and ("tag" not in wanted or wanted["tag"] in tags)
            and ("semantic" not in wanted or holds_mostly(table, column, wanted["semantic"]))
        )

    def marked(self, table: TableData) -> list[str]:
        return list(self.columns)

    def spec(self) -> dict[str, Any]:
        spec = super().spec()
        if len(self.columns) != 1:
            return spec
        return {"column" if key == "columns" else key: self.column if key == "columns" else spec[key] for key in spec}
