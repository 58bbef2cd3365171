"""The rule that is written in SQL."""

from workbench.core.kinds import ColumnNames, SparkSql
from workbench.core.table import TableData
from workbench.rules.rule import Rule
from workbench.sparksql.parse import columns_in


class Expression(Rule):
    """A Spark SQL condition that is true for every good row."""

    kind, title = "expression", "SQL expression"
    columns = ColumnNames(label="Column to mark", doc="If left out, the first column that the expression names.")
    expression = SparkSql(required=True, doc="Write what a good row is like, as in quantity > 0.")

    def condition(self, table: TableData) -> str:
        return str(self.expression)

    def marked(self, table: TableData) -> list[str]:
        return self.columns or [name for name in columns_in(self.expression) if table.find(name)][:1]

    def own_description(self) -> str:
        return " ".join(self.expression.split())

    def spec(self) -> dict[str, object]:
        single = len(self.columns) == 1
        return dict(
            ("column", value[0]) if key == "columns" and single else (key, value)
            for key, value in super().spec().items()
        )

    @property
    def column(self) -> str:
        return str(self.columns[0]) if self.columns else ""
