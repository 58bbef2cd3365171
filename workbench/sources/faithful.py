"""Where a column's values say less than its text does."""

from workbench.core.readings import Reading
from workbench.core.table import Column, Note
from workbench.core.types import STRING
from workbench.engines import run
from workbench.sources.table import Table, typed_text
from workbench.sparksql.scan import Scan
from workbench.sparksql.tree import Sql, clause, expr


def currency(text: Sql) -> Sql:
    return expr(STRING, r"regexp_extract({}, '\p{{Sc}}', 0)", text)


def faithful(table: Table) -> tuple[Table, list[Note]]:
    """With those columns as text: amounts in several currencies, and times finer than microseconds."""
    scan, tests = Scan(table), dict[Column, tuple[Sql, str]]()
    for column in (c for c in table.columns if c.reading and not c.undecided):
        text = typed_text(scan, column)
        if column.label == "timestamp":
            tests[column] = (
                clause(r"bool_or(regexp_matches({}, ':\d\d[.,]\d{{6}}0*[1-9]'))", text),
                "times finer than microseconds",
            )
        elif column.type.is_number and not column.plain:
            tests[column] = clause("count(DISTINCT nullif({}, '')) > 1", currency(text)), "several currencies"
    found = run.fetch_rows(scan.select([test for test, _ in tests.values()]))[0] if tests else ()
    lossy = {column: why for (column, (_, why)), is_lossy in zip(tests.items(), found, strict=True) if is_lossy}
    columns = (
        Column(c.name, STRING, text_at=c.text_at, reading=Reading("text")) if c in lossy else c for c in table.columns
    )
    notes = [Note("text", f"{column.name} has {why}, so it is taken as text.") for column, why in lossy.items()]
    return table.changed(columns=tuple(columns)) if lossy else table, notes
