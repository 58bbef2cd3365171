"""Steps that are written in SQL or in Python."""

import traceback
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import pyarrow as pa

from workbench.core.errors import FlowError, UntrustedError
from workbench.core.kinds import Problem, SparkSql
from workbench.core.types import STRING
from workbench.flows.data import Data
from workbench.flows.step import Code, NamedSteps, Step, reading_of
from workbench.flows.work import Work
from workbench.rules.kinds.tables import ColumnTypes
from workbench.rules.limits import name_of
from workbench.sources.on_workers import table_from_a_worker
from workbench.sources.read import read
from workbench.sources.table import Table

_TYPES = {"integer": "bigint", "number": "double", "text": "string", "any": "string"}


class Sql(Step):
    """A Spark SQL query. It reads `input`, the other inputs under their names, and the workspace's tables.

    Rows stay tagged if it passes on DQ_Rule_IDs and DQ_Reasons, as `SELECT *` does.
    """

    kind, title, family = "sql", "SQL", "Code"
    reads_whole_rows = True
    reshapes = True
    example = "{inputs: {c: customers}, query: 'SELECT input.*, c.city FROM input LEFT JOIN c USING (customer_id)'}"
    query = SparkSql(required=True, doc="Write a query, as in SELECT * FROM input.")
    inputs = NamedSteps(label="Other inputs", doc="Map a name for the query to each step: {c: customers}.")

    def run(self, work: Work) -> Data:
        return work.adopted(work.query(self.query), work.input, *work.inputs.values())


class Python(Step):
    """Python that takes a pandas DataFrame in `df`, and leaves one there. It also has `pd` and `parameters`.

    It runs only once you have said that you trust it. Rows stay tagged if the flag columns stay. Numbers with
    decimals are exact `Decimal`s, and an unreadable cell is its text: `pd.to_numeric` gives floats.
    """

    kind, title, family = "python", "Python", "Code"
    reads_whole_rows = True
    reshapes = True
    example = "code: df['rank'] = df['order_id'].rank()\nadds: {rank: number}"
    code = Code(required=True, doc="Write Python, as in df = df.drop_duplicates().")
    adds = ColumnTypes(label="Columns that it adds", doc="So that later steps can be validated: {rank: number}.")

    def problems(self) -> Iterator[Problem]:
        yield from super().problems()
        try:
            compile(self.code, "<step>", "exec")
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            yield Problem(
                "code", f"code is not Python: {getattr(error, 'msg', error)}, on line {getattr(error, 'lineno', 1)}."
            )

    def run(self, work: Work) -> Data:
        data = work.input
        if work.setting.dry:
            added = {name: f"cast(NULL AS {_TYPES.get(kind, kind)})" for name, kind in self.adds.items()}
            predicted, work.sql = work.computed(added), ""
            return replace(predicted, unsure=work.name)
        if not work.setting.trusts(self.code):
            raise UntrustedError(work.name)
        apply = partial(_applied, self.code, dict(work.setting.parameters), data.flags[1:])
        table = table_from_a_worker(data.table, apply) if data.table.storage.engine else apply(data.table)
        work.notes += [f"It did not add {name_of(name)}, as adds says." for name in self.adds if not table.find(name)]
        damage = tuple(note for note in data.table.notes if note.damage)
        made = Data(table.changed(notes=damage, origin=replace(table.origin, inputs=data.table.origin.sources)))
        undecided = (
            c for c in data.table.columns if c.undecided and (now := table.find(c.name)) and now.type == STRING
        )
        return work.adopted(work.read_as(made, {c.name: reading_of(c) for c in undecided}).table, data)


def _applied(code: str, parameters: dict[str, str], lists: list[str], table: Table) -> Table:
    import pandas as pd

    given = table.to_pandas()
    for name in lists:  # pandas cannot compare lists
        given[name] = given[name].map(tuple)
    known: dict[str, Any] = {"df": given, "pd": pd, "parameters": parameters}
    try:
        exec(compile(code, "<step>", "exec"), known)
    except (Exception, SystemExit) as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == "<step>"]
        raise FlowError(f"{type(error).__name__} on line {lines[-1]}: {error}") from None
    if not isinstance(frame := known.get("df"), pd.DataFrame | pa.Table):
        raise FlowError(f"It must leave a DataFrame in df, not a {type(frame).__name__}.")
    return read(frame)
