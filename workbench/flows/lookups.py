"""For what SQL cannot work out: Python answers once for each distinct text, and the engine joins the answers on."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

import pyarrow as pa

from workbench.core.jobs import checkpoint
from workbench.flows.data import Data
from workbench.flows.work import Work, select_with
from workbench.rules.limits import name_of
from workbench.sources.on_workers import answers_from_workers
from workbench.sources.read import read
from workbench.sources.table import Table

Cells = tuple[str | None, ...]


def text_of(name: str, table: str = "") -> str:
    return f"cast({table + '.' * bool(table)}{name_of(name)} AS string)"


def fetched(work: Work, sql: str, **tables: Table) -> list[Cells]:
    """The rows of a query that the step does not show."""
    shown, typed = work.sql, work.query(sql, row_by_row=False, values=(), **tables).as_typed()
    work.sql = shown
    return list(zip(*(column.to_pylist() for column in typed.columns), strict=True))


def distinct(work: Work, data: Data, columns: Sequence[str]) -> dict[Cells, int]:
    """Each combination of texts, with its number of rows."""
    texts = ", ".join(map(text_of, columns))
    found = fetched(work, f"SELECT {texts}, count(*) FROM input GROUP BY {texts}", input=data.table)
    return {row[:-1]: int(row[-1] or 0) for row in found}


def answered(asked: Mapping[Cells, int], answer: Callable[..., Cells | None]) -> tuple[dict[Cells, Cells], int]:
    """The answers, and how many rows got none."""
    found = {}
    for number, cells in enumerate(asked):
        checkpoint("Looking up", number / len(asked))
        if (given := answer(*cells)) is not None:
            found[cells] = given
    return found, sum(rows for cells, rows in asked.items() if cells not in found)


def looked_up(
    work: Work,
    data: Data,
    columns: Sequence[str],
    answer: Callable[..., Cells | None],
    results: Mapping[str, str],
) -> tuple[Data, int]:
    """As `joined_on`, for answers of one part. It comes with the number of rows that got none."""
    if not data.table.storage.engine:
        answers, lacking = answered(distinct(work, data, columns), answer)
        return joined_on(work, data, columns, answers, 1, results), lacking
    shown, texts = work.sql, list(map(text_of, columns))
    keys = ", ".join(f"{text} AS k{n}" for n, text in enumerate(texts))
    asked = work.query(f"SELECT {keys}, count(*) AS n FROM input GROUP BY {', '.join(texts)}", input=data.table)
    found, work.sql = answers_from_workers(asked, len(columns), 1, answer), shown
    ((without_answer,),) = fetched(work, "SELECT sum(n) FROM found WHERE lacks IS NOT NULL", found=found)
    return _joined(work, data, columns, found, results), int(without_answer or 0)


def joined_on(
    work: Work,
    data: Data,
    columns: Sequence[str],
    answers: Mapping[Cells, Cells],
    width: int,
    results: Mapping[str, str],
) -> Data:
    """`results` replace or add columns. Their SQL has the `width` parts of a row's answer as found.v0, found.v1, …"""
    rows = [(*cells, *answer) for cells, answer in answers.items()]
    heads = [*(f"k{n}" for n in range(len(columns))), *(f"v{n}" for n in range(width))]
    found = read(pa.table({head: pa.array([row[n] for row in rows], pa.string()) for n, head in enumerate(heads)}))
    return _joined(work, data, columns, found, results)


def _joined(work: Work, data: Data, columns: Sequence[str], found: Table, results: Mapping[str, str]) -> Data:
    same = " AND ".join(f"{text_of(name, 'input')} <=> found.k{n}" for n, name in enumerate(columns))
    return with_results(work, data, results, f"FROM input\nLEFT JOIN found ON {same}", found=found)


def with_results(work: Work, data: Data, results: Mapping[str, str], source: str, **tables: Table) -> Data:
    """The input with some columns replaced or added. `source` must give each of its rows once."""
    sql = f"{select_with(data, results, 'input.')}\n{source}"
    tables = {"input": data.table} | tables
    return replace(data, table=work.query(sql, row_by_row=False, values=(), **tables))


def with_values(work: Work, data: Data, columns: Iterable[str]) -> tuple[Table, dict[str, str]]:
    """The table with a helper for each of these columns: its values alone, where an unreadable cell is a blank.

    Sorting or choosing by a helper does not make the result unreadable. Their names are given by those of the columns.
    """
    helpers, shown = {name: f"dq_value_{n}" for n, name in enumerate(dict.fromkeys(columns))}, work.sql
    undecided = {name for name in helpers if data.table.column(name).undecided}
    sql = {helper: text_of(name) if name in undecided else name_of(name) for name, helper in helpers.items()}
    table, work.sql = work.computed(sql, data, values=sql).table, shown
    bare = (
        replace(c, text_at=None, unreadable=0) if c.name in sql and c.value_at is not None else c for c in table.columns
    )
    return table.changed(columns=tuple(bare)), helpers


def without(data: Data, names: Iterable[str]) -> Data:
    gone = set(names)
    return replace(data, table=data.table.changed(columns=tuple(c for c in data.table.columns if c.name not in gone)))
