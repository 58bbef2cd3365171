"""Steps that save rows. They only say what is to be saved: the run does that, once every step has succeeded."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from workbench.connections.clusters import SparkCluster
from workbench.connections.databases import MODES, Database
from workbench.connections.registry import Place
from workbench.core.errors import FlowError
from workbench.core.formats import SUFFIXES
from workbench.core.kinds import Choice, ColumnName, ColumnNames, Problem, Switch, Text
from workbench.core.table import VIOLATIONS
from workbench.core.types import STRING
from workbench.core.verification import Checking
from workbench.core.words import counted, listing
from workbench.flows.data import Data, Tag, tagged
from workbench.flows.step import Step, read_like
from workbench.flows.work import Output, Work, flag_columns, flags_of
from workbench.rules.limits import name_of, names
from workbench.rules.rule_csv import rule_sql
from workbench.targets.files import check_target


class _Saving(Step):
    family, works_on = "Read and write", ()
    leave_out_failing = Switch(
        False, label="Leave the failing rows out", doc="Whether tagged rows are left out.", precedence=1
    )
    failing_to = Text(
        label="Write the failing rows to",
        doc="A file, a connection's table, or a view as schema.name, for tagged rows with their reasons.",
        precedence=1,
    )
    verify = Switch(True, doc="Whether what is written is read back and compared.", precedence=1)

    def output(self, target: Path | Place | str, data: Data, **more: Any) -> Output:
        return Output(target, data, checking=Checking(self.verify), **more)

    def file(self, work: Work, text: str) -> Path | Place:
        """Or a database's table."""
        if isinstance(place := work.file(text, work.setting.target), str):
            raise FlowError(f"Cannot write to {text}. Give the path of a file, or a place in a connection.")
        if isinstance(place, Path) or not isinstance(place.connection, Database | SparkCluster):
            check_target(place if isinstance(place, Path) else Path("/", place.name, place.path))
        return place

    def view_name(self, work: Work, text: str) -> str:
        schema, dot, name = text.strip().rpartition(".")
        name = f"{work.setting.schema}.{name}" if work.setting.schema else schema + dot + name
        work.home.check_view(name, work.setting.workflow)
        return name

    def routed(self, work: Work) -> Data:
        """Sends off the failing rows, and gives those to save."""
        data = work.input
        if not (self.leave_out_failing or self.failing_to.strip()):
            return data
        if not data.tags:
            raise FlowError(
                "No step above it checks the rows and passes their tags on, so none can be failing. Add or enable an "
                "Assert or a Data quality step, below any step that drops the tags."
            )
        failing = work.matching("isError()") if data.has_waivers else work.failing(f"{VIOLATIONS} = 0")
        if text := self.failing_to.strip() * (not work.setting.skims):
            is_file = text.lower().endswith(SUFFIXES) or "/" in text or "\\" in text
            target = self.file(work, text) if is_file else self.view_name(work, text)
            work.outputs.append(self.output(target, data.rows(failing), with_reasons=True))
            text = Path(str(target)).name
        if failing:
            done = [*["left out"] * self.leave_out_failing, *[f"written to {text}"] * bool(text)]
            work.notes.append(f"{counted(len(failing), 'failing row')} {listing(done)}.")
        work.sql = "SELECT *\nFROM input" + "\nWHERE NOT isError()" * self.leave_out_failing
        return data.rows(failing.flip(0, data.table.rows)) if self.leave_out_failing else data


class Write(_Saving):
    """Writes a database's table, a CSV or Parquet file, or a workbook: for flagged rows, the annotated report."""

    kind, title = "write", "Write"
    example = "path: out/orders.parquet"
    path = Text(
        required=True,
        doc="Give a .csv, .parquet or .xlsx file, relative to the run's target or the workflow; or as in warehouse://sales.clean.",
    )
    mode = Choice(MODES, "create", label="For a database's table", doc="What becomes of a table that is there.")
    flags = Switch(True, label="Write the flags", doc="Whether checked rows start with their flags.")
    exact = Switch(False, doc="In CSV, whether even text that a spreadsheet would run is left untouched.")
    fault_tolerance = Switch(
        False,
        label="Skip incompatible rows",
        doc="Whether rows that the target cannot hold are skipped and logged.",
        precedence=1,
    )

    def output(self, target: Path | Place | str, data: Data, **more: Any) -> Output:
        return Output(target, data, mode=self.mode, checking=Checking(self.verify, self.fault_tolerance), **more)

    def run(self, work: Work) -> Data:
        data, target = self.routed(work), self.file(work, self.path)
        if self.mode in ("append", "refill") and not (
            isinstance(target, Place) and isinstance(target.connection, Database | SparkCluster)
        ):
            raise FlowError(f"The mode {self.mode} is for a database's table. A file is always written whole.")
        work.outputs.insert(0, self.output(target, data, exact=self.exact, flags=self.flags))
        return data


class SaveView(_Saving):
    """Saves a materialized view in the workspace, and writes its rule CSV.

    An incremental one takes the rows from the view's latest watermark on, those without one, and those whose key it
    does not have yet. They replace the view's rows of the same key.
    """

    kind, title = "save_mv", "Save MV"
    example = "{view: marts.orders, mode: incremental, watermark: order_date, key: [order_id]}"
    view = Text(required=True, doc="Name it as schema.name.")
    mode = Choice({"full": "all rows, each time", "incremental": "only newer rows"}, "full", doc="What a run saves.")
    watermark = ColumnName(doc="For incremental: a date or a number that grows when a row is added or changed.")
    key = ColumnNames(doc="For incremental: the columns that identify a row.")

    def problems(self) -> Iterator[Problem]:
        yield from super().problems()
        if self.mode == "incremental" and not (self.watermark and self.key):
            yield Problem("key" if self.watermark else "watermark", "An incremental view needs a watermark and a key.")

    def columns_needed(self) -> list[str]:
        return [self.watermark, *self.key] if self.mode == "incremental" else []

    def run(self, work: Work) -> Data:
        data, name = self.routed(work), self.view_name(work, self.view)
        if self.mode == "incremental":
            kind = (column := data.table.column(self.watermark)).type
            if not (kind.is_number or kind.is_temporal) and _has_values(work, data, column.name):
                raise FlowError(f"The watermark must be a date or a number, and {column.name} is {column.label}.")
        merges = self.mode == "incremental" and not (work.setting.dry or work.setting.skims)
        saved = self._merged(work, data, name) if merges else data
        work.outputs.insert(0, self.output(name, saved))
        return data

    def _merged(self, work: Work, data: Data, name: str) -> Data:
        if (before := work.home.saved_view(name)) is None:
            return data
        if not data.table.rows:  # with no rows, a file's columns have no types
            data = Data(before.table.pick([]))
        if sorted(map(str.lower, before.table.names)) != sorted(map(str.lower, data.names)):
            raise FlowError(f"{name} has other columns than these rows. Run it once with the mode full.")
        tags = [Tag(replace(o, rule=o.rule.copy(message="")), rule_sql(o.rule, before.table)) for o in before.outcomes]
        old = tagged(Data(before.table), tags, work.setting.clock) if tags else Data(before.table)
        data, old = (replace(side, table=work.placed(side.table)) for side in (data, old))
        data, old = _typed_like(work, data, old), _typed_like(work, old, data)

        def same(name: str) -> str:
            is_text = STRING in (data.table.column(name).type, old.table.column(name).type)  # 7 is not 007
            sides = (f"{side}.{name_of(name)}" for side in ("other", "this"))
            return " <=> ".join(f"cast({cell} AS string)" if is_text else cell for cell in sides)

        mark, known = name_of(self.watermark), f"EXISTS (SELECT 1 FROM other WHERE {' AND '.join(map(same, self.key))})"
        earlier = work.matching(f"{mark} < (SELECT max(other.{mark}) FROM other) AND {known}", data, other=old.table)
        new = data.rows(earlier.flip(0, data.table.rows))
        replaced = work.matching(known, old, other=new.table)
        if repeats := work.matching(f"count(*) OVER (PARTITION BY {', '.join(names(self.key))}) > 1", new):
            work.notes.append(f"{counted(len(repeats), 'row')} share a key, and all are kept.")
        kept = old.rows(replaced.flip(0, old.table.rows))
        flagged, columns = bool(old.tags or new.tags), names(data.names)
        sides = {"kept": kept, "fresh": new}
        selects = (
            f"SELECT {', '.join([*(flag_columns(*flags_of(side)) if flagged else ()), *columns])} FROM {alias}"
            for alias, side in sides.items()
        )
        work.notes.append(f"Took {counted(new.table.rows, 'newer row')}, in place of {len(replaced):,} of the view's.")
        return kept.holding(work.query("\nUNION ALL ".join(selects), kept=kept.table, fresh=new.table), new)


def _has_values(work: Work, data: Data, name: str) -> bool:
    return bool(work.matching(f"{name_of(name)} IS NOT NULL", data))


def _typed_like(work: Work, data: Data, other: Data) -> Data:
    """A column that is wholly blank is read as text, which must not make text of the other's."""
    texts = (c.name for c in data.own.columns if c.type == STRING and not _has_values(work, data, c.name))
    return read_like(work, data, map(other.table.column, texts))
