"""The rules that are written in SQL."""

from collections.abc import Iterator

from workbench.core.kinds import ColumnNames, Problem, SparkSql
from workbench.core.table import TableData
from workbench.rules.kinds.columns import ColumnRule
from workbench.rules.rule import Rule
from workbench.sparksql.parse import columns_in

EACH = "{column}"


class Expression(ColumnRule):
    """A Spark SQL condition that is true for every good row.

    Write `{column}` in it to check each of several columns by itself.
    """

    kind, title = "expression", "SQL expression"
    example = "{category: Accuracy, column: total, expression: total = quantity * unit_price}"
    columns = ColumnNames(label="Column to mark", doc="If left out, the first column that the expression names.")
    expression = SparkSql(required=True, doc="Write what a good row is like, as in quantity > 0.")

    def needs_columns(self) -> bool:
        return EACH in self.expression

    def problems(self) -> Iterator[Problem]:
        yield from super().problems()
        if self.columns_where and self.expression and not self.needs_columns():
            yield Problem("expression", f"expression must hold {EACH}, to stand for each column of columns_where.")

    def condition(self, table: TableData) -> str:
        return str(self.expression).replace(EACH, self.sql)

    def marked(self, table: TableData) -> list[str]:
        return self.columns or [name for name in columns_in(self.condition(table)) if table.find(name)][:1]

    def own_description(self) -> str:
        return " ".join(self.expression.split()) + f", for {self.subject}" * self.needs_columns()


class Aggregate(Expression):
    """A Spark SQL condition on the table as a whole, made of aggregates."""

    kind, title, level = "aggregate", "SQL aggregate", "table"
    example = "{category: Accuracy, expression: count_if(status = 'cancelled') / count(*) < 0.1}"
    columns = ColumnNames(doc="The columns that {column} stands for, if the expression holds that.")
    expression = SparkSql(required=True, doc="Write what a good table is like, as in avg(quantity) < 50.")
    value = SparkSql(label="Value to report", doc="An aggregate to show with the result.")

    def measure(self, table: TableData) -> str:
        return str(self.value).replace(EACH, self.sql)


class Query(Rule):
    """A Spark SQL query whose rows are the failures. It may read other tables, and `this` is the one being checked.

    If it returns the table's key, those rows are marked in the grid.
    """

    kind, title, level = "query", "SQL query", "query"
    example = (
        "category: Consistency\nkey: [order_id]\ncolumn: unit_price\nquery: |\n"
        "  SELECT order_id, unit_price, list_price FROM this JOIN products USING (sku)\n"
        "  WHERE unit_price > list_price"
    )
    query = SparkSql(required=True, doc="Write a SELECT of the bad rows, as in SELECT * FROM this WHERE quantity < 0.")
    key = ColumnNames(doc="The columns that identify a row. If left out, the key that is declared for the table.")
    columns = ColumnNames(label="Column to mark", doc="If left out, the key.")

    def condition(self, table: TableData) -> str:
        return str(self.query)

    def marked(self, table: TableData) -> list[str]:
        return list(self.columns)

    def own_description(self) -> str:
        return "No rows from " + " ".join(self.query.split())
