"""Rules about keys: that they are not repeated, and that they lead somewhere."""

from collections.abc import Iterator

from workbench.core.kinds import ColumnNames, Problem, TableName, Texts
from workbench.core.table import TableData
from workbench.core.words import listing
from workbench.rules.rule import Rule
from workbench.sparksql.parse import quote_name, quote_table


def names(columns: list[str]) -> str:
    return ", ".join(quote_name(column.strip()) for column in columns)


class Unique(Rule):
    """No two rows have the same key. Every row of a repeated key fails, the first too.

    A key with a blank part counts as blank. With no columns, whole rows are compared, and blanks equal each other.
    """

    kind, title, default_category = "unique", "Unique", "Uniqueness"
    columns = ColumnNames(label="Key", doc="Leave out to look for duplicate rows.")

    def condition(self, table: TableData) -> str:
        alone = f"count(*) OVER (PARTITION BY {names(self.marked(table))}) = 1"
        filled = " AND ".join(f"{names([column])} IS NOT NULL" for column in self.columns)
        return f"CASE WHEN {filled} THEN {alone} END" if filled else alone

    def marked(self, table: TableData) -> list[str]:
        return self.columns or [column.name for column in table.columns if not column.is_flag]

    def own_description(self) -> str:
        if len(self.columns) > 1:
            return f"{listing(self.columns)} are unique together"
        return f"{self.columns[0]} is unique" if self.columns else "No row is a duplicate of another"


class Exists(Rule):
    """Each key is found in another table. A key with a blank part counts as blank."""

    kind, title, default_category = "exists", "Exists in another table", "Consistency"
    columns = ColumnNames(required=True, label="Key", doc="Name the columns to look up.")
    table = TableName(required=True, label="Other table", doc="Name the table to look in.")
    keys = Texts(label="Its columns", doc="The other table's columns. If left out, those of the same names.")

    def problems(self) -> Iterator[Problem]:
        yield from super().problems()
        if self.keys and len(self.keys) != len(self.columns):
            yield Problem("keys", "keys must name as many columns as columns does.")

    def condition(self, table: TableData) -> str:
        key = names(self.columns) if len(self.columns) == 1 else f"({names(self.columns)})"
        # Qualified, or a name that the other table lacks would be taken from this one, and always be found.
        theirs = ", ".join(f"other.{names([name])}" for name in self.keys or self.columns)
        return f"{key} IN (SELECT {theirs} FROM {quote_table(self.table)} AS other)"

    def marked(self, table: TableData) -> list[str]:
        return list(self.columns)

    def own_description(self) -> str:
        return f"{listing(self.columns)} {'exist' if len(self.columns) > 1 else 'exists'} in {self.table}"
