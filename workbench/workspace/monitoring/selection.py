"""Which rules of which tables a run takes."""

from __future__ import annotations

import re
from collections.abc import Iterable

from workbench.core.kinds import Choice, Kind, Text, Texts
from workbench.core.table import TableData
from workbench.rules.rule import CHECK_TYPES, Declared, Rule


def fits(pattern: str, *names: str) -> bool:
    """Whether any does, regardless of letter case. Only * is special, and an empty pattern takes everything."""
    shape = ".*".join(map(re.escape, re.sub(r"\*+", "*", pattern.strip()).split("*")))
    return not shape or any(re.fullmatch(shape, name, re.IGNORECASE | re.DOTALL) for name in names)


def _all_fit(patterns: Iterable[str], names: Iterable[str]) -> bool:
    known = list(names)
    return all(fits(pattern, *known) for pattern in patterns)


class Selection(Kind):
    """A rule must meet every part that is set. Names take *."""

    kind = "selection"
    table = Text(doc="As schema.table, or with *, as in sales.*.")
    connection = Text(doc="Only the tables of this connection. Files have the connection files.")
    rule = Text(label="Rule ID", doc="Only this rule.")
    column = Text(doc="Only the rules on this column.")
    labels = Texts(doc="Only the rules that have each of these.")
    category = Text(doc="Only the rules of this category.")
    check_type = Choice(CHECK_TYPES, label="Type of check", doc="Only the rules of this type.")
    family = Text(doc="Only this family of kinds.")
    tags = Texts(doc="Only the rules on a column that has each of these tags.")
    time_scale = Choice(("daily", "monthly"), doc="Only the rules of this time scale.")
    level = Choice(("table", "column"), doc="Only the rules on no column, or only those on one.")

    def takes_table(self, name: str, connection: str) -> bool:
        return fits(self.table, name) and fits(self.connection, connection)

    def takes_rule(self, rule: Rule) -> bool:
        own = {"rule": rule.id, "category": rule.category, "check_type": rule.check_type, "family": rule.family()}
        own["time_scale"] = rule.time_scale
        return (
            rule.active
            and all(fits(getattr(self, key), own[key]) for key in own)
            and _all_fit(self.labels, rule.labels)
        )

    def takes_target(self, aimed: Rule, table: TableData, declared: Declared) -> bool:
        if not self.asks_of_columns:
            return True
        columns = aimed.marked(table)
        tags = (tag for name, given in declared.tags.items() if fits(name, *columns) for tag in given)
        return (
            fits(self.column, *columns)
            and _all_fit(self.tags, tags)
            and self.level in ("", "column" if columns else "table")
        )

    @property
    def asks_of_columns(self) -> bool:
        return bool(self.column or self.tags or self.level)
