"""Rules that set a row against the other rows of its table."""

from workbench.core.kinds import Choice, ColumnNames, Switch
from workbench.core.table import TableData
from workbench.core.types import STRING
from workbench.core.words import listing
from workbench.rules.kinds.columns import ColumnRule
from workbench.rules.limits import if_filled, is_readable, names, ordered, value_of
from workbench.rules.rule import Rule


class Unique(Rule):
    """No two rows have the same key. Every row of a repeated key fails, the first too.

    A key with a blank part counts as blank. With no columns it finds duplicate rows, where blanks equal each other.
    """

    kind, title, default_category = "unique", "Unique key, or no duplicate rows", "Uniqueness"
    example = "columns: [order_id]"
    columns = ColumnNames(label="Key", doc="Leave out to look for duplicate rows.")
    ignore = ColumnNames(label="Columns to ignore", doc="Left out when whole rows are compared.")

    def condition(self, table: TableData) -> str:
        alone = f"count(*) OVER (PARTITION BY {', '.join(names(self.marked(table))) or 1}) = 1"
        return if_filled(names(self.columns), alone)

    def marked(self, table: TableData) -> list[str]:
        ignored = [table.column(name) for name in self.ignore]
        return self.columns or [column.name for column in table.columns if not column.is_flag and column not in ignored]

    def own_description(self) -> str:
        if len(self.columns) > 1:
            return f"{listing(self.columns)} are unique together"
        apart = f", apart from {listing(self.ignore)}" * bool(self.ignore)
        return f"{self.columns[0]} is unique" if self.columns else f"No row is a duplicate of another{apart}"


class DecidedBy(ColumnRule):
    """Rows that agree on some columns agree on this one too, as a postcode decides its city."""

    kind, title, default_category = "decided_by", "A decides B", "Consistency"
    example = "{column: unit_price, by: [sku]}"
    by = ColumnNames(required=True, label="Decided by", doc="Name the columns that decide it.")
    fails = Choice(
        {"minority": "rows whose value is not that of more than half", "all": "every row of a group that disagrees"},
        "minority",
        doc="Which rows fail where a group disagrees.",
    )

    def condition(self, table: TableData) -> str:
        group = ", ".join(names(self.by))
        alike, filled = (
            f"count(*) OVER (PARTITION BY {group}, {self.sql})",
            f"count({self.sql}) OVER (PARTITION BY {group})",
        )
        return if_filled([*names(self.by), self.sql], f"{alike} {'=' if self.fails == 'all' else '* 2 >'} {filled}")

    def own_description(self) -> str:
        return f"{listing(self.by)} {'decide' if self.by[1:] else 'decides'} {self.subject}"


class Increasing(ColumnRule):
    """Each value is at least the last one before it. Blanks are passed over."""

    kind, title, default_category = "increasing", "Increasing", "Consistency"
    example = "{column: order_id, strictly: true}"
    strictly = Switch(False, doc="Whether an equal value fails too.")
    decreasing = Switch(False, doc="Whether the values go down instead.")
    order_by = ColumnNames(doc="What puts the rows in order. If left out, they are taken as they stand.")
    within = ColumnNames(label="Within each", doc="Columns whose values each have a series of their own.")

    def condition(self, table: TableData) -> str:
        groups = f"PARTITION BY {', '.join(names(self.within))} " * bool(self.within)
        # Ties keep the order of the rows, so a constant leaves them as they stand.
        window = f"{groups}ORDER BY {', '.join(names(self.order_by)) or 'NULL'}"
        window += " ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING"
        earlier = value = value_of(self.column, table)
        if (found := table.find(self.column)) and found.unreadable:  # passed over, so that it fails only its own row
            earlier = f"CASE WHEN {is_readable(value, found.type)} THEN {value} END"
        before = f"last({earlier}) IGNORE NULLS OVER ({window})"
        sign = ("<" if self.decreasing else ">") + "=" * (not self.strictly)
        if self.type_in(table) == STRING:
            return if_filled([self.sql], f"{before} IS NULL OR coalesce({ordered(value, sign, before)}, FALSE)")
        return if_filled([self.sql], f"coalesce({value} {sign} {before}, {value} = {value}, FALSE)")

    def own_description(self) -> str:
        way = (
            ("decreases" if self.decreasing else "increases")
            if self.strictly
            else "never goes " + ("up" if self.decreasing else "down")
        )
        order = f" in order of {listing(self.order_by)}" if self.order_by else " from row to row"
        return f"{self.subject} {way}{order}" + f", within each {listing(self.within)}" * bool(self.within)
