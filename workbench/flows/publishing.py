"""Stages every output of a run, and then publishes all of them or none."""

from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from pyroaring import FrozenBitMap

from workbench.core.atomic import Batch
from workbench.core.jobs import checkpoint
from workbench.core.table import REASONS, RULE_IDS, VIOLATIONS, GivenTables
from workbench.core.words import counted
from workbench.flows.validation import tables_read
from workbench.flows.walk import Done
from workbench.flows.work import Output, Setting, View
from workbench.rules.limits import name_of
from workbench.sources.query import run_query
from workbench.sources.table import Table
from workbench.targets import files


def publish(steps: list[Done], setting: Setting) -> None:
    views = []
    with Batch() as batch:
        for step in steps:
            for output in step.work.outputs:
                if isinstance(output.target, Path):
                    checkpoint(f"Writing {output.target.name}")
                    with batch.staging(output.target) as staged:
                        step.work.notes += _write(output, output.target, staged, setting)
                else:
                    data = output.data
                    result, sql = data.result(setting.clock), {tag.outcome.rule.id: tag.sql for tag in data.tags}
                    views.append(View(output.target, _as_saved(output, setting), result, sql))
        with setting.home.saving(views, tables_read(steps), setting) if views else nullcontext():
            checkpoint()
            batch.publish()


def _write(output: Output, target: Path, staged: Path, setting: Setting) -> list[str]:
    data = output.data
    if data.tags and output.flags and target.suffix.lower() == ".xlsx":
        from workbench.reports.workbook import write_report

        # Under a name of its own, so that its rows are never taken back as those of the table that they came from.
        result = replace(data, table=data.table.changed(name=target.stem.replace(".", " "))).result(
            setting.clock, setting.flag_name
        )
        rows = result.table.rows
        notes = write_report(result, FrozenBitMap(range(rows)), f"all {counted(rows, 'row')}", staged)
    else:
        notes = files.write(_as_saved(output, setting).pieces("Saving"), staged, target.suffix, exact=output.exact)
    return [note.message.replace("--exact", "exact: true") for note in notes]


def _as_saved(output: Output, setting: Setting) -> Table:
    data, name = output.data, setting.flag_name
    if not (data.tags and output.flags):
        return data.own
    flags = [
        f"{VIOLATIONS} AS {name_of(name)}",
        RULE_IDS,
        *[f"array_join({REASONS}, '; ') AS {REASONS}"] * output.with_reasons,
    ]
    own = (f"{name_of(old)} AS {name_of(old + '_Previous' * (old.lower() == name.lower()))}" for old in data.names)
    query = f"SELECT {', '.join([*flags, *own])} FROM input"
    return run_query(query, GivenTables({"input": data.table}), setting.clock, row_by_row=True)
