"""Rules about whether there is a value."""

from workbench.core.kinds import Choice, ColumnNames, Switch, Texts
from workbench.core.table import TableData
from workbench.core.types import STRING
from workbench.core.words import listing
from workbench.rules.kinds.columns import ColumnRule
from workbench.rules.limits import name_of
from workbench.rules.rule import Rule
from workbench.sparksql.parse import quote_text

# Not NA, which is Namibia.
PLACEHOLDERS = ("-", "--", "?", "n/a", "#n/a", "nan", "nil", "null", "none", "empty", "missing", "unknown", "tbd")
_VISIBLE = quote_text(r"[^\s\p{Z}\u200b\ufeff]")


def is_empty(cell: str) -> str:
    return f"{cell} NOT RLIKE {_VISIBLE}"


def is_placeholder(cell: str) -> str:
    return f"lower(trim({cell})) IN ({', '.join(map(quote_text, PLACEHOLDERS))})"


def has_content(column: str, table: TableData) -> str:
    """True or false, never NULL. White space alone is no content."""
    sql, found = name_of(column), table.find(column)
    if found and found.type.is_floating and not found.unreadable:
        return f"({sql} IS NOT NULL AND NOT isnan({sql}))"
    all_values = found and found.type != STRING and not found.unreadable and not found.undecided
    return f"{sql} IS NOT NULL" if all_values else f"coalesce({sql} RLIKE {_VISIBLE}, FALSE)"


class NotBlank(ColumnRule):
    """Every cell has a value. White space alone is none, and nor is a placeholder such as n/a, null, none, - or ?."""

    kind, title, default_category = "not_blank", "Not blank", "Completeness"
    example = "column: customer_id"
    placeholders = Switch(
        True, label="Usual placeholders count as blank", doc="Whether n/a, null, none and the like fail. NA never does."
    )
    words = Texts(label="More words for blank", doc="Other words that fail, regardless of letter case.")

    def condition(self, table: TableData) -> str:
        filled = has_content(self.column, table)
        words = [*(PLACEHOLDERS if self.placeholders and "RLIKE" in filled else ()), *self.words]
        listed = ", ".join(quote_text(word.strip().lower()) for word in words)
        return f"{filled} AND lower(trim({self.sql})) NOT IN ({listed})" if words else filled

    def own_description(self) -> str:
        return f"{self.subject} is not blank"


class Blank(ColumnRule):
    """Every cell is empty, or holds only white space. It is most useful with `where`."""

    kind, title, default_category = "blank", "Must be blank", "Consistency"
    example = "{column: ship_date, where: status = 'cancelled'}"

    def condition(self, table: TableData) -> str:
        return f"NOT ({has_content(self.column, table)})"

    def own_description(self) -> str:
        return f"{self.subject} is blank"


class Filled(Rule):
    """Of several columns, enough have a value. White space alone is none."""

    kind, title, default_category = "filled", "Any or all filled", "Completeness"
    example = "{columns: [customer_id, channel], need: all}"
    columns = ColumnNames(required=True, doc="Name the columns that belong together.")
    need = Choice(("any", "all", "one", "all_or_none"), "any", doc="How many of them must be filled.")

    def condition(self, table: TableData) -> str:
        filled = [has_content(column, table) for column in self.columns]
        if self.need in ("any", "all"):
            return (" OR " if self.need == "any" else " AND ").join(filled)
        count = " + ".join(f"int({test})" for test in filled)
        return f"{count} = 1" if self.need == "one" else f"{count} IN (0, {len(filled)})"

    def marked(self, table: TableData) -> list[str]:
        return list(self.columns)

    def own_description(self) -> str:
        how = {"any": "At least one", "all": "Each", "one": "Exactly one", "all_or_none": "Each or none"}[self.need]
        return f"{how} of {listing(self.columns)} is filled"
